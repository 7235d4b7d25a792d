"""Boxes, cameras and angles. The world is x east, y north, z up; optical frames are x right, y down, z forward."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mint_ros.core import airframe

Array = NDArray[Any]
Scalar = Any  # in a numba kernel, a Python or NumPy number of the width that the caller chose
Point = tuple[float, float, float]

REST_PITCH_RAD = -math.radians(airframe.CAMERA_PITCH_DOWN_DEG)


@dataclass(frozen=True)
class Box:
    """An axis-aligned box, in metres."""

    min: Point
    max: Point


def is_inside_boxes(boxes: tuple[Box, ...], points: Array) -> Array:
    """Return a (...) bool mask of the (..., 2) or (..., 3) points (m) that lie in any of the boxes."""
    in_any_box = np.zeros(points.shape[:-1], dtype=bool)
    for box in boxes:
        in_box = np.ones_like(in_any_box)
        for axis in range(points.shape[-1]):
            in_box &= (box.min[axis] <= points[..., axis]) & (points[..., axis] <= box.max[axis])
        in_any_box |= in_box
    return in_any_box


def compute_polygon_signed_distance(polygon: Sequence[tuple[float, float]], points: Array) -> Array:
    """Return the (...) distance (m) from each (..., 2) point to the polygon's boundary; positive inside."""
    x, y = points[..., 0], points[..., 1]
    distance, is_inside = np.full(x.shape, np.inf), np.zeros(x.shape, bool)
    for (x0, y0), (x1, y1) in zip(polygon, (*polygon[1:], polygon[0]), strict=True):
        edge_x, edge_y = x1 - x0, y1 - y0
        fraction = np.clip(((x - x0) * edge_x + (y - y0) * edge_y) / max(edge_x**2 + edge_y**2, 1e-12), 0, 1)
        distance = np.minimum(distance, np.hypot(x - x0 - fraction * edge_x, y - y0 - fraction * edge_y))
        is_inside ^= ((y0 > y) != (y1 > y)) & (((x - x0) * edge_y < (y - y0) * edge_x) == (edge_y > 0))
    return np.where(is_inside, distance, -distance)


@dataclass(frozen=True)
class Pinhole:
    """An undistorted camera, in pixels. The centre of the top-left pixel is (0, 0), as in CameraInfo."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_fov(cls, width: int, height: int, fov_deg: tuple[float, float] = airframe.CAMERA_FOV_DEG) -> "Pinhole":
        """Return the centred camera with this horizontal and vertical field of view."""
        half_x, half_y = (math.tan(math.radians(angle) / 2) for angle in fov_deg)
        return cls(width, height, width / 2 / half_x, height / 2 / half_y, (width - 1) / 2, (height - 1) / 2)

    def unproject_pixels(self, columns: Array, rows: Array, depth: Array) -> Array:
        """Return the (..., 3) optical-frame points (m) of pixels at these depths (m) along the optical axis."""
        return np.stack([(columns - self.cx) / self.fx * depth, (rows - self.cy) / self.fy * depth, depth], axis=-1)


def compute_camera_pose(position: Array, yaw: float, pitch: float = REST_PITCH_RAD) -> Array:
    """Return the (4, 4) optical-to-world transform at the (3,) `position` (m). Angles are in rad; `pitch` is up."""
    cos_yaw, sin_yaw, cos_pitch, sin_pitch_down = math.cos(yaw), math.sin(yaw), math.cos(pitch), -math.sin(pitch)
    return np.array(
        [
            [sin_yaw, -cos_yaw * sin_pitch_down, cos_yaw * cos_pitch, position[0]],
            [-cos_yaw, -sin_yaw * sin_pitch_down, sin_yaw * cos_pitch, position[1]],
            [0.0, -cos_pitch, -sin_pitch_down, position[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def wrap_angle(angle: Any) -> Any:
    """Wrap an angle, or an array of angles, to [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def compute_arc_lengths(points: Array) -> Array:
    """Return the (n,) cumulative distance along the polyline through the (n, d) points, in their unit."""
    return np.concatenate([[0.0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def compute_cell_centres(shape: tuple[int, ...], resolution: float) -> Array:
    """Return the (x, y, 2) cell centres (m) of a 2D grid that starts at the world origin."""
    return (np.moveaxis(np.indices(shape), 0, -1) + 0.5) * resolution


def get_box_slices(box: Box, resolution: float) -> tuple[slice, ...]:
    """Return the x and y slices of the cells whose centres lie in `box`, in a grid that starts at the origin."""
    return tuple(slice(*(max(0, round(corner[axis] / resolution)) for corner in (box.min, box.max))) for axis in (0, 1))
