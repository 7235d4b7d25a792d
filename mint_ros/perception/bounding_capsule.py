"""The position and extent of a detected body."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mint_ros.core.geometry import Array

MAX_BODY_LENGTH_M = 2.2  # of a person lying stretched out
MIN_UPRIGHT_HEIGHT_M = 0.65  # anything taller is sitting or standing
MAX_VERTICAL_GAP_M = 0.4  # between two detections of one body


@dataclass(frozen=True)
class BoundingCapsule:
    """A body's bounding volume: a capsule-shaped footprint and a height."""

    centre: Array  # (3,) m
    half_axis: Array  # (2,) m, from the centre to one end of the footprint
    width: float  # m, across that axis
    height: float  # m

    @classmethod
    def from_points(cls, points: Array, base_z: float) -> "BoundingCapsule":
        """Fit a capsule to (n, 3) surface points (m, map frame). It extends down to `base_z`, the z of its support."""
        mean_xy = points[:, :2].mean(axis=0)
        offsets_xy = points[:, :2] - mean_xy
        (xx, xy), (_, yy) = offsets_xy.T @ offsets_xy
        angle = math.atan2(2 * xy, xx - yy) / 2
        axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        sorted_coordinates = np.sort(np.column_stack([offsets_xy @ axes.T, points[:, 2]]), axis=0)
        outlier_count = len(points) // 100
        low, high = sorted_coordinates[outlier_count], sorted_coordinates[-1 - outlier_count]
        height = max(float(high[2]) - base_z, 0.0)
        # The lateral centre uses only the upper half of the points: the near flank and an extended arm are lower.
        upper_mean_xy = offsets_xy[points[:, 2] >= sorted_coordinates[len(points) // 2, 2]].mean(axis=0)
        offset = np.array([(low[0] + high[0]) / 2, upper_mean_xy @ axes[1]])
        centre = np.append(mean_xy + offset @ axes, base_z + height / 2)
        if height > max(MIN_UPRIGHT_HEIGHT_M, 0.6 * (high[0] - low[0])):
            # Centre a sitting person on the torso, not on the midpoint of the footprint.
            torso_xy = points[points[:, 2] >= base_z + 0.7 * height, :2]
            centre[:2] = (torso_xy.min(axis=0) + torso_xy.max(axis=0)) / 2
        return cls(centre, axes[0] * (high[0] - low[0]) / 2, float(high[1] - low[1]), height)

    @property
    def length(self) -> float:
        """The length of the footprint, in m."""
        return 2 * math.hypot(*self.half_axis)

    @property
    def base_z(self) -> float:
        """The z of the surface that supports the body, in m."""
        return float(self.centre[2]) - self.height / 2

    @property
    def top_z(self) -> float:
        """The z of the body's highest point, in m."""
        return float(self.centre[2]) + self.height / 2

    @property
    def size(self) -> Array:
        """The (3,) extent along x, y and z, in m."""
        lateral_extent = np.abs(self.half_axis[::-1]) * 2 / max(self.length, 1e-6) * self.width
        return np.append(np.hypot(2 * self.half_axis, lateral_extent), self.height)

    def sample_axis(self, count: int) -> Array:
        """Return (count, 2) evenly spaced points (m, map frame) on the footprint's axis, from end to end."""
        return self.centre[:2] + np.linspace(-1, 1, count)[:, None] * self.half_axis

    def compute_vertical_gap(self, other: "BoundingCapsule") -> float:
        """Return the distance between the two bodies' z ranges in m; negative if they overlap."""
        return max(self.base_z - other.top_z, other.base_z - self.top_z)

    def replace_base(self, base_z: float) -> "BoundingCapsule":
        """Return this body with the same top and a new `base_z`; unchanged if `base_z` is not below the top."""
        if base_z >= self.top_z:
            return self
        return replace(self, centre=np.append(self.centre[:2], (base_z + self.top_z) / 2), height=self.top_z - base_z)

    def shift_to_contain(self, part: "BoundingCapsule") -> "BoundingCapsule":
        """Return this capsule, translated by the minimum distance that makes it contain the observed `part`."""
        reference = part if part.length > 0.6 * self.length else self
        direction = reference.half_axis * 2 / max(reference.length, 1e-6)
        length, height = max(self.length, part.length), max(self.height, part.height)
        max_shift = (length - part.length) / 2
        shift = min(max(float((self.centre - part.centre)[:2] @ direction), -max_shift), max_shift)
        centre = np.append(part.centre[:2] + shift * direction, part.base_z + height / 2)
        return BoundingCapsule(centre, direction * length / 2, max(self.width, part.width), height)

    def interpolate_towards(self, other: "BoundingCapsule", fraction: float) -> "BoundingCapsule":
        """Interpolate position and size linearly, from this capsule (`fraction` 0) to `other` (`fraction` 1)."""
        half_axis = other.half_axis if other.half_axis @ self.half_axis >= 0 else -other.half_axis
        return BoundingCapsule(
            self.centre + fraction * (other.centre - self.centre),
            self.half_axis + fraction * (half_axis - self.half_axis),
            self.width + fraction * (other.width - self.width),
            self.height + fraction * (other.height - self.height),
        )


def compute_distance_to_segment(point: Array, start: Array, end: Array) -> float:
    """Return the horizontal distance in m from `point` to a segment. Each argument is (2,) or (3,), in m."""
    segment, offset = end[:2] - start[:2], point[:2] - start[:2]
    fraction = min(max(float(offset @ segment) / max(float(segment @ segment), 1e-9), 0.0), 1.0)
    return math.hypot(*(offset - fraction * segment))
