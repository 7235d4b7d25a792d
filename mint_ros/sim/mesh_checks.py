"""Checks that a mesh leaves free space for the landing pad and for a person. It may have holes and flipped normals."""

import itertools

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, Point, compute_polygon_signed_distance
from mint_ros.sim.solid_geometry import SolidGeometry, cast_ray

PAD_FLOOR_TOLERANCE_M = 0.05  # a mesh's own floor may be this far above z = 0
MIN_BODY_WIDTH_M = 0.3
MAX_CAVITY_RADIUS_M = 1.5
# To a cube's faces, edges and corners. Reversing the rows negates them.
_DIRECTIONS = np.array([step for step in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(step)])
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)


def intersects_landing_pad(triangles: Array, home: tuple[float, float]) -> bool:
    """Return whether any of the (n, 3, 3) triangles enters the free cylinder over `home`."""
    radius = airframe.PAD_RADIUS_M
    low, high = (*np.subtract(home, radius), PAD_FLOOR_TOLERANCE_M), (*np.add(home, radius), airframe.PAD_HEIGHT_M)
    for triangle in triangles[((triangles.max(axis=1) > low) & (triangles.min(axis=1) < high)).all(axis=1)]:
        polygon = _clip_polygon(list(triangle), low[2], sign=1)
        polygon = _clip_polygon(polygon, high[2], sign=-1)
        if compute_polygon_signed_distance([(x, y) for x, y, _ in polygon], np.array(home)) > -radius:
            return True
    return False


def encloses_point(geometry: SolidGeometry, point: Point) -> bool:
    """Return whether `point` is in a gap narrower than a body, as in a wall, or in a small closed cavity."""
    distances = np.array([cast_ray(geometry, np.array(point), direction) for direction in _DIRECTIONS])
    is_downward = _DIRECTIONS[:, 2] < 0
    distances[is_downward] = np.minimum(distances[is_downward], point[2] / -_DIRECTIONS[is_downward, 2])
    return bool((distances + distances[::-1]).min() < MIN_BODY_WIDTH_M or distances.max() < MAX_CAVITY_RADIUS_M)


def _clip_polygon(polygon: list[Array], z: float, sign: int) -> list[Array]:
    """Return the part of a convex polygon above height `z` (`sign` 1) or below it (`sign` -1)."""
    clipped = []
    for start, end in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        if sign * (start[2] - z) >= 0:
            clipped.append(start)
        if (start[2] - z) * (end[2] - z) < 0:
            clipped.append(start + (end - start) * (z - start[2]) / (end[2] - start[2]))
    return clipped
