"""Bounds on the difference between the optimal values of two tabular MDPs, and hence on the cost of a knowledge gap.

Functions named `paper_...` are the paper's statements as printed, which do not always hold: see docs/bounds.md.
"""

from dataclasses import dataclass, replace

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError

_PROBABILITY_TOLERANCE = 1e-6  # float32 probabilities may sum to 1 plus this


@dataclass(frozen=True)
class Mdp:
    """A finite, discounted MDP. One minus the sum of a row of `transitions` is the termination probability."""

    transitions: Array  # (states, actions, states)
    rewards: Array  # (states, actions)
    discount: float

    def __post_init__(self) -> None:
        transitions, rewards = np.asarray(self.transitions, float), np.asarray(self.rewards, float)
        if rewards.ndim != 2 or not rewards.size or transitions.shape != (*rewards.shape, len(rewards)):
            raise InputError(
                f"MDP: transitions are {transitions.shape} and rewards {rewards.shape}. "
                "Give (states, actions, states) and (states, actions)"
            )
        row_sums = transitions.sum(axis=2, keepdims=True)
        if not ((transitions >= 0).all() and (row_sums <= 1 + _PROBABILITY_TOLERANCE).all()):
            raise InputError("MDP: each row of transitions must hold probabilities that sum to at most 1")
        if not np.isfinite(rewards).all():
            raise InputError("MDP: rewards must be finite")
        if not 0 <= self.discount < 1:
            raise InputError(f"MDP: discount is {self.discount}. Give at least 0 and less than 1")
        object.__setattr__(self, "transitions", transitions / np.maximum(row_sums, 1))
        object.__setattr__(self, "rewards", rewards)


def evaluate_policy(mdp: Mdp, policy: Array) -> Array:
    """Return the (states,) expected return of taking action `policy[state]` in every state."""
    states = np.arange(len(policy))
    bellman_matrix = np.eye(len(policy)) - mdp.discount * mdp.transitions[states, policy]
    return np.linalg.solve(bellman_matrix, mdp.rewards[states, policy])


def compute_optimal_q(mdp: Mdp) -> Array:
    """Compute the (states, actions) Q* by policy iteration, which is exact up to rounding for any discount."""
    policy, visited_policies = mdp.rewards.argmax(axis=1), set()
    while policy.tobytes() not in visited_policies:
        visited_policies.add(policy.tobytes())
        q = mdp.rewards + mdp.discount * mdp.transitions @ evaluate_policy(mdp, policy)
        # Without the tolerance, actions that differ only by rounding error would alternate for many iterations.
        is_improved = q.max(axis=1) > q[np.arange(len(q)), policy] + 1e-14 * abs(q).max()
        policy = np.where(is_improved, q.argmax(axis=1), policy)
    return q


def compute_optimal_values(mdp: Mdp) -> Array:
    """Compute the (states,) V*."""
    return compute_optimal_q(mdp).max(axis=1)


def interpolate_mdps(first: Mdp, second: Mdp, share: float) -> Mdp:
    """Return the convex combination of two MDPs, with weight `share` on `second`."""
    _validate_mdp_pair(first, second, share)
    return Mdp(
        (1 - share) * first.transitions + share * second.transitions,
        (1 - share) * first.rewards + share * second.rewards,
        first.discount,
    )


def dissimilarity(mdp: Mdp, other: Mdp) -> Array:
    """Compute the (states, actions) d(mdp || other): Definition 4.1 with `mdp`'s kernel and `other`'s |V*|."""
    return _compute_dissimilarity(mdp, other, abs(compute_optimal_values(other)))


def pseudo_metric(first: Mdp, second: Mdp) -> Array:
    """Compute the (states, actions) upper bound on the difference between the two Q* (Lemma 4.3)."""
    return np.minimum(dissimilarity(first, second), dissimilarity(second, first))


def mixture_bound(first: Mdp, second: Mdp, share: float) -> float:
    """Bound the max-norm difference between Q* of `interpolate_mdps(first, second, share)` and Q* of `first`."""
    _validate_mdp_pair(first, second, share)
    next_value_difference = (first.transitions - second.transitions) @ compute_optimal_values(first)
    step_difference = abs(first.rewards - second.rewards) + first.discount * abs(next_value_difference)
    return share * float(step_difference.max()) / (1 - first.discount)


def return_bounds(first: Mdp, second: Mdp, share: float) -> tuple[Array, Array]:
    """Compute (states,) lower and upper bounds on V* of the mixture (the corrected Theorem 4.4)."""
    error_bounds = np.array([[mixture_bound(first, second, share)], [mixture_bound(second, first, 1 - share)]])
    endpoint_values = np.stack([compute_optimal_values(first), compute_optimal_values(second)])
    return (endpoint_values - error_bounds).max(axis=0), (endpoint_values + error_bounds).min(axis=0)


def regret_bound(first: Mdp, second: Mdp, share: float = 1.0) -> float:
    """Bound the regret of `first`'s optimal policy in any mixture with weight up to `share` on `second`."""
    return 2 * mixture_bound(first, second, share)


def paper_pseudo_metric(first: Mdp, second: Mdp) -> Array:
    """Compute Definition 4.1 as printed, (states, actions), with signed V*.

    It is not a bound if some V* is negative.
    """
    return np.minimum(
        _compute_dissimilarity(first, second, compute_optimal_values(second)),
        _compute_dissimilarity(second, first, compute_optimal_values(first)),
    )


def paper_return_bound(first: Mdp, second: Mdp) -> Array:
    """Compute Theorem 4.4 as printed, (states,). It is not a bound: a mixture can reach states that neither MDP can."""
    return np.minimum(compute_optimal_values(first), compute_optimal_values(second)) + paper_pseudo_metric(
        first, second
    ).max(axis=1)


def _compute_dissimilarity(mdp: Mdp, other: Mdp, values: Array) -> Array:
    """Solve the fixed point as the (states, actions) Q* of an MDP whose reward is the one-step difference."""
    _validate_mdp_pair(mdp, other)
    step_difference = (
        abs(mdp.rewards - other.rewards) + mdp.discount * abs(mdp.transitions - other.transitions) @ values
    )
    return compute_optimal_q(replace(mdp, rewards=step_difference))


def _validate_mdp_pair(first: Mdp, second: Mdp, share: float = 0.0) -> None:
    if (first.rewards.shape, first.discount) != (second.rewards.shape, second.discount):
        raise InputError("MDPs can be compared only if they have the same states, actions and discount")
    if not 0 <= share <= 1:
        raise InputError(f"share is {share}. Give a number from 0 to 1")
