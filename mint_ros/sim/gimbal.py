"""The pitch joint of the camera head."""

import math

from mint_ros.core import airframe
from mint_ros.core.vehicle import Mount


class Gimbal:
    """Moves towards the last commanded pitch at a limited rate. Angles are radians, up positive."""

    def __init__(self, mount: Mount) -> None:
        self._min_pitch, self._max_pitch = mount.pitch_range_rad
        self.pitch = self._target_pitch = mount.rest_pitch_rad
        self._time_s = 0.0

    def set_target(self, pitch: float) -> None:
        """Clamp `pitch` to the mount's range. A value that is not finite is ignored."""
        if math.isfinite(pitch):
            self._target_pitch = min(max(float(pitch), self._min_pitch), self._max_pitch)

    def advance_to(self, now: float) -> None:
        """Move the joint up to time `now` (s)."""
        max_step = math.radians(airframe.GIMBAL_RATE_DPS) * max(now - self._time_s, 0.0)
        self.pitch = min(max(self._target_pitch, self.pitch - max_step), self.pitch + max_step)
        self._time_s = now
