"""Render images for display: from a given pose, or of a target from its best viewpoint."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Box, Pinhole, Point, compute_camera_pose
from mint_ros.perception.splats import cpu
from mint_ros.perception.splats.model import ALPHA, DEPTH, NEAR_PLANE_M

BACKGROUND_GREY = 0.45
POINT_HALF_EXTENT_M = 0.5  # of the box that represents a point target
MAX_VIEWPOINTS = 16
MIN_VIEWPOINT_SPACING_M = 0.75
MIN_PENETRATION_WEIGHT = 0.2
MIN_VISIBILITY = 0.05  # of a target, below which it is not rendered


@dataclass(frozen=True)
class CameraPose:
    """A camera with a level horizon. Angles are radians: yaw anticlockwise from east, pitch upward."""

    position: Point
    yaw: float
    pitch: float

    @property
    def pose(self) -> Array:
        """(4, 4) from the optical frame to the world."""
        return compute_camera_pose(np.asarray(self.position), self.yaw, self.pitch)


def make_camera(width: int) -> Pinhole:
    """Return the intrinsics for display images that are `width` pixels wide."""
    return Pinhole.from_fov(width, width * 3 // 4, (70.0, 55.4))


def render_image(splats: Array, camera: Pinhole, pose: Array) -> Array:
    """Render (h, w, 3) uint8 RGB from the (4, 4) optical-to-world `pose`. Unmapped regions are grey."""
    image = cpu.rasterize(splats, camera, pose).image
    return (255 * (image[..., :3] + BACKGROUND_GREY * (1 - image[..., ALPHA:])).clip(0, 1) + 0.5).astype(np.uint8)


def render_jpeg(splats: Array, viewpoint: CameraPose, width: int) -> bytes:
    """Render `splats` from `viewpoint` as a JPEG that is `width` pixels wide."""
    return cv2.imencode(".jpg", render_image(splats, make_camera(width), viewpoint.pose)[..., ::-1])[1].tobytes()


def find_best_viewpoint(splats: Array, camera_positions: Array, target: Box | Point) -> CameraPose | None:
    """Return the best view of `target` from the (n, 3) `camera_positions` (m, world frame); None if none shows it."""
    if isinstance(target, Box):
        low, high = np.array(target.min), np.array(target.max)
    else:
        low, high = np.subtract(target, POINT_HALF_EXTENT_M), np.add(target, POINT_HALF_EXTENT_M)
    # People are on the floor, so aim at the lower part of a tall box.
    high[2] = min(high[2], low[2] + 2.0)
    samples = low + (high - low) * np.array(list(itertools.product((0.2, 0.5, 0.8), repeat=3)))
    centre, desired_distance_m = (low + high) / 2, max(0.9 * math.dist(low, high), 2.0)
    distance_scores = np.exp(
        -np.abs(np.log((np.linalg.norm(camera_positions - centre, axis=1) + 1e-6) / desired_distance_m)) / 2
    )
    best_viewpoint, best_score = None, 0.0
    for _ in range(MAX_VIEWPOINTS):
        if distance_scores.max(initial=0) <= best_score:
            break
        camera_position, (x, y, z) = (
            camera_positions[distance_scores.argmax()],
            centre - camera_positions[distance_scores.argmax()],
        )
        viewpoint = CameraPose(tuple(camera_position.tolist()), math.atan2(y, x), math.atan2(z, math.hypot(x, y)))
        visibility = _compute_visibility(splats, viewpoint, samples, Box(tuple(low), tuple(high)))
        if visibility >= MIN_VISIBILITY and visibility * distance_scores.max() > best_score:
            best_viewpoint, best_score = viewpoint, visibility * distance_scores.max()
        distance_scores[
            np.linalg.norm(camera_positions - camera_position, axis=1)
            < max(MIN_VIEWPOINT_SPACING_M, desired_distance_m / 4)
        ] = 0
    return best_viewpoint


def place_jpeg(splats: Array, camera_positions: Array, target: Box | Point, width: int = 480) -> bytes | None:
    """Return a JPEG of `target`, or None if it was not observed. `camera_positions` is (n, 3), in m in the world frame.

    For a saved map: `place_jpeg(*files.load(directory), target)`.
    """
    viewpoint = find_best_viewpoint(splats, camera_positions, target)
    return None if viewpoint is None else render_jpeg(splats, viewpoint, width)


def _compute_visibility(splats: Array, viewpoint: CameraPose, samples: Array, box: Box) -> float:
    """Return the weighted fraction of the (n, 3) world `samples` that are in view, mapped and occluded
    only in `box`.
    """
    camera, pose = make_camera(64), viewpoint.pose
    image = cpu.rasterize(splats, camera, pose).image
    rays = samples - pose[:3, 3]
    x, y, z = (rays @ pose[:3, :3]).T
    clamped_z = np.maximum(z, NEAR_PLANE_M)
    columns, rows = np.round(x / clamped_z * camera.fx + camera.cx), np.round(y / clamped_z * camera.fy + camera.cy)
    is_in_image = (z > NEAR_PLANE_M) & (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
    pixels = image[rows[is_in_image].astype(int), columns[is_in_image].astype(int)]
    with np.errstate(divide="ignore", invalid="ignore"):
        face_distances = (np.array([box.min, box.max])[:, None] - pose[:3, 3]) / rays[is_in_image]
    # The depth at which each ray enters the box
    entry_depth = np.nanmax(face_distances.min(axis=0), axis=1) * z[is_in_image]
    is_visible = (pixels[:, ALPHA] > 0.7) & (pixels[:, DEPTH] >= (entry_depth - 0.3) * pixels[:, ALPHA])
    # A ray that ends at the box's face may show a crate, or only a room's outer wall, so penetration scores higher.
    entry_depth = np.maximum(entry_depth, 0)
    penetration = (pixels[:, DEPTH] / np.maximum(pixels[:, ALPHA], 0.1) - entry_depth) / np.maximum(
        z[is_in_image] - entry_depth, 1e-3
    )
    return float(is_visible @ penetration.clip(MIN_PENETRATION_WEIGHT, 1) / len(samples) * image[..., ALPHA].mean())
