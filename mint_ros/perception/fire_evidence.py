"""The observation behind a fire, and the test of whether later views contradict it."""

import math
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.projection import compute_depth_noise, resample_depth
from mint_ros.perception.view import View

# Flames flicker and detectors miss them, so one view is not enough.
MIN_CONTRADICTION_COUNT, MIN_CONTRADICTION_DURATION_S = 3, 1.5
MAX_VIEW_ANGLE_RAD = math.radians(45)  # from the direction of the observation: another side may show no flames
RANGE_FACTOR, CLOSE_RANGE_M = 1.25, 4.0  # a view must be within this factor of the observation's range, or this close
MIN_VISIBLE_FRACTION = 0.7  # of the observed points
OCCLUSION_TOLERANCE_M = 0.3
SEARCH_RADIUS_M = 1.0  # round the observed points, within which a flame supports the fire. It allows for drift


@dataclass
class FireEvidence:
    """Where flames were observed, and how many consecutive views have shown none there."""

    points: Array  # (n, 3) m, map frame
    camera_position: Array  # (3,) m, map frame
    _contradiction_count: int = 0
    _first_contradiction_s: float = 0.0
    _last_contradiction_s: float = 0.0

    @property
    def is_contradicted(self) -> bool:
        """Whether enough views have contradicted the fire to remove it."""
        duration_s = self._last_contradiction_s - self._first_contradiction_s
        return self._contradiction_count >= MIN_CONTRADICTION_COUNT and duration_s >= MIN_CONTRADICTION_DURATION_S

    def copy_contradictions(self, other: "FireEvidence") -> None:
        """Continue the count of `other`, an earlier observation of the same fire."""
        self._contradiction_count = other._contradiction_count
        self._first_contradiction_s = other._first_contradiction_s
        self._last_contradiction_s = other._last_contradiction_s

    def update(self, view: View, camera: Pinhole, possible_flame_mask: Array) -> None:
        """Compare the observation with `view`. The (h, w) mask, at the pixels of `camera`, marks what may be flames."""
        points = (self.points - view.pose[:3, 3]) @ view.pose[:3, :3]
        points = points[points[:, 2] > 0.1]
        columns = np.rint(points[:, 0] / points[:, 2] * camera.fx + camera.cx).astype(int)
        rows = np.rint(points[:, 1] / points[:, 2] * camera.fy + camera.cy).astype(int)
        is_inside = (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
        if not is_inside.any():
            return
        columns, rows, z = columns[is_inside], rows[is_inside], points[is_inside, 2]
        margin_px = math.ceil(SEARCH_RADIUS_M / z.min() * camera.fx)
        window = tuple(slice(max(index.min() - margin_px, 0), index.max() + margin_px + 1) for index in (rows, columns))
        if possible_flame_mask[window].any():
            self._contradiction_count = 0
        elif self._is_comparable_viewpoint(view.pose[:3, 3]):
            # Smoke occludes like a surface, and a pixel without depth compares false.
            depth = resample_depth(view.frame, camera)[0][rows, columns]
            visible_count = np.count_nonzero(depth > z - OCCLUSION_TOLERANCE_M - 2 * compute_depth_noise(z))
            if visible_count >= MIN_VISIBLE_FRACTION * len(self.points):
                self._add_contradiction(view.frame.t)

    def _add_contradiction(self, t: float) -> None:
        if not self._contradiction_count:
            self._first_contradiction_s = t
        self._contradiction_count += 1
        self._last_contradiction_s = t

    def _is_comparable_viewpoint(self, camera_position: Array) -> bool:
        """Return whether the flames would be as detectable from the (3,) `camera_position` as when observed."""
        centre = self.points.mean(axis=0)
        offset, original_offset = camera_position - centre, self.camera_position - centre
        range_m, original_range_m = math.hypot(*offset), math.hypot(*original_offset)
        is_same_side = offset @ original_offset >= math.cos(MAX_VIEW_ANGLE_RAD) * range_m * original_range_m
        return bool(is_same_side) and range_m <= max(RANGE_FACTOR * original_range_m, CLOSE_RANGE_M)
