"""Distances to capsules. A capsule is (7,) in m: both ends of its axis, then its radius."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit


@njit(cache=True, inline="always")
def get_nearest_on_segment(capsule: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Return the point on the capsule's axis that is nearest to x, y, z."""
    dx, dy, dz = capsule[3] - capsule[0], capsule[4] - capsule[1], capsule[5] - capsule[2]
    dot_product = (x - capsule[0]) * dx + (y - capsule[1]) * dy + (z - capsule[2]) * dz
    fraction = min(max(dot_product / max(dx * dx + dy * dy + dz * dz, 1e-9), 0.0), 1.0)
    return capsule[0] + fraction * dx, capsule[1] + fraction * dy, capsule[2] + fraction * dz


@njit(cache=True, inline="always")
def compute_capsule_gap(capsule: Array, x: float, y: float, z: float) -> float:
    """Return the distance from x, y, z to the capsule's surface; negative inside."""
    near_x, near_y, near_z = get_nearest_on_segment(capsule, x, y, z)
    return math.sqrt((x - near_x) ** 2 + (y - near_y) ** 2 + (z - near_z) ** 2) - capsule[6]


def compute_min_gaps(capsules: Array, points: Array) -> Array:
    """Return the (m,) distance from each of the (m, 3) points to the nearest of the (n, 7) capsules; inf with none."""
    return _compute_min_gaps(np.array(capsules, float).reshape(-1, 7), np.array(points, float).reshape(-1, 3))


@njit(cache=True)
def _compute_min_gaps(capsules: Array, points: Array) -> Array:
    gaps = np.full(len(points), np.inf)
    for capsule in capsules:
        for index in range(len(points)):
            gap = compute_capsule_gap(capsule, points[index, 0], points[index, 1], points[index, 2])
            gaps[index] = min(gaps[index], gap)
    return gaps
