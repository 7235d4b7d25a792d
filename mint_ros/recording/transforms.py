"""The pose of each frame over time, from TF and odometry."""

import array
import functools
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mint_ros.core.geometry import Array

MAX_EXTRAPOLATION_S = 0.05  # before the first sample and after the last
MAX_GAP_S = 1.0  # between samples, unless their poses are within STATIONARY_TOLERANCE
STATIONARY_TOLERANCE = 0.05  # in m, and in quaternion components
WORLD_FRAME = "map"  # REP 105; its ancestors, such as `earth`, are not gravity-aligned


def stamp_to_seconds(stamp: Any) -> float:
    """Convert a ROS time to seconds."""
    return stamp.sec + stamp.nanosec / 1e9


def normalize_frame_id(frame_id: str) -> str:
    """Remove the leading slash that ROS 1 allows."""
    return frame_id.lstrip("/")


class TransformHistory:
    """The poses of one frame in its parent. Add all samples before the first lookup, which caches them."""

    def __init__(self, parent: str, child: str, *, static: bool = False) -> None:
        self.parent, self.child, self.static = parent, child, static
        self._sample_buffer = array.array("d")

    def add_sample(self, t: float, translation: Any, rotation: Any) -> None:
        """Append a `translation` and a quaternion `rotation` at time `t`."""
        self._sample_buffer.extend(
            (t, translation.x, translation.y, translation.z, rotation.x, rotation.y, rotation.z, rotation.w)
        )

    @functools.cached_property
    def samples(self) -> Array:
        """(n, 8) valid samples by time: t, x, y, z and a quaternion x, y, z, w. A lost tracker publishes NaN or 0."""
        rows = np.frombuffer(self._sample_buffer).reshape(-1, 8)
        rows = rows[np.isfinite(rows).all(axis=1) & (np.linalg.norm(rows[:, 4:], axis=1) > 0.5)]
        return rows[-1:] if self.static else rows[np.argsort(rows[:, 0], kind="stable")]

    @property
    def is_dynamic(self) -> bool:
        """Whether the pose ever changes."""
        return bool((self.samples[:, 1:] != self.samples[:1, 1:]).any())

    def interpolate_poses(self, times: Array) -> Array:
        """Return (n, 4, 4) child-to-parent transforms (m) at (n,) `times` (s); NaN where unknown."""
        poses, samples = np.full((len(times), 4, 4), np.nan), self.samples
        if not len(samples) or not len(times):
            return poses
        index = np.searchsorted(samples[:, 0], times)
        before, after = samples[np.maximum(index - 1, 0)], samples[np.minimum(index, len(samples) - 1)]
        after[:, 4:] *= np.where((before[:, 4:] * after[:, 4:]).sum(axis=1, keepdims=True) < 0, -1, 1)
        gap = after[:, 0] - before[:, 0]
        fraction = np.clip((times - before[:, 0]) / np.maximum(gap, 1e-9), 0, 1)[:, None]
        start_rotation, end_rotation = Rotation.from_quat(before[:, 4:]), Rotation.from_quat(after[:, 4:])
        poses[:] = np.eye(4)
        poses[:, :3, :3] = (
            start_rotation * Rotation.from_rotvec(fraction * (start_rotation.inv() * end_rotation).as_rotvec())
        ).as_matrix()
        poses[:, :3, 3] = before[:, 1:4] + fraction * (after[:, 1:4] - before[:, 1:4])
        if self.is_dynamic:
            is_near_sample = (
                np.minimum(np.abs(times - before[:, 0]), np.abs(times - after[:, 0])) <= MAX_EXTRAPOLATION_S
            )
            is_interpolable = (gap > 0) & (
                (gap <= MAX_GAP_S) | (np.abs(after - before)[:, 1:].max(axis=1) < STATIONARY_TOLERANCE)
            )
            poses[~(is_near_sample | is_interpolable)] = np.nan
        return poses


class TransformTree:
    """The TF tree."""

    def __init__(self) -> None:
        self._histories: dict[str, TransformHistory] = {}  # by child

    def add_message(self, message: Any, *, static: bool) -> None:
        """Add the transforms of a TFMessage. Those that would change a frame's parent are ignored."""
        for stamped in message.transforms:
            parent, child = normalize_frame_id(stamped.header.frame_id), normalize_frame_id(stamped.child_frame_id)
            history = self._histories.setdefault(child, TransformHistory(parent, child, static=static))
            if history.parent == parent:
                history.add_sample(
                    stamp_to_seconds(stamped.header.stamp), stamped.transform.translation, stamped.transform.rotation
                )

    def get_chain(self, frame: str) -> list[TransformHistory]:
        """Return the transforms from `frame` up to its root."""
        chain: list[TransformHistory] = []
        while frame != WORLD_FRAME and frame in self._histories and self._histories[frame] not in chain:
            chain.append(self._histories[frame])
            frame = chain[-1].parent
        return chain

    def get_root(self, frame: str) -> str:
        """Return the root frame of the chain of `frame`."""
        chain = self.get_chain(frame)
        return chain[-1].parent if chain else frame

    def interpolate_poses(self, frame: str, times: Array) -> Array:
        """Return (n, 4, 4) transforms (m) from `frame` to its root at (n,) `times` (s); NaN where unknown."""
        poses = np.tile(np.eye(4), (len(times), 1, 1))
        for history in self.get_chain(frame):
            poses = history.interpolate_poses(times) @ poses
        return poses


def invert_transforms(poses: Array) -> Array:
    """Return the inverses of (..., 4, 4) rigid transforms, which may contain NaN."""
    result = poses.copy()
    result[..., :3, :3] = poses[..., :3, :3].swapaxes(-1, -2)
    result[..., :3, 3:] = -result[..., :3, :3] @ poses[..., :3, 3:]
    return result
