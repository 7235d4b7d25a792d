"""Extract straight wall segments from a depth image, near the horizon."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.messages import WEAK_RETURN
from mint_ros.perception.projection import compute_world_rays
from mint_ros.perception.view import View

RANGE_M = (0.4, 3.5)  # beyond it, depth is noisier than odometry
SPAN_PX = 5  # on each side of a pixel, to estimate its normal
MIN_SEGMENT_LENGTH_M = 0.35  # wider than a person's chest
VERTICAL_BASELINE_RAD, VERTICAL_TOLERANCE_M = 0.15, 0.025  # between two rows; between their lines on one wall


def extract_walls(view: View) -> Array:
    """Extract straight wall segments from the image row that is nearest to the horizon.

    Returns:
        (n, 7) rows: a segment's middle (x, y, z in m, from the camera), its unit normal (x, y, towards the camera),
        half its horizontal length, and its slope along the tangent (normal y, -normal x).
    """
    camera, pose = view.frame.depth.camera, view.pose
    horizon_row = camera.cy - camera.fy * pose[2, 2] / min(pose[2, 1], -1e-6)
    row = int(min(max(horizon_row, 1), camera.height - 2))
    segments = _fit_line_segments(*_find_planar_points(_unproject_row(view, row)))
    if not 0 <= horizon_row < camera.height:
        # This row also cuts floors and ceilings in straight lines. Only on a wall does a second row give the same line.
        row_step = round(VERTICAL_BASELINE_RAD * camera.fy) * (1 if row < camera.cy else -1)
        other_points = _unproject_row(view, row + row_step)
        segments = segments[[_is_vertical(segment, other_points) for segment in segments]]
    # The row's rays span a plane through the camera, in which z is linear in x and y.
    plane_normal = pose[:3, :3] @ (0.0, 1.0, (camera.cy - row) / camera.fy)
    gradient = -plane_normal[:2] / math.copysign(max(abs(plane_normal[2]), 1e-6), plane_normal[2])
    slopes = segments[:, 3] * gradient[0] - segments[:, 2] * gradient[1]
    return np.column_stack([segments[:, :2], segments[:, :2] @ gradient, segments[:, 2:], slopes])


def _unproject_row(view: View, row: int) -> Array:
    """Return the (n, 2) world x and y of an image row, relative to the camera; NaN where depth is out of range."""
    depth, camera = view.frame.depth.pixels, view.frame.depth.camera
    step = max(1, camera.width // 160)
    columns, rows = np.arange(0, camera.width, step), depth[row - 1 : row + 2, ::step]
    is_valid = ((rows > RANGE_M[0]) & (rows < RANGE_M[1])).all(axis=0)
    if view.frame.confidence is not None:
        is_valid &= view.frame.confidence[row, ::step] >= WEAK_RETURN
    rays = compute_world_rays(view, camera, columns, np.array(row))
    return rays[:, :2] * (np.where(is_valid, rows, np.nan).sum(axis=0) / 3)[:, None]


def _is_vertical(segment: Array, other_points: Array) -> bool:
    """Return whether most of another row's nearby (n, 2) points (m) lie on a row of `_fit_line_segments`."""
    offsets = other_points - segment[:2]
    is_beside = abs(offsets @ (segment[3], -segment[2])) < segment[4]
    on_line_count = np.count_nonzero(is_beside & (abs(offsets @ segment[2:4]) < VERTICAL_TOLERANCE_M))
    return bool(on_line_count > max(SPAN_PX, np.count_nonzero(is_beside) / 2))


@njit(cache=True)
def _find_planar_points(points: Array) -> tuple[Array, Array]:
    """Return those of a row's (n, 2) points that are on flat surfaces, smoothed, and their unit normals."""
    smoothed_points, normals, count = np.empty_like(points), np.empty_like(points), 0
    for index in range(SPAN_PX, len(points) - SPAN_PX):
        left, middle, right = points[index - SPAN_PX], points[index], points[index + SPAN_PX]
        length = math.hypot(right[0] - left[0], right[1] - left[1])
        if 0.05 < length < 0.6:
            nx, ny = (right[1] - left[1]) / length, (left[0] - right[0]) / length
            if abs((middle[0] - left[0]) * nx + (middle[1] - left[1]) * ny) < 0.02:
                for axis in range(2):
                    smoothed_points[count, axis] = (left[axis] + middle[axis] + right[axis]) / 3
                normals[count, 0], normals[count, 1] = nx, ny
                count += 1
    return smoothed_points[:count], normals[:count]


@njit(cache=True)
def _fit_line_segments(points: Array, normals: Array) -> Array:
    """Fit a line to each run of adjacent (n, 2) `points` (m) with similar `normals`.

    Returns (k, 5) rows: the midpoint's x and y, the unit normal's x and y, and half the length.
    """
    segments, count, start_index = np.empty((len(points), 5)), 0, 0
    normal_sum = np.zeros(2)  # over the current run
    for index in range(len(points) + 1):
        if start_index < index < len(points):
            step, mean_normal = points[index] - points[index - 1], normal_sum / math.hypot(normal_sum[0], normal_sum[1])
            if (
                (normals[index] * mean_normal).sum() > 0.95
                and abs((step * mean_normal).sum()) < 0.04
                and (step**2).sum() < 0.3**2
            ):
                normal_sum += normals[index]
                continue
        if index - start_index > SPAN_PX:
            x, y = points[start_index:index, 0], points[start_index:index, 1]
            dx, dy = x - x.mean(), y - y.mean()
            angle = math.atan2(2 * (dx * dy).sum(), (dx**2 - dy**2).sum()) / 2
            cos, sin = math.cos(angle), math.sin(angle)
            tangent_offsets, normal_sign = (
                dx * cos + dy * sin,
                math.copysign(1.0, normal_sum[1] * cos - normal_sum[0] * sin),
            )
            mid_offset, half_length = (
                (tangent_offsets.max() + tangent_offsets.min()) / 2,
                (tangent_offsets.max() - tangent_offsets.min()) / 2,
            )
            if 2 * half_length >= MIN_SEGMENT_LENGTH_M and (dy * cos - dx * sin).std() < 0.015:
                segments[count] = (
                    x.mean() + mid_offset * cos,
                    y.mean() + mid_offset * sin,
                    -normal_sign * sin,
                    normal_sign * cos,
                    half_length,
                )
                count += 1
        if index < len(points):
            start_index, normal_sum = index, normals[index].copy()
    return segments[:count]
