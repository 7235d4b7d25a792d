"""Kalman filters for the odometry's horizontal error: now, and as it was when each group of walls was mapped."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit

JITTER_M = 0.025  # default standard deviation of a pose's white noise
# Odometry models, by their drift as a fraction of the distance flown: in clear air, and the increase in smoke. One
# filter runs for each model. The high-drift model alone would add error to accurate odometry.
DRIFT_RATES = np.array([(0.002, 0.0), (0.002, 0.02), (0.02, 0.03)])
MODEL_PRIOR = np.array([0.6, 0.35, 0.05])
MIN_MODEL_WEIGHT = 1e-4  # lets a model that the measurements have ruled out recover
MIN_GATING_WEIGHT = 0.02  # of each model, in the standard deviation that gates wall matches
RATE_CORRELATION_LENGTH_M = 120.0  # the distance over which a drift rate decorrelates
RANDOM_WALK_SCALE_M = 0.4  # the random walk per square-root metre equals the drift over this distance
# The state is a list of (x, y) pairs.
SHIFT, JITTER, RATE, SMOKE_RATE, FIRST_ANCHOR = range(5)


class DriftKalmanFilter:
    """A bank of Kalman filters. An anchor is a cloned past error: observing its walls again corrects both errors."""

    def __init__(self, shift: Array, jitter_m: float) -> None:
        self._jitter_m = jitter_m
        self._weights = MODEL_PRIOR.copy()
        self._means = np.zeros((len(DRIFT_RATES), FIRST_ANCHOR, 2))
        self._means[:, SHIFT] = shift
        self._covariances = np.array([np.diag(np.repeat([0.0, 0.0, *rates], 2) ** 2) for rates in DRIFT_RATES])
        self._update_state()

    def predict_state(self, distance_m: float, smoke_probability: float) -> None:
        """Run the Kalman prediction step for a flight of `distance_m`. `smoke_probability` is from 0 to 1."""
        decay = math.exp(-distance_m / RATE_CORRELATION_LENGTH_M)
        transition = np.diag([1.0, 0.0, decay, decay])
        transition[SHIFT, RATE:] = distance_m, distance_m * smoke_probability
        process_noise = np.full((len(DRIFT_RATES), FIRST_ANCHOR), self._jitter_m**2)
        process_noise[:, SHIFT] = distance_m * RANDOM_WALK_SCALE_M**2 * (DRIFT_RATES**2 @ (1.0, smoke_probability))
        process_noise[:, RATE:] = DRIFT_RATES**2 * (1 - decay**2)
        core_size = 2 * FIRST_ANCHOR
        self._means[:, :FIRST_ANCHOR] = transition @ self._means[:, :FIRST_ANCHOR]
        axis_transition, transition = transition, np.zeros((core_size, core_size))
        transition[::2, ::2] = transition[1::2, 1::2] = axis_transition
        self._covariances[:, :core_size] = transition @ self._covariances[:, :core_size]
        self._covariances[:, :, :core_size] = self._covariances[:, :, :core_size] @ transition.T
        self._covariances[:, range(core_size), range(core_size)] += process_noise.repeat(2, axis=1)
        self._update_state()

    def compute_std_dev_m(self, anchor: int, direction: Array) -> float:
        """Return the standard deviation (m) of the current pose relative to `anchor`, along the (2,)
        unit `direction`.
        """
        return _compute_std_dev(self._covariances, self._weights, anchor, direction)

    def update(self, anchor: int, normal: Array, residual_m: float, noise_m: float) -> None:
        """Apply a measurement: a wall of `anchor` is `residual_m` further along its (2,) `normal` than `state`
        predicts.
        """
        _update_filters(self._means, self._covariances, self._weights, anchor, normal, residual_m, noise_m)
        self._update_state()

    def add_anchor(self) -> int:
        """Clone the current error (shift plus jitter) as a new anchor, and return its index."""
        cross_covariances = self._covariances[:, :2] + self._covariances[:, 2:4]
        anchor_covariances = cross_covariances[..., :2] + cross_covariances[..., 2:4]
        self._covariances = np.ascontiguousarray(
            np.block(
                [[self._covariances, cross_covariances.transpose(0, 2, 1)], [cross_covariances, anchor_covariances]]
            )
        )
        self._means = np.concatenate([self._means, self._means[:, :RATE].sum(axis=1, keepdims=True)], axis=1)
        self._update_state()
        return self._means.shape[1] - 1

    def find_closest_anchors(self) -> tuple[int, int]:
        """Return the indices (older, newer) of the two anchors whose difference has the lowest
        variance, for merging.
        """
        covariance = self._covariances.sum(axis=0)
        anchor_covariance = (covariance[::2, ::2] + covariance[1::2, 1::2])[FIRST_ANCHOR:, FIRST_ANCHOR:]
        difference_variances = (
            anchor_covariance.diagonal()[:, None] + anchor_covariance.diagonal() - 2 * anchor_covariance
        )
        difference_variances[np.tri(len(difference_variances), dtype=bool)] = np.inf
        older, newer = divmod(int(difference_variances.argmin()), len(difference_variances))
        return older + FIRST_ANCHOR, newer + FIRST_ANCHOR

    def remove_anchor(self, anchor: int) -> None:
        """Remove `anchor` from the state. The indices of later anchors decrease by one."""
        self._means = np.delete(self._means, anchor, axis=1)
        remaining_indices = np.delete(np.arange(self._covariances.shape[1]), [2 * anchor, 2 * anchor + 1])
        self._covariances = self._covariances.take(remaining_indices, 1).take(remaining_indices, 2)
        self._update_state()

    def _update_state(self) -> None:
        """Set `state`, the (n, 2) weighted mean of the models' states."""
        self.state = (self._weights @ self._means.reshape(len(DRIFT_RATES), -1)).reshape(-1, 2)


