"""The error model of the simulated odometry."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.messages import Odometry
from mint_ros.sim.scenario import SensorFaults

POSITION_NOISE_M = 0.02
VELOCITY_NOISE_MPS = 0.01
DRIFT_DIRECTION_NOISE_RAD = 0.1  # random walk of the drift direction, per square root of a metre flown


class OdometryNoiseModel:
    """Adds white noise, and a horizontal drift that grows with the distance flown."""

    def __init__(self, start_position: Array, seed: int, faults: SensorFaults | None = None) -> None:
        self._faults = faults or SensorFaults()
        self._rng = np.random.default_rng([seed, 2])
        self._last_position = start_position
        self._drift_direction = self._rng.uniform(0, math.tau)
        self._drift = np.zeros(3)

    def measure_state(self, t: float, position: Array, velocity: Array, yaw: float, in_smoke: bool = False) -> Odometry:
        """Return a noisy measurement of the ground-truth (3,) `position` (m), (3,) `velocity` (m/s) and `yaw` (rad)."""
        distance_m, self._last_position = math.dist(position, self._last_position), position
        noise = self._rng.standard_normal(7)
        self._drift_direction += DRIFT_DIRECTION_NOISE_RAD * math.sqrt(distance_m) * noise[6]
        drift_m = distance_m * (self._faults.drift + in_smoke * self._faults.drift_in_smoke)
        self._drift[0] += drift_m * math.cos(self._drift_direction)
        self._drift[1] += drift_m * math.sin(self._drift_direction)
        return Odometry(
            t, position + self._drift + POSITION_NOISE_M * noise[:3], velocity + VELOCITY_NOISE_MPS * noise[3:6], yaw
        )
