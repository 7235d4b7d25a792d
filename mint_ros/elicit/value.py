"""Value of information, computed as reductions of one `values[hypothesis, option]` matrix.

Weights need not sum to 1 here, so a branch of the tree keeps the probability of reaching it.
"""

import numpy as np

from mint_ros.core.geometry import Array


def expected_regret(values: Array, weights: Array) -> float:
    """Compute E[max value] - max E[value], the value of perfect information.

    `values` is (hypotheses, options) and `weights` is (hypotheses,).
    """
    return max(0.0, float(weights @ values.max(axis=1) - (weights @ values).max()) / float(weights.sum()))


def chance_of_yes(masks: Array, error_rate: float) -> Array:
    """Return the likelihood of a yes, in the (propositions, hypotheses) shape of `masks`."""
    return np.where(masks, np.float32(1 - error_rate), np.float32(error_rate))


def gains(values: Array, weights: Array, yes: Array) -> Array:
    """Compute the (propositions,) expected gain from deciding after each answer instead of now.

    `values` is (hypotheses, options), `weights` is (hypotheses,), and `yes` is the result of `chance_of_yes`.
    """
    prior_values = weights @ values
    yes_values = yes @ (weights[:, None] * values)
    return yes_values.max(axis=1) + (prior_values - yes_values).max(axis=1) - prior_values.max()


def regrets(values: Array) -> Array:
    """Subtract each row's maximum from (hypotheses, options) `values`, which keeps the argmax and float32 precision."""
    return (values - values.max(axis=1, keepdims=True)).astype(np.float32)


def select_best_option(means: Array) -> Array:
    """Return the argmax of (..., options) `means`. Ties within float32 rounding error go to the first option."""
    max_mean = means.max(axis=-1, keepdims=True)
    return (means >= max_mean - 1e-5 * (1 + abs(max_mean))).argmax(axis=-1)


def compute_entropy(masses: Array) -> Array:
    """Compute the entropy in bits of (..., n) unnormalised `masses` along the last axis, multiplied by their sum."""
    total = masses.sum(axis=-1, keepdims=True)
    return -(masses * np.log2(np.maximum(masses, 1e-20) / np.maximum(total, 1e-20))).sum(axis=-1)


def compute_information_gains(labels: Array, weights: Array, masks: Array, error_rate: float = 0.0) -> Array:
    """Compute the (propositions,) information, in bits, that each answer gives about the (hypotheses,) integer
    `labels`.
    """
    mass = (labels[:, None] == np.unique(labels)) * (weights / weights.sum())[:, None]
    total = mass.sum(axis=0)
    yes_mass = chance_of_yes(masks, error_rate) @ mass
    return compute_entropy(total) - compute_entropy(yes_mass) - compute_entropy(np.maximum(total - yes_mass, 0))


def deduplicate_options(values: Array, weights: Array, options: tuple[str, ...]) -> Array:
    """Drop duplicate columns of (hypotheses, options) `values`. Of options with the same text, keep the best mean."""
    means, index_by_text = weights @ values, dict[str, int]()
    for option in np.argsort(-means, kind="stable").tolist():
        index_by_text.setdefault(options[option], option)
    columns = {column.tobytes(): column for column in values.T[list(index_by_text.values())]}
    return np.stack(list(columns.values()), axis=1)