@njit(cache=True, inline="always")
def _get_observation_terms(anchor: int, direction: Array) -> tuple[tuple[int, float], ...]:
    """Return the state index and coefficient of each term of (shift + jitter - anchor) . direction."""
    x, y = direction[0], direction[1]
    pose_terms = (2 * SHIFT, x), (2 * SHIFT + 1, y), (2 * JITTER, x), (2 * JITTER + 1, y)
    return (*pose_terms, (2 * anchor, -x), (2 * anchor + 1, -y))


@njit("f8(f8[:, :, ::1], f8[::1], i8, f8[:])", cache=True)
def _compute_std_dev(covariances: Array, weights: Array, anchor: int, direction: Array) -> float:
    terms, variance = _get_observation_terms(anchor, direction), 0.0
    for model in range(len(weights)):
        for i, a in terms:
            for j, b in terms:
                variance += max(weights[model], MIN_GATING_WEIGHT) * a * b * covariances[model, i, j]
    return math.sqrt(max(variance, 0.0))


@njit("void(f8[:, :, ::1], f8[:, :, ::1], f8[::1], i8, f8[:], f8, f8)", cache=True)
def _update_filters(
    means: Array, covariances: Array, weights: Array, anchor: int, normal: Array, residual_m: float, noise_m: float
) -> None:
    """Apply the Kalman update to each model, and reweight the models by their likelihoods, in place."""
    terms, model_count, size = _get_observation_terms(anchor, normal), len(weights), covariances.shape[1]
    states = means.reshape(model_count, size)
    predictions, costs = np.zeros(model_count), np.empty(model_count)
    for i, a in terms:
        predictions += a * states[:, i]
    innovations = residual_m + (weights * predictions).sum() - predictions
    for model in range(model_count):
        cross_covariance, variance = np.zeros(size), noise_m**2
        for i, a in terms:
            cross_covariance += a * covariances[model, i]
        for i, a in terms:
            variance += a * cross_covariance[i]
        for i in range(size):
            gain = cross_covariance[i] / variance
            states[model, i] += gain * innovations[model]
            for j in range(size):
                covariances[model, i, j] -= gain * cross_covariance[j]
        costs[model] = (innovations[model] ** 2 / variance + math.log(variance)) / 2
    weights *= np.exp(costs.min() - costs)
    weights[:] = np.maximum(weights / weights.sum(), MIN_MODEL_WEIGHT)
    weights /= weights.sum()
