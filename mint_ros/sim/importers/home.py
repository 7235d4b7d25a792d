"""Selects the home position of an imported building."""

import math

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.sim.buildings.clearance import ClearanceGrid
from mint_ros.sim.buildings.reachability import TAKEOFF_HEIGHT_M, label_components
from mint_ros.sim.buildings.supports import Supports
from mint_ros.sim.buildings.surfaces import UP, Surfaces

SAMPLE_SPACING_M = 0.1
MAX_GROUND_HEIGHT_M = 0.005
PREFERRED_CLEARANCE_M = 0.95  # at TAKEOFF_HEIGHT_M, where the floor itself is at 1 m
MAX_CANDIDATE_COUNT = 2000  # per connected component


def _sample_takeoff_cylinder() -> Array:
    """Return (n, 3) points such that every point of the cylinder above 0.02 m is within SAMPLE_SPACING_M of one."""
    radius = airframe.PAD_RADIUS_M
    offsets = np.arange(-radius, radius + 1e-6, SAMPLE_SPACING_M)
    heights = np.arange(SAMPLE_SPACING_M + 0.02, airframe.PAD_HEIGHT_M, SAMPLE_SPACING_M)
    points = np.stack(np.meshgrid(offsets, offsets, heights), axis=-1).reshape(-1, 3)
    return points[np.linalg.norm(points[:, :2], axis=1) <= radius + SAMPLE_SPACING_M / 4]


TAKEOFF_CYLINDER = _sample_takeoff_cylinder()


def is_takeoff_clear(surfaces: Surfaces, size: Array, position: Array) -> bool:
    """Return whether the cylinder above (2,) `position` (m, scenario frame) is inside `size` and free of surfaces."""
    if min(*position, *(size[:2] - position)) < airframe.PAD_RADIUS_M + SAMPLE_SPACING_M:
        return False
    points = TAKEOFF_CYLINDER + np.append(position, 0)
    lowest_points = points[points[:, 2] == points[0, 2]]
    if (lowest_points[:, 2] - surfaces.cast_rays(lowest_points, -UP)).max() > MAX_GROUND_HEIGHT_M:
        return False
    return bool(surfaces.compute_distances(points).min() >= SAMPLE_SPACING_M)


def select_home_position(grid: ClearanceGrid, size: Array, supports: Supports) -> Array | None:
    """Return the (2,) position from which the drone reaches the most indoor floor, or None if there is none.

    Among those it prefers one indoors, then one with ample clearance, then one near the edge of the scenario.
    """
    points = supports.points + UP * TAKEOFF_HEIGHT_M
    labels = label_components(grid.is_free)[grid.find_cells(points)]
    indoor_counts = np.bincount(labels[supports.is_indoors & (labels > 0)])
    clearances = grid.surfaces.compute_distances(points)
    is_candidate = (supports.points[:, 2] <= MAX_GROUND_HEIGHT_M) & (clearances >= airframe.PAD_RADIUS_M)
    edge_distances = np.minimum(points, size - points)[:, :2].min(axis=1)
    clearances = np.minimum(clearances, edge_distances).clip(max=PREFERRED_CLEARANCE_M)
    order = np.lexsort((edge_distances, -clearances, ~supports.is_indoors))
    for label in np.argsort(-indoor_counts, kind="stable")[: np.count_nonzero(indoor_counts)]:
        candidates = points[order[(is_candidate & (labels == label))[order]], :2].round(2)
        for position in candidates[:: len(candidates) // MAX_CANDIDATE_COUNT + 1]:
            if is_takeoff_clear(grid.surfaces, size, position):
                return position
    return None


def select_home_yaw_deg(surfaces: Surfaces, position: Array) -> float:
    """Return the compass direction with the longest view that ends on a surface."""
    yaws_deg = np.arange(0.0, 360.0, 45.0)
    directions = [(math.cos(yaw), math.sin(yaw), 0) for yaw in np.radians(yaws_deg)]
    ranges = surfaces.cast_rays([*position, TAKEOFF_HEIGHT_M], directions)
    return float(yaws_deg[np.nan_to_num(ranges, posinf=0).argmax()])
