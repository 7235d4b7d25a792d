"""Locate a body that has no depth, as in smoke, from its bearings in several views."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.perception.bounding_capsule import BoundingCapsule

LATERAL_SIGMA_M = 0.25  # of a body's centre, across the ray
RANGE_SIGMA_RATIO = 0.6  # of the range. It assumes a body on the floor, so it is too long for one on furniture.
MIN_RANGE_RATIO, MAX_RANGE_RATIO = 0.25, 1.25  # of the true range to the assumed one
MIN_BASELINE_M = 0.05  # between views. From one position, a change of bearing is the body's own motion
DECAY = 0.95  # of earlier views, at each new one


class Triangulator:
    """An information filter over a body's centre, whose measurements are precise across the ray only."""

    def __init__(self) -> None:
        self._information = np.zeros((3, 3))  # 1/m^2
        self._weighted_centre = np.zeros(3)  # 1/m
        self._camera_position = np.full(3, np.inf)  # of the last view added
        self._range_ratio = 1.0

    def correct_range(self, body: BoundingCapsule, camera_position: Array, weight: float) -> BoundingCapsule:
        """Add a view from the (3,) `camera_position` (m), and return `body` scaled along its ray to the estimate."""
        ray = body.centre - camera_position
        if math.dist(camera_position, self._camera_position) >= MIN_BASELINE_M:
            self._add_view(camera_position, ray, weight)
        ratio = self._range_ratio
        return BoundingCapsule(
            camera_position + ratio * ray, ratio * body.half_axis, ratio * body.width, ratio * body.height
        )

    def _add_view(self, camera_position: Array, ray: Array, weight: float) -> None:
        range_m = float(np.linalg.norm(ray))
        along = np.outer(ray, ray) / range_m**2
        information = weight * ((np.eye(3) - along) / LATERAL_SIGMA_M**2 + along / (RANGE_SIGMA_RATIO * range_m) ** 2)
        self._information = DECAY * self._information + information
        self._weighted_centre = DECAY * self._weighted_centre + information @ (camera_position + ray)
        centre = np.linalg.solve(self._information, self._weighted_centre)
        ratio = float((centre - camera_position) @ ray) / range_m**2
        self._camera_position, self._range_ratio = camera_position, min(max(ratio, MIN_RANGE_RATIO), MAX_RANGE_RATIO)
