"""Detects odometry timeouts and jumps, and dead-reckons the pose while the odometry is stale."""

import math
from dataclasses import replace

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, wrap_angle
from mint_ros.localization.pose_filter import PoseFilter
from mint_ros.messages import Odometry

ODOMETRY_TIMEOUT_S = 0.3
JUMP_THRESHOLD_M, JUMP_THRESHOLD_RAD = 0.3, 0.4  # beyond what the drone's own motion explains
DEAD_RECKONING_ERROR_RATIO = 0.5  # relative to the distance covered without odometry
VELOCITY_TIME_CONSTANT_S = 0.25  # of the airframe's response to a velocity setpoint
AIRBORNE_HEIGHT_M = 0.5


class OdometryMonitor:
    """Provides a continuous `pose`: the filtered odometry, while that is current and has no jump."""

    def __init__(self) -> None:
        self.pose: Odometry | None = None
        self._last_odometry: Odometry | None = None
        self._position_offset = np.zeros(3)  # accumulated position jumps, in m
        self._yaw_offset = 0.0  # accumulated yaw jumps, in rad
        self._dead_reckoned_m = 0.0
        self._filter = PoseFilter()

    @property
    def has_jump(self) -> bool:
        """Whether the odometry has a position or yaw jump that has not been reversed."""
        return bool(self._position_offset.any()) or self.has_yaw_jump

    @property
    def has_yaw_jump(self) -> bool:
        """Whether the yaw has jumped, which invalidates every direction."""
        return self._yaw_offset != 0

    def is_stale(self, now: float) -> bool:
        """Return whether no new odometry has arrived for ODOMETRY_TIMEOUT_S. Repeated values do not count as new."""
        return self._last_odometry is not None and now - self._last_odometry.t > ODOMETRY_TIMEOUT_S

    def add_odometry(self, odometry: Odometry) -> None:
        """Update `pose` from an odometry message, unless it is non-finite, out of order or a repeat."""
        previous, pose = self._last_odometry, self.pose
        if not np.isfinite([odometry.t, odometry.yaw, *odometry.position, *odometry.velocity]).all():
            return
        if previous and pose:
            # In flight, two identical estimates indicate a frozen estimator.
            is_frozen = previous.position[2] > AIRBORNE_HEIGHT_M and np.array_equal(
                odometry.position, previous.position
            )
            if odometry.t <= previous.t or (is_frozen and np.array_equal(odometry.velocity, previous.velocity)):
                return
            self._detect_jump(odometry, previous, pose)
        self._last_odometry, self._dead_reckoned_m = odometry, 0.0
        continuous_odometry = replace(
            odometry, position=odometry.position - self._position_offset, yaw=odometry.yaw - self._yaw_offset
        )
        self.pose = self._filter.update(continuous_odometry)

    def dead_reckon(self, now: float, setpoint: Array) -> None:
        """Extrapolate `pose` to `now`, given the commanded (3,) velocity `setpoint` in m/s."""
        assert self.pose
        pose, elapsed_s = self.pose, now - self.pose.t
        velocity_change = (setpoint - pose.velocity) * min(elapsed_s / VELOCITY_TIME_CONSTANT_S, 1.0)
        velocity_change *= min(
            1.0, airframe.MAX_ACCELERATION_MPS2 * elapsed_s / max(math.hypot(*velocity_change), 1e-9)
        )
        displacement = (pose.velocity + velocity_change / 2) * elapsed_s
        self._dead_reckoned_m += math.hypot(*displacement)
        self.pose = replace(
            pose, t=now, position=pose.position + displacement, velocity=pose.velocity + velocity_change
        )

    def _detect_jump(self, odometry: Odometry, previous: Odometry, pose: Odometry) -> None:
        gap_s, tolerance_m = odometry.t - previous.t, JUMP_THRESHOLD_M
        if gap_s <= ODOMETRY_TIMEOUT_S:  # also when delayed messages arrive in a burst
            pose = replace(previous, position=previous.position - self._position_offset)
        elapsed_s = odometry.t - pose.t
        if gap_s > ODOMETRY_TIMEOUT_S:
            tolerance_m += (
                DEAD_RECKONING_ERROR_RATIO * self._dead_reckoned_m + airframe.MAX_ACCELERATION_MPS2 * elapsed_s**2 / 4
            )
        expected_position = pose.position + (pose.velocity + odometry.velocity) / 2 * elapsed_s
        if math.dist(odometry.position, expected_position) <= tolerance_m:
            self._position_offset = np.zeros(3)
        elif math.dist(odometry.position - self._position_offset, expected_position) > tolerance_m:
            self._position_offset = odometry.position - expected_position
        tolerance_rad = JUMP_THRESHOLD_RAD + math.radians(airframe.MAX_YAW_RATE_DPS) * gap_s
        if abs(yaw_change := wrap_angle(odometry.yaw - previous.yaw)) > tolerance_rad:
            self._yaw_offset = (
                yaw_offset if abs(yaw_offset := wrap_angle(self._yaw_offset + yaw_change)) > tolerance_rad else 0.0
            )
