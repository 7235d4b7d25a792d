"""Removes white noise from odometry positions, which would exceed the clearance in a narrow door."""

import math
from dataclasses import replace

from mint_ros.messages import Odometry

TIME_CONSTANT_S = 0.3
MAX_DEVIATION_M = 0.1  # from the measured position; a larger difference is a pose jump, and is output unfiltered
MAX_GAP_S = 0.3
FILTERED_NOISE_M = 0.008  # the residual standard deviation, for 2 cm of input noise at 20 Hz


class PoseFilter:
    """A complementary filter: it integrates the measured velocity, and converges on the measured position."""

    def __init__(self) -> None:
        self._estimate: Odometry | None = None
        self._sample_count = 0  # since the last reset

    def update(self, odometry: Odometry) -> Odometry:
        """Return `odometry` with its position filtered."""
        previous, estimate = self._estimate, odometry
        self._sample_count += 1
        if previous is not None and 0 < (step_s := odometry.t - previous.t) <= MAX_GAP_S:
            error = odometry.position - previous.position - (previous.velocity + odometry.velocity) * (step_s / 2)
            if math.hypot(*error) <= MAX_DEVIATION_M:
                gain = max(step_s / (TIME_CONSTANT_S + step_s), 1 / self._sample_count)
                estimate = replace(odometry, position=odometry.position - (1 - gain) * error)
        self._sample_count = 1 if estimate is odometry else self._sample_count
        self._estimate = estimate
        return estimate
