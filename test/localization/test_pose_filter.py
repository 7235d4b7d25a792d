"""The pose filter removes noise without adding lag, and does not filter pose jumps."""

import numpy as np
import pytest

from mint_ros.localization.pose_filter import FILTERED_NOISE_M, MAX_GAP_S, PoseFilter
from mint_ros.messages import Odometry

TIMES = np.arange(0, 30, 0.05)
POSITIONS = np.stack([1.3 * np.sin(1.5 * TIMES), TIMES, np.full_like(TIMES, 1.4)], axis=1)
VELOCITIES = np.stack([1.95 * np.cos(1.5 * TIMES), np.ones_like(TIMES), np.zeros_like(TIMES)], axis=1)


def filter_positions(positions, velocities=VELOCITIES, times=TIMES):
    pose_filter, samples = PoseFilter(), zip(times, positions, velocities, strict=True)
    return np.array([pose_filter.update(Odometry(*sample, 0.0)).position for sample in samples])


@pytest.mark.parametrize("seed", range(3))
def test_residual_noise_is_below_limit_under_high_acceleration(seed):
    position_noise, velocity_noise = np.random.default_rng(seed).normal(0, 0.02, (2, *POSITIONS.shape))
    errors = filter_positions(POSITIONS + position_noise, VELOCITIES + velocity_noise) - POSITIONS
    assert np.sqrt((errors**2).mean(axis=0)).max() < FILTERED_NOISE_M


def test_exact_odometry_is_not_delayed():
    np.testing.assert_allclose(filter_positions(POSITIONS), POSITIONS, atol=0.002)


def test_pose_jump_is_output_without_delay():
    jump_positions = POSITIONS + (TIMES[:, None] > 10) * np.array([0.5, -0.3, 0])
    np.testing.assert_allclose(filter_positions(jump_positions), jump_positions, atol=0.002)


def test_small_step_is_smoothed_and_converges():
    step_positions = POSITIONS + (TIMES[:, None] > 10) * np.array([0.05, 0, 0])
    errors = np.linalg.norm(filter_positions(step_positions) - step_positions, axis=1)
    assert errors[TIMES > 10][0] > 0.025
    assert errors[TIMES > 12].max() < 0.003


@pytest.mark.parametrize("step_s", [0.0, -1.0, MAX_GAP_S + 0.1], ids=["repeated", "earlier", "late"])
def test_discontinuous_stamp_resets_the_filter(step_s):
    positions = np.array([[0, 0, 1.0]] * 3 + [[0.05, 0, 1.0]])
    filtered = filter_positions(positions, np.zeros((4, 3)), [0, 0.05, 0.1, 0.1 + step_s])
    np.testing.assert_array_equal(filtered[-1], positions[-1])
