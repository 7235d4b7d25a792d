"""Open-air regions, where the ceiling and the outer walls are invisible. The drone still collides with them."""

import numpy as np

from mint_ros.core.geometry import Array, is_inside_boxes
from mint_ros.sim.ray_casting import Rays
from mint_ros.sim.scenario import Scenario

SKY_DEPTH_M = 100.0
SKY_CELSIUS = 10.0
SKY_RGB = (178, 200, 226)
BOUNDARY_TOLERANCE_M = 0.02


def compute_sky_mask(scenario: Scenario, rays: Rays, depth: Array) -> Array:
    """Return the (h, w) mask of rays whose hit at `depth` (m) is on the ceiling or an outer wall in an
    open-air region.
    """
    hit_points = np.moveaxis(rays.directions * depth, 0, -1) + rays.origin
    is_on_boundary = (hit_points > np.subtract(scenario.size, BOUNDARY_TOLERANCE_M)).any(axis=-1) | (
        hit_points[..., :2] < BOUNDARY_TOLERANCE_M
    ).any(axis=-1)
    clipped_points = hit_points.clip(BOUNDARY_TOLERANCE_M, np.subtract(scenario.size, BOUNDARY_TOLERANCE_M))
    return is_on_boundary & is_inside_boxes(tuple(region.box for region in scenario.open_air), clipped_points)
