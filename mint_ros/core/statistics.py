"""Confidence intervals for the results of campaigns and games."""

from collections.abc import Sequence

import scipy  # imports scipy.stats, which is slow, on first use

from mint_ros.core.geometry import Array

CONFIDENCE_LEVEL = 0.95


def compute_t_half_width(samples: Sequence[float] | Array) -> float:
    """Return the half-width of Student's t interval for the mean of the (n,) `samples`, where n >= 2."""
    # Scaled afterwards, because `interval` returns NaN for a scale of 0.
    return float(scipy.stats.t.interval(CONFIDENCE_LEVEL, len(samples) - 1)[1] * scipy.stats.sem(samples))


def compute_binomial_interval(success_count: int, trial_count: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) interval of a proportion. Its width is nonzero even at 100%."""
    low, high = scipy.stats.binomtest(success_count, trial_count).proportion_ci(CONFIDENCE_LEVEL)
    return float(low), float(high)
