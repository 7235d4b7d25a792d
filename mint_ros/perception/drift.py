"""Correct odometry drift by matching each frame's wall segments against the mapped walls."""

import math
import statistics
from dataclasses import replace

import numpy as np

from mint_ros.core.geometry import Array, Point
from mint_ros.core.jit import njit
from mint_ros.messages import WEAK_RETURN
from mint_ros.perception.drift_filter import FIRST_ANCHOR, JITTER, JITTER_M, SHIFT, DriftKalmanFilter
from mint_ros.perception.support import get_floor_z
from mint_ros.perception.view import View
from mint_ros.perception.wall_extraction import extract_walls
from mint_ros.perception.wall_map import WallMap

POINT_SPACING_M = 0.25  # of the stored points along a wall
HEIGHT_TOLERANCE_M = 0.3
MAX_HEIGHT_DIFFERENCE_M = 1.5  # of matched points; it separates storeys that are not in `storey_heights` yet
MIN_NORMAL_COSINE = math.cos(math.radians(6))
MATCH_TOLERANCE_M, GATE_SIGMAS, MAX_RESIDUAL_M = 0.04, 3.0, 2.0  # a larger residual indicates a different wall
MAX_SHORT_MATCH_STD_M = 0.05  # above this, a short match may be to the edge of another object
MIN_LONG_MATCH_POINTS = 3  # a match with this many points is accepted at any uncertainty
WALL_NOISE_M = 0.015
ENDPOINT_ERROR_M = 0.05  # of a segment, caused by the error in its direction
MAX_ANCHORS = 48
MAX_STEP_M = 0.15  # per frame, so that the local map can follow
MAX_LAG_M = 0.25  # a smaller correction moves the shift by half the jitter plus MAX_STEP_PER_M in each frame
MAX_STEP_PER_M = 0.01  # of the distance flown
SMOKE_RANGE_M, SMOKE_PIXEL_FRACTION = 2.5, 0.6  # this fraction of weak returns within this range indicates smoke


class DriftEstimator:
    """Estimates a horizontal shift only. Errors in heading and height are left to the odometry."""

    def __init__(self, shift: Point = (0.0, 0.0, 0.0), jitter_m: float = JITTER_M) -> None:
        """`jitter_m` is the standard deviation of the white noise in each pose, per axis."""
        self.shift = shift  # added to odometry, it gives the position on the map
        self._jitter_m = jitter_m
        self._is_catching_up = False  # with a correction that exceeded MAX_LAG_M
        self._filter = DriftKalmanFilter(np.array(shift[:2]), jitter_m)
        self._wall_map = WallMap()
        self._camera_position: Array | None = None

    def correct_pose(self, view: View) -> View:
        """Update the drift estimate from `view` (odometry frame), and return the view with its pose in
        the map frame.
        """
        camera_position, walls = view.pose[:3, 3], extract_walls(view)
        distance_m, self._camera_position = (
            0.0 if self._camera_position is None else math.dist(camera_position, self._camera_position),
            camera_position,
        )
        self._filter.predict_state(distance_m, _estimate_smoke_probability(view))
        if len(walls):
            points, anchors = self._wall_map.get_nearby_points(camera_position[:2] + self.shift[:2])
            new_points = np.concatenate([self._match_wall(view, wall, points, anchors) for wall in walls])
            if len(new_points) > 1:
                self._add_points(new_points)
        self._update_shift(distance_m)
        pose = view.pose.copy()
        pose[:2, 3] += self._filter.state[JITTER] + self.shift[:2]
        return replace(view, pose=pose)

    def _update_shift(self, distance_m: float) -> None:
        """Move `shift` towards the filter's estimate at a limited rate, so that mapped surfaces do not jump."""
        error = self._filter.state[SHIFT] - self.shift[:2]
        error_m = math.hypot(*error)
        step_m = self._jitter_m / 2 + MAX_STEP_PER_M * distance_m
        self._is_catching_up = error_m > (step_m if self._is_catching_up else MAX_LAG_M)
        step_m = MAX_STEP_M if self._is_catching_up else min(step_m, MAX_STEP_M)
        shift_x, shift_y = (self.shift[:2] + error * min(step_m / max(error_m, 1e-9), 1.0)).tolist()
        self.shift = (shift_x, shift_y, 0.0)

    def _match_wall(self, view: View, wall: Array, points: Array, anchors: Array) -> Array:
        """Update the filter from one row of `extract_walls` and the stored `points`.

        Return the (n, 5) points to add.
        """
        midpoint, normal, half_length = view.pose[:3, 3] + wall[:3], wall[3:5], wall[5]
        tangent = np.array([normal[1], -normal[0], wall[6]])
        floor_z = get_floor_z(view, midpoint[2])
        next_floor_z = min((z for z in view.storey_heights if z > midpoint[2]), default=math.inf)
        indices, residuals, tangent_offsets, vertical_offsets = _find_wall_points(
            points, anchors, self._filter.state, midpoint, tangent, half_length, floor_z, next_floor_z
        )
        anchors, is_same_height = anchors[indices], abs(vertical_offsets) < HEIGHT_TOLERANCE_M
        for anchor in sorted(set(anchors.tolist()), reverse=True):  # the newest have the lowest uncertainty
            std_dev_m = self._filter.compute_std_dev_m(anchor, normal)
            is_gated = (
                (anchors == anchor)
                & (abs(residuals) < MATCH_TOLERANCE_M + GATE_SIGMAS * std_dev_m)
                & (is_same_height | (std_dev_m <= MAX_SHORT_MATCH_STD_M))
            )
            if not is_gated.any():
                continue
            is_inlier = abs(residuals - min(residuals[is_gated].tolist(), key=abs)) < MATCH_TOLERANCE_M
            if (
                std_dev_m <= MAX_SHORT_MATCH_STD_M
                or np.count_nonzero(is_inlier & is_same_height) >= MIN_LONG_MATCH_POINTS
            ):
                # Add noise, or an error in the wall's direction would appear to constrain the position along it.
                noise_m = math.hypot(
                    WALL_NOISE_M, ENDPOINT_ERROR_M / half_length * self._filter.compute_std_dev_m(anchor, tangent[:2])
                )
                previous_state = self._filter.state
                self._filter.update(anchor, normal, statistics.fmean(residuals[is_gated & is_inlier].tolist()), noise_m)
                changes = (self._filter.state - previous_state) @ normal
                residuals += changes[anchors] - changes[SHIFT] - changes[JITTER]
        return _sample_missing_points(
            midpoint, tangent, half_length, tangent_offsets[abs(residuals) < 2 * MATCH_TOLERANCE_M]
        )

    def _add_points(self, points: Array) -> None:
        anchor = self._filter.add_anchor()
        self._wall_map.add_points(points, anchor, self._filter.state[SHIFT])
        if anchor >= FIRST_ANCHOR + MAX_ANCHORS:
            (kept_anchor, dropped_anchor), state = self._filter.find_closest_anchors(), self._filter.state
            self._wall_map.merge_anchors(kept_anchor, dropped_anchor, state[dropped_anchor] - state[kept_anchor])
            self._filter.remove_anchor(dropped_anchor)


