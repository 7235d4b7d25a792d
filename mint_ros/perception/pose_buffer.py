"""Pairs each frame with the pose at its stamp."""

from collections import deque
from collections.abc import Iterator

from mint_ros.core.geometry import Array, wrap_angle
from mint_ros.core.vehicle import SIMULATED_MOUNT, load_mount
from mint_ros.messages import Frame, GimbalState, Odometry
from mint_ros.perception.view import View
from mint_ros.settings import Settings

TIME_TOLERANCE_S = 1e-6


class PoseBuffer:
    """Recent odometry and gimbal states, and the frames that wait for them. The oldest frames are dropped first."""

    def __init__(self, settings: Settings | None = None, max_pending_frames: int = 5) -> None:
        self._mount = load_mount(settings.vehicle) if settings else SIMULATED_MOUNT
        self._frames: deque[Frame] = deque(maxlen=max_pending_frames)
        self._odometry: deque[Odometry] = deque(maxlen=400)
        self._gimbal_states: deque[GimbalState] = deque(maxlen=400)

    def add_message(self, message: object) -> None:
        """Buffer a Frame, an Odometry or a GimbalState. Other message types are ignored."""
        match message:
            case Frame():
                self._frames.append(message)
            case Odometry():
                self._odometry.append(message)
            case GimbalState():
                self._gimbal_states.append(message)

    def pop_views(self) -> Iterator[View]:
        """Remove and yield the frames whose pose can now be interpolated, oldest first."""
        streams = (self._odometry, self._gimbal_states) if self._mount.tilts else (self._odometry,)
        while self._frames and all(
            stream and self._frames[0].t <= stream[-1].t + TIME_TOLERANCE_S for stream in streams
        ):
            frame = self._frames.popleft()
            if all(frame.t >= stream[0].t - TIME_TOLERANCE_S for stream in streams):
                yield View(frame, self._interpolate_pose(frame.t))

    def _interpolate_gimbal_pitch(self, t: float) -> float:
        if not self._mount.tilts:
            return self._mount.rest_pitch_rad
        before, after, fraction = _find_bracket(self._gimbal_states, t)
        return before.pitch + fraction * (after.pitch - before.pitch)

    def _interpolate_pose(self, t: float) -> Array:
        """Return the (4, 4) transform from the optical frame to the odometry frame at time `t`."""
        before, after, fraction = _find_bracket(self._odometry, t)
        position = before.position + fraction * (after.position - before.position)
        angles = ((before.yaw, after.yaw), (before.roll, after.roll), (before.pitch, after.pitch))
        yaw, roll, pitch = (start + fraction * wrap_angle(end - start) for start, end in angles)
        odometry = Odometry(t, position, before.velocity, yaw, roll, pitch)
        return self._mount.compute_camera_pose(odometry, self._interpolate_gimbal_pitch(t))


def _find_bracket[Sample: (Odometry, GimbalState)](samples: deque[Sample], t: float) -> tuple[Sample, Sample, float]:
    """Return the samples before and after time `t`, and the fraction of their interval at which `t` lies."""
    after = before = samples[-1]
    for before in reversed(samples):
        if before.t <= t:
            break
        after = before
    return before, after, (t - before.t) / (after.t - before.t) if after.t > before.t else 0.0
