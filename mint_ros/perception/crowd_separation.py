"""Split a segment that holds several people who touch or overlap.

Limbs join people, but each has one trunk: the highest part of a body that lies, and the head and shoulders of one
that sits or stands.
"""

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.perception.bounding_capsule import MAX_BODY_LENGTH_M, MIN_UPRIGHT_HEIGHT_M, BoundingCapsule

TRUNK_HEIGHT_RATIO = 0.7  # of the segment's height, above which a point is on a trunk
CELL_M = 0.08  # points in adjacent cells are connected
MIN_TRUNK_AREA_M2 = 0.02  # a head shows more
MAX_TRUNK_WIDTH_M = 0.6
MIN_TRUNK_SEPARATION_M = 0.5  # between the centres of two upright trunks
MIN_LYING_TRUNK_LENGTH_M = 0.5  # a shorter part may be a hand or a knee
MIN_GROUP_SIZE_M = 0.8  # the smallest footprint of two people


def find_bodies(points: Array, pixel_areas_m2: Array, extent: BoundingCapsule) -> Array:
    """Return the (n,) index of the body that each of the (n, 3) points (m) belongs to; all 0 for one body.

    `pixel_areas_m2` is (n,), and `extent` bounds all the points.
    """
    is_upright = extent.height > MIN_UPRIGHT_HEIGHT_M
    labels = np.zeros(len(points), int)
    if (extent.length if is_upright else extent.width) < MIN_GROUP_SIZE_M and extent.length < MAX_BODY_LENGTH_M:
        return labels
    is_high = points[:, 2] > extent.base_z + TRUNK_HEIGHT_RATIO * extent.height
    parts = _find_parts(points[is_high], pixel_areas_m2[is_high])
    trunks: list[Array] = []
    for part in parts:
        index = next((i for i, trunk in enumerate(trunks) if _is_same_trunk(trunk, part, is_upright)), None)
        if index is None:
            trunks.append(part)
        else:
            trunks[index] = np.concatenate([trunks[index], part])
    bodies = [BoundingCapsule.from_points(trunk, extent.base_z) for trunk in trunks]
    bodies = [body for body in bodies if is_upright or body.length > MIN_LYING_TRUNK_LENGTH_M]
    if len(bodies) < 2:
        return labels
    axes = np.array([body.sample_axis(5) for body in bodies])
    return np.linalg.norm(points[:, None, None, :2] - axes, axis=3).min(axis=2).argmin(axis=1)


def _find_parts(points: Array, areas_m2: Array) -> list[Array]:
    """Return the (m, 3) points of each horizontally connected part of at least MIN_TRUNK_AREA_M2, largest first."""
    if not len(points):
        return []
    i, j = ((points[:, :2] - points[:, :2].min(axis=0)) / CELL_M).astype(int).T
    is_occupied = np.zeros((i.max() + 1, j.max() + 1), np.uint8)
    is_occupied[i, j] = 1
    labels = cv2.connectedComponents(is_occupied)[1][i, j]
    totals_m2 = np.bincount(labels, areas_m2)
    return [points[labels == label] for label in np.argsort(-totals_m2) if totals_m2[label] >= MIN_TRUNK_AREA_M2]


def _is_same_trunk(a: Array, b: Array, is_upright: bool) -> bool:
    """Return whether two parts, each (m, 3) points in m, fit one body."""
    if is_upright:
        return bool(np.linalg.norm(a[:, :2].mean(axis=0) - b[:, :2].mean(axis=0)) < MIN_TRUNK_SEPARATION_M)
    union = BoundingCapsule.from_points(np.concatenate([a, b]), 0.0)
    return union.width < MAX_TRUNK_WIDTH_M and union.length < MAX_BODY_LENGTH_M
