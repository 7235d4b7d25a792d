"""Points the camera along the route, or at a blocking obstacle, which a new measurement may clear."""

import math

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, wrap_angle
from mint_ros.core.vehicle import Mount
from mint_ros.flight.camera_heading import compute_pitch
from mint_ros.messages import Odometry

YAW_GAIN_PER_S = 4.0
STOPPED_MPS = 0.35
MIN_FIXATION_S, MAX_FIXATION_S = 0.45, 1.6  # the first allows for two frames once the obstacle is in view
IN_VIEW_RAD = math.radians(25)
MIN_BEARING_FRACTION = 0.25  # an obstacle with less of its distance horizontal is overhead or below, and has no bearing


class GazeController:
    """Computes the yaw rate and the camera pitch."""

    def __init__(self, mount: Mount) -> None:
        self.pitch = mount.rest_pitch_rad
        self._pitch_range = mount.pitch_range_rad
        # The yaw and pitch of an obstacle, and the end time in s
        self._fixation: tuple[float, float, float] | None = None

    def update(self, now: float, pose: Odometry, yaw: float, pitch: float, obstacle: Array | None) -> float:
        """Return the yaw rate (rad/s), and set `pitch`.

        Args:
            yaw, pitch: The route's, in rad.
            obstacle: The (3,) point that the collision monitor reports, if any.
        """
        if self._fixation and now >= self._fixation[2]:
            self._fixation = None
        is_turning = abs(wrap_angle(yaw - pose.yaw)) > IN_VIEW_RAD  # the route's own turn may reveal enough
        if obstacle is not None and not self._fixation and not is_turning and math.hypot(*pose.velocity) < STOPPED_MPS:
            offset = obstacle - pose.position
            has_bearing = math.hypot(*offset[:2]) > MIN_BEARING_FRACTION * math.hypot(*offset)
            yaw_change = wrap_angle(math.atan2(offset[1], offset[0]) - pose.yaw) * has_bearing
            yaw_change -= min(max(yaw_change, -IN_VIEW_RAD), IN_VIEW_RAD)
            obstacle_pitch = compute_pitch(offset)
            slew_s = max(
                abs(yaw_change) / math.radians(airframe.MAX_YAW_RATE_DPS),
                abs(obstacle_pitch - self.pitch) / (math.pi / 2),
            )
            self._fixation = pose.yaw + yaw_change, obstacle_pitch, now + min(MIN_FIXATION_S + slew_s, MAX_FIXATION_S)
        yaw, pitch = self._fixation[:2] if self._fixation else (yaw, pitch)
        self.pitch = min(max(pitch, self._pitch_range[0]), self._pitch_range[1])
        max_rate = math.radians(airframe.MAX_YAW_RATE_DPS)
        return min(max(YAW_GAIN_PER_S * wrap_angle(yaw - pose.yaw), -max_rate), max_rate)
