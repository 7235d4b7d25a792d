"""The drone's past path, which provides a return path without the planner or the global map."""

import math

import numpy as np

from mint_ros.core.capsules import compute_min_gaps
from mint_ros.core.geometry import Array
from mint_ros.messages import Surroundings, Voxel

WAYPOINT_SPACING_M = 0.25
LOOP_CLOSURE_M = 0.35  # a trajectory that comes this near to itself has closed a loop
FOOTPRINT_M = 0.6  # half-width of the floor that a landing needs, with a margin for pose error
GROUND_TOLERANCE_M = 0.2
DESCENT_FRACTIONS = np.linspace(0, 1, 5)  # of the height, at which the keep-outs are tested
MIN_FREE_FRACTION = 0.5  # of the voxels below the drone; the camera never observes all of them


def is_clear_below(position: Array, local_map: Surroundings) -> bool:
    """Return whether the local map shows a free descent from the (3,) `position` (m, map frame) to a level surface."""
    low_xy, high_xy = position[:2] - FOOTPRINT_M, position[:2] + FOOTPRINT_M
    corners = np.array(
        [
            [*low_xy, local_map.ground_z + GROUND_TOLERANCE_M],
            [*high_xy, position[2]],
            [*low_xy, local_map.ground_z - GROUND_TOLERANCE_M],
        ]
    )
    min_index, max_index, subsurface_index = np.floor(
        (corners - local_map.origin) / local_map.resolution + 0.25
    ).astype(int)
    if min_index[2] < 0:  # the surface is outside the local map
        return False
    columns = local_map.voxels[max(min_index[0], 0) : max_index[0], max(min_index[1], 0) : max_index[1]]
    descent_voxels, has_drop = (
        columns[..., min_index[2] : max_index[2]],
        (columns[..., max(subsurface_index[2], 0)] == Voxel.FREE).any(),
    )
    is_observed = np.count_nonzero(descent_voxels == Voxel.FREE) >= MIN_FREE_FRACTION * descent_voxels.size
    if not is_observed or has_drop or (descent_voxels == Voxel.OCCUPIED).any():
        return False
    descent_points = position - np.outer(DESCENT_FRACTIONS, (0, 0, position[2] - local_map.ground_z))
    return not len(local_map.keep_out) or bool(compute_min_gaps(local_map.keep_out, descent_points).min() >= 0)


class PathHistory:
    """Waypoints from the start of the flight to the drone, with loops removed."""

    def __init__(self) -> None:
        self._waypoints = np.empty((0, 3))
        self._ground_z: list[float | None] = []  # m, of the surface under each; None where the drone could not land

    def add_position(self, position: Array, local_map: Surroundings) -> None:
        """Record the drone's (3,) position (m, map frame)."""
        if len(self._waypoints) and math.dist(self._waypoints[-1], position) < WAYPOINT_SPACING_M:
            return
        nearby_indices = np.flatnonzero(np.linalg.norm(self._waypoints - position, axis=1) < LOOP_CLOSURE_M)
        retained_count = nearby_indices[0] + 1 if len(nearby_indices) else len(self._waypoints)
        self._waypoints = np.vstack([self._waypoints[:retained_count], position])
        self._ground_z[retained_count:] = [local_map.ground_z if is_clear_below(position, local_map) else None]

    def get_return_path(self, position: Array) -> Array:
        """Return the (n, 3) path (m, map frame) from `position` to the first waypoint."""
        return np.vstack([position, self._waypoints[::-1]])

    def find_landing_path(self, position: Array) -> tuple[Array, float] | None:
        """Return the (n, 3) return path (m) up to the first landing site, and the surface height (m) there."""
        for step_count, ground_z in enumerate(reversed(self._ground_z), 1):
            if ground_z is not None:
                return self.get_return_path(position)[: step_count + 1], ground_z
        return None
