"""Select the views that splats are fitted to, within a memory limit."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.projection import resample_depth
from mint_ros.perception.view import View
from mint_ros.sensors.decode import resize_camera

BYTES_PER_PIXEL = 5
MAX_DEPTH_M = airframe.DEPTH_RANGE_M[1]
ROTATION_WEIGHT_M = 2.0  # turning by a radian changes a view about as much as moving this far


@dataclass(frozen=True)
class Keyframe:
    """Colour and depth on the same pixels."""

    t: float
    camera: Pinhole
    pose: Array  # (4, 4) from the optical frame to the world
    colour: Array  # (h, w, 3) uint8 RGB
    # (h, w) float16 m. Positive: a surface. Negative: free up to that far, and unknown behind. 0: nothing is known.
    depth: Array


def make_keyframe(view: View, width: int) -> Keyframe:
    """Convert a view that has colour to a keyframe at most `width` pixels wide."""
    colour_image = view.frame.colour
    assert colour_image is not None
    camera = resize_camera(colour_image.camera, min(width, colour_image.camera.width))
    colour = cv2.resize(colour_image.pixels, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    depth, is_solid = resample_depth(view.frame, camera)
    free_depth = np.where(depth > 0, np.minimum(depth, MAX_DEPTH_M), 0)
    return Keyframe(
        view.frame.t, camera, view.pose, colour, np.where(is_solid, depth.clip(0, 1e3), -free_depth).astype("f2")
    )


def get_camera_positions(keyframes: list[Keyframe]) -> Array:
    """Return the (n, 3) camera positions of `keyframes`, in m in the world frame."""
    return np.array([item.pose[:3, 3] for item in keyframes]).reshape(-1, 3)


class KeyframeBuffer:
    """Views at least `spacing_m` apart. Above `max_bytes`, the one nearest to an earlier keyframe is evicted."""

    def __init__(self, width: int, spacing_m: float, max_bytes: float) -> None:
        self.items: list[Keyframe] = []
        self._width, self._spacing_m, self._max_bytes = width, spacing_m, max_bytes
        self._pose_vectors = np.empty((0, 6))
        self._nearest_distances = np.empty(0)  # from each to the nearest earlier one

    def add_view(self, view: View) -> Keyframe | None:
        """Add and return a keyframe for `view`; return None if it has no colour or is too near an existing keyframe."""
        pose_vector = np.concatenate([view.pose[:3, 3], ROTATION_WEIGHT_M * view.pose[:3, 2]])
        distances = np.linalg.norm(self._pose_vectors - pose_vector, axis=1)
        if view.frame.colour is None or distances.min(initial=math.inf) < self._spacing_m:
            return None
        new_keyframe = make_keyframe(view, self._width)
        self.items.append(new_keyframe)
        self._pose_vectors = np.vstack([self._pose_vectors, pose_vector])
        self._nearest_distances = np.append(self._nearest_distances, distances.min(initial=math.inf))
        while len(self.items) > max(self._max_bytes / (new_keyframe.depth.size * BYTES_PER_PIXEL), 2):
            self._evict_keyframe(int(self._nearest_distances[:-1].argmin()))
        return new_keyframe

    def _evict_keyframe(self, index: int) -> None:
        was_nearest = (
            np.linalg.norm(self._pose_vectors - self._pose_vectors[index], axis=1) <= self._nearest_distances + 1e-9
        )
        del self.items[index]
        self._pose_vectors, self._nearest_distances = (
            np.delete(self._pose_vectors, index, axis=0),
            np.delete(self._nearest_distances, index),
        )
        for other_index in np.flatnonzero(np.delete(was_nearest, index)):
            self._nearest_distances[other_index] = np.linalg.norm(
                self._pose_vectors[:other_index] - self._pose_vectors[other_index], axis=1
            ).min(initial=math.inf)