@njit("Tuple((i8[::1], f8[::1], f8[::1], f8[::1]))(f8[:, :], i8[:], f8[:, :], f8[:], f8[:], f8, f8, f8)", cache=True)
def _find_wall_points(
    points: Array,
    anchors: Array,
    state: Array,
    midpoint: Array,
    tangent: Array,
    half_length: float,
    min_z: float,
    max_z: float,
) -> tuple[Array, Array, Array, Array]:
    """Find the stored points that may lie on an extracted segment, with the errors in `state` removed.

    The segment is `midpoint` +- `half_length` * `tangent`, in the odometry frame; `tangent` has unit horizontal length.
    Returns the points' indices and their offsets from it in m: along its normal, along itself, and upward.
    """
    indices, offsets, count = np.empty(len(points), np.int64), np.empty((3, len(points))), 0
    nx, ny = -tangent[1], tangent[0]
    for index in range(len(points)):
        if points[index, 3] * nx + points[index, 4] * ny <= MIN_NORMAL_COSINE or not min_z <= points[index, 2] < max_z:
            continue
        x = points[index, 0] + state[anchors[index], 0] - (midpoint[0] + state[SHIFT, 0] + state[JITTER, 0])
        y = points[index, 1] + state[anchors[index], 1] - (midpoint[1] + state[SHIFT, 1] + state[JITTER, 1])
        residual, tangent_offset = x * nx + y * ny, x * tangent[0] + y * tangent[1]
        vertical_offset = points[index, 2] - (midpoint[2] + tangent_offset * tangent[2])
        if (
            abs(tangent_offset) < half_length + POINT_SPACING_M / 2
            and abs(residual) < MAX_RESIDUAL_M
            and abs(vertical_offset) < MAX_HEIGHT_DIFFERENCE_M
        ):
            indices[count], offsets[0, count], offsets[1, count], offsets[2, count] = (
                index,
                residual,
                tangent_offset,
                vertical_offset,
            )
            count += 1
    return indices[:count], offsets[0, :count], offsets[1, :count], offsets[2, :count]


@njit("f8[:, ::1](f8[:], f8[:], f8, f8[:])", cache=True)
def _sample_missing_points(midpoint: Array, tangent: Array, half_length: float, stored_offsets: Array) -> Array:
    """Return (n, 5) points and normals on a segment, every POINT_SPACING_M, except near `stored_offsets` (m) on it."""
    sample_offsets = np.linspace(-half_length, half_length, 1 + round(2 * half_length / POINT_SPACING_M))
    points, count = np.empty((len(sample_offsets), 5)), 0
    for sample_offset in sample_offsets:
        if (np.abs(stored_offsets - sample_offset) > 0.8 * POINT_SPACING_M).all():
            for axis in range(3):
                points[count, axis] = midpoint[axis] + sample_offset * tangent[axis]
            points[count, 3], points[count, 4] = -tangent[1], tangent[0]
            count += 1
    return points[:count]


def _estimate_smoke_probability(view: View) -> float:
    """Return the probability that the camera is in smoke, from the fraction of weak returns at short range."""
    if view.frame.confidence is None:
        return 0.0
    is_weak_return = (view.frame.confidence[::4, ::4] < WEAK_RETURN) & (
        view.frame.depth.pixels[::4, ::4] < SMOKE_RANGE_M
    )
    return min(np.count_nonzero(is_weak_return) / is_weak_return.size / SMOKE_PIXEL_FRACTION, 1.0)
