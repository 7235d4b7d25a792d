"""Builds the 3D map from posed depth images, and exports the local map and incremental updates."""

import math

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Point
from mint_ros.core.jit import njit
from mint_ros.mapping import grid as cells
from mint_ros.mapping.coverage import mark_searched
from mint_ros.mapping.distance_field import NARROW_GAP_M, update_cell_states, update_proximity
from mint_ros.mapping.floor_plan import FloorProjector, detect_storey
from mint_ros.mapping.frustum import make_frustum
from mint_ros.mapping.grid import BLOCK_CELLS, CellGrid, select_resolution
from mint_ros.mapping.smoke import SmokeMapper
from mint_ros.mapping.voxel_map import SURFACE_CHANGED, VoxelMap
from mint_ros.messages import MapUpdate
from mint_ros.perception.capability import SearchedView
from mint_ros.perception.view import View

LOCAL_RANGE_M = 2.0  # the stopping distance from top speed, the margin, and the travel between two frames
NEAR_RANGE_M = 2.4  # the distance field is refreshed at every update within this range, else every FAR_PERIOD updates
FAR_PERIOD = 3
STOREY_PERIOD = 3  # updates between two searches for a new storey


class Mapper:
    """Owns the voxel map and the cell grid that is derived from it."""

    def __init__(self, brief: Brief, radius_m: float) -> None:
        grid = self.grid = CellGrid(brief.size, select_resolution(radius_m))
        self.smoke = SmokeMapper(grid)
        self.projector = FloorProjector(grid, brief)
        self._radius_m = radius_m
        self._voxels = VoxelMap(grid.origin, grid.block_shape, grid.resolution / 2)
        self._is_changed = np.zeros(grid.block_shape, bool)  # since the last update
        self._is_stale = np.zeros(grid.block_shape, bool)  # the distance field
        self._position: Array | None = None  # of the camera
        self._update_count = 0
        pad_radius_m = airframe.PAD_RADIUS_M * max(radius_m / airframe.RADIUS_M, 1.0)
        self._voxels.clear_cylinder(brief.home.at, pad_radius_m, airframe.PAD_HEIGHT_M)
        self._pad = brief.home.at, pad_radius_m
        self._mark_pad_searched()

    def restore(self, prior_grid: CellGrid) -> None:
        """Initialise from a prior map. Its free space is used by the planner, but never by the collision monitor."""
        grid = self.grid
        prior_update = prior_grid.make_update(0.0)
        grid.apply_update(prior_update)
        self._mark_pad_searched()
        points = grid.get_surface_points(np.argwhere(grid.flags & cells.OCCUPIED))
        is_over_pad = (np.hypot(*(points[:, :2] - self._pad[0]).T) < self._pad[1]) & (points[:, 2] > 0.1)
        self._voxels.insert_points(points[~(is_over_pad & (points[:, 2] < airframe.PAD_HEIGHT_M))])
        if prior_grid.proximity.any():  # it was computed from more points than the cells store
            self._voxels.clear_surface_changes()
        self._is_changed[tuple(prior_update.blocks.T)] = True

    def integrate_view(self, view: View, shift: Point) -> None:
        """Integrate a view whose pose is in the map frame. `shift` is the map-to-odom translation (m)."""
        self._voxels.integrate_frame(view.frame, make_frustum(view), shift)
        self.smoke.update(view, self._is_changed)
        position = view.pose[:3, 3]
        previous, self._position = position if self._position is None else self._position, position
        step_count = 2 + int(8 * math.dist(previous, position) / self.grid.resolution)
        indices = self.grid.get_indices(
            previous + np.arange(step_count)[:, None] * ((position - previous) / (step_count - 1))
        )
        self.grid.set_flag(indices, cells.VISITED)
        self._is_changed[tuple(indices.T // BLOCK_CELLS)] = True

    def mark_searched(self, view: SearchedView) -> None:
        """Mark the cells that a detector has evaluated in `view`."""
        mark_searched(self.grid, view, self._is_changed)

    def extract_local_map(self, position: Array) -> tuple[Array, float, Array, Array]:
        """Return `origin`, `resolution`, `voxels` and `points` around the (3,) position (m), as in Surroundings."""
        origin, voxels, points = self._voxels.extract_box(position - LOCAL_RANGE_M, position + LOCAL_RANGE_M)
        return origin, self._voxels.blocks.voxel_m, voxels, points

    def make_update(self, t: float, fires: Array, keep_out: Array, shift: Point) -> MapUpdate:
        """Update the cell grid, and return the blocks that have changed since the last call."""
        grid, blocks, position = self.grid, self._voxels.blocks, self._position
        changed_blocks = np.argwhere(blocks.changes)
        update_cell_states(blocks, changed_blocks, grid.flags, grid.surface)
        _propagate_changes(changed_blocks, blocks.changes, self._is_changed, self._is_stale)
        is_due = self._is_stale
        if self._update_count % FAR_PERIOD and position is not None:
            is_due, window = (
                np.zeros_like(is_due),
                grid.get_block_window(position - NEAR_RANGE_M, position + NEAR_RANGE_M),
            )
            is_due[window] = self._is_stale[window]
        due_blocks = np.argwhere(is_due)
        update_proximity(blocks, due_blocks, grid.proximity, self._radius_m + NARROW_GAP_M)
        self._is_stale[tuple(due_blocks.T)], self._is_changed[tuple(due_blocks.T)] = False, True
        if self._update_count % STOREY_PERIOD == 0 and position is not None and (z := detect_storey(grid, position)):
            grid.add_storey(z)
        self._update_count += 1
        changed_blocks = np.argwhere(self._is_changed)
        self._is_changed[tuple(changed_blocks.T)] = False
        self.projector.mark_stale(changed_blocks)
        return grid.make_update(t, changed_blocks, fires, keep_out, shift)

    def _mark_pad_searched(self) -> None:
        grid, (centre, radius_m) = self.grid, self._pad
        low, high = grid.get_indices([[*np.add(centre, side * radius_m), 0] for side in (-1, 1)])
        indices = np.argwhere(np.ones((*(high - low + 1)[:2], 1), bool)) + np.array(
            [*low[:2], grid.get_floor_layers()[0]]
        )
        indices = indices[np.hypot(*(grid.get_centres(indices)[:, :2] - centre).T) <= radius_m - grid.resolution]
        grid.set_flag(indices, cells.SEARCHED)


@njit(cache=True)
def _propagate_changes(blocks: Array, changes: Array, is_changed: Array, is_stale: Array) -> None:
    """Clear `changes` for the (n, 3) blocks. A changed surface makes the distance field stale around its block."""
    for i, j, k in blocks:
        if changes[i, j, k] & SURFACE_CHANGED:
            # Block layer 0 is too near the ground to fly in.
            is_stale[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2, max(k - 1, 1) : k + 2] = True
        is_changed[i, j, k], changes[i, j, k] = True, 0
