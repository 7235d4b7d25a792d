"""The flight time per metre in each cell of the map, with the hazards and the operator's keep-out areas."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.brief import Brief
from mint_ros.core.capsules import compute_capsule_gap
from mint_ros.core.geometry import Array, Box, is_inside_boxes
from mint_ros.core.jit import njit
from mint_ros.flight.collision_monitor import CREEP_SPEED_MPS, SMOKE_SPEED_MPS
from mint_ros.mapping.distance_field import NARROW_GAP_M
from mint_ros.mapping.floor_plan import compute_geofence_distance
from mint_ros.mapping.grid import (
    BLOCK_CELLS,
    FREE,
    MAX_CLEARANCE_UNITS,
    OCCUPIED,
    SMOKE,
    SMOKE_CORE,
    UNITS_PER_CELL,
    VISITED,
    CellGrid,
    select_resolution,
)
from mint_ros.mapping.storeys import expand_to_storeys, get_storey_index
from mint_ros.messages import MapUpdate

# `Costmap.costs` is uint8, in units of COST_UNIT s/m. 0 is impassable.
COST_UNIT = 0.025
MIN_COST = 1 / (0.9 * airframe.MAX_SPEED_MPS)  # s/m, in open space at cruise height
ESCAPE_COST = 255  # passable only because the drone has visited the cell, or must leave a keep-out area

CRUISE_HEIGHT_M = 1.35  # above a storey's floor
MIN_HEIGHT_M = 0.5  # above the ground floor
MIN_GAP_M = 0.07  # beside the drone: the guaranteed clearance of 0.10 m, minus the map error
UNKNOWN_FACTOR = 1.3  # on the cost of unmapped space, which may require detours
OFF_CRUISE_FACTOR_PER_M, MAX_OFF_CRUISE_M = 0.2, 1.5
KEEP_OUT_MARGIN_M, KEEP_OUT_INFLATION_M = 0.05, 0.3
GEOFENCE_MARGIN_M = 0.15
OPEN_GEOFENCE_MARGIN_M = 0.3  # additional margin where no wall bounds the search area, to allow for drift
CAPSULE_TOLERANCE_M = 0.04  # a keep-out that has moved less is not applied again
MAX_BLOCKS_PER_REFRESH = 12_000  # bounds the planner's step time when a storey is detected or a map is restored


class _Layers(NamedTuple):
    """The cost terms that depend only on height. Each array is (z,)."""

    factors: Array  # float64, on the cost; 0 where the drone may not fly
    is_cruise: Array  # bool: unknown cells are presumed to be passable


class Costmap:
    """Passable cells are those seen to be free, and unknown ones at each storey's cruise height.

    Planning through unknown space is harmless, since the collision monitor enters only what has been measured.
    """

    def __init__(self, brief: Brief, radius_m: float, *, has_thermal: bool = True) -> None:
        grid = self.grid = CellGrid(brief.size, select_resolution(radius_m))
        self.radius_m = radius_m
        self.costs = np.zeros(grid.shape, np.uint8)
        self.geofence_m = compute_geofence_distance(brief, grid)
        self.capsules = np.empty((0, 7))  # as applied
        self.boxes = np.empty((0, 7))  # the operator's areas: both corners, and the cost inside
        self.clearances_m = (MAX_CLEARANCE_UNITS - np.arange(256.0)) * grid.resolution / UNITS_PER_CELL  # by proximity
        self._has_thermal = has_thermal
        self._is_smoke_entry_ordered = False
        self._base_costs = _compute_base_costs(self.clearances_m, radius_m)
        self._is_stale = np.zeros(grid.block_shape, bool)
        self.layers = self._make_layers()

    @property
    def cruise_layers(self) -> Array:
        """The (storeys,) z index at which the drone cruises on each storey."""
        return np.flatnonzero(self.layers.is_cruise)

    def apply_update(self, update: MapUpdate) -> None:
        """Apply an incremental map update, and mark its blocks as stale."""
        storey_count = len(self.grid.storey_heights)
        self.grid.apply_update(update)
        self._is_stale[tuple(update.blocks.T)] = True
        if len(self.grid.storey_heights) != storey_count:
            self._is_stale |= (
                self.costs[:: BLOCK_CELLS // 2, :: BLOCK_CELLS // 2]
                .reshape(self.grid.block_shape[0], 2, self.grid.block_shape[1], 2, -1, BLOCK_CELLS)
                .any(axis=(1, 3, 5))
            )
            self.layers = self._make_layers()

    def set_capsules(self, capsules: Array) -> None:
        """Replace the (n, 7) capsules that paths keep out of."""
        distances = abs(self.capsules[:, None] - capsules).max(axis=2, initial=0)
        is_match = distances < CAPSULE_TOLERANCE_M
        is_retained, is_new = is_match.any(axis=1), ~is_match.any(axis=0)
        for capsule in (*self.capsules[~is_retained], *capsules[is_new]):
            ends, extent_m = capsule[:6].reshape(2, 3), capsule[6] + KEEP_OUT_INFLATION_M
            self._is_stale[self.grid.get_block_window(ends.min(axis=0) - extent_m, ends.max(axis=0) + extent_m)] = True
        self.capsules = np.concatenate([self.capsules[is_retained], capsules[is_new]], dtype=float)

    def set_keep_out_areas(self, areas: Sequence[Box], position: Array) -> None:
        """Replace the operator's keep-out areas.

        One that contains the (3,) `position` stays passable, to allow an exit.
        """
        rows, margin = [], np.array([1.0, 1.0, 0.0]) * (self.radius_m + GEOFENCE_MARGIN_M)
        for area in areas:
            box = expand_to_storeys(area, self.grid.storey_heights)
            # The margin has a separate row, so that a drone in the margin does not make the area itself passable.
            for bounds in (Box(tuple(box.min - margin), tuple(box.max + margin)), box):
                # Over the area's top, as in a hall beside a mezzanine, the drone may be inside too.
                is_inside = is_inside_boxes((bounds,), position[:2]) and position[2] >= bounds.min[2]
                rows.append((*bounds.min, *bounds.max, ESCAPE_COST if is_inside else 0))
        boxes = np.reshape(rows, (-1, 7))
        if not np.array_equal(boxes, self.boxes):
            for box in (*self.boxes, *boxes):
                self._is_stale[self.grid.get_block_window(box[:3], box[3:6])[:2]] = True
            self.boxes = boxes

    def set_smoke_entry_ordered(self, is_ordered: bool) -> None:
        """Make dense smoke passable at creeping speed, or impassable again, for a drone without a thermal camera."""
        if is_ordered != self._is_smoke_entry_ordered:
            self._is_smoke_entry_ordered = is_ordered
            self._is_stale[tuple(index // BLOCK_CELLS for index in np.nonzero(self.grid.flags & SMOKE))] = True

    def refresh_costs(self, position: Array) -> Array:
        """Recompute the stale blocks, those nearest to the (3,) position first. Returns their (n, 3) indices."""
        grid, blocks = self.grid, np.argwhere(self._is_stale)
        if len(blocks) > MAX_BLOCKS_PER_REFRESH:
            distances = abs(blocks - grid.get_indices(position) // BLOCK_CELLS).sum(axis=1)
            blocks = blocks[distances.argpartition(MAX_BLOCKS_PER_REFRESH)[:MAX_BLOCKS_PER_REFRESH]]
        blocks = np.ascontiguousarray(blocks)
        self._is_stale[tuple(blocks.T)] = False
        limits = self.geofence_m, self.radius_m + GEOFENCE_MARGIN_M, *self._get_smoke_factors()
        tables = self._base_costs, self.clearances_m, self.layers
        _compute_costs(self.costs, blocks, grid.flags, grid.proximity, *tables, *limits)
        if len(self.capsules) or len(self.boxes):
            _apply_hazards(self.costs, blocks, grid.flags, grid.origin, grid.resolution, self.capsules, self.boxes)
        return blocks

    @property
    def is_current(self) -> bool:
        """Whether no block is stale."""
        return not self._is_stale.any()

    def get_cruise_z(self, z: float) -> float:
        """Return the cruise height (m) of the storey that height `z` is on."""
        layer = self.cruise_layers[get_storey_index(self.grid.storey_heights, z)]
        return float(self.grid.origin[2] + (layer + 0.5) * self.grid.resolution)

    def _get_smoke_factors(self) -> tuple[float, float]:
        """Return the factors on the cost at the edge of smoke and in its core; 0 is impassable."""
        edge_factor, creep_factor = (1 / speed / MIN_COST for speed in (SMOKE_SPEED_MPS, CREEP_SPEED_MPS))
        if self._has_thermal:
            return edge_factor, edge_factor
        # Dense smoke could hide a fire from the colour camera.
        return (creep_factor, creep_factor) if self._is_smoke_entry_ordered else (edge_factor, 0.0)

    def _make_layers(self) -> _Layers:
        grid = self.grid
        z = grid.origin[2] + (np.arange(grid.shape[2]) + 0.5) * grid.resolution
        cruise_layers = [grid.get_layer(height + CRUISE_HEIGHT_M) for height in grid.storey_heights.tolist()]
        off_cruise_m = np.minimum(abs(z[:, None] - z[cruise_layers]).min(axis=1), MAX_OFF_CRUISE_M)
        is_allowed = (z >= MIN_HEIGHT_M) & (z <= grid.size[2] - self.radius_m - MIN_GAP_M)
        self._is_stale[:, :, np.array(cruise_layers) // BLOCK_CELLS] = True
        return _Layers(is_allowed * (1 + OFF_CRUISE_FACTOR_PER_M * off_cruise_m), np.isin(range(len(z)), cruise_layers))


def _compute_base_costs(clearances_m: Array, radius_m: float) -> Array:
    """Return the cost in COST_UNIT for each clearance; 0 where the drone does not fit."""
    gaps_m, max_gap_m = clearances_m - radius_m, clearances_m[0] - radius_m
    proximity_penalty = (max_gap_m - gaps_m) / (max_gap_m - MIN_GAP_M)
    narrow_gap_penalty = np.maximum(NARROW_GAP_M - gaps_m, 0) / (NARROW_GAP_M - MIN_GAP_M)
    return np.where(
        gaps_m < MIN_GAP_M, 0.0, MIN_COST / COST_UNIT * (1 + 1.2 * proximity_penalty**2 + 3 * narrow_gap_penalty**2)
    )


@njit(cache=True)
def _compute_costs(
    costs: Array,
    blocks: Array,
    flags: Array,
    proximity: Array,
    base_costs: Array,
    clearances_m: Array,
    layers: _Layers,
    geofence_m: Array,
    min_geofence_m: float,
    smoke_edge_factor: float,
    smoke_core_factor: float,
) -> None:
    factors, is_cruise = layers
    for block_i, block_j, block_k in blocks:
        for i in range(BLOCK_CELLS * block_i, BLOCK_CELLS * (block_i + 1)):
            for j in range(BLOCK_CELLS * block_j, BLOCK_CELLS * (block_j + 1)):
                geofence_distance = geofence_m[i, j]
                for k in range(BLOCK_CELLS * block_k, BLOCK_CELLS * (block_k + 1)):
                    cell_flags, cost = flags[i, j, k], base_costs[proximity[i, j, k]] * factors[k]
                    if not cell_flags & FREE:
                        cost *= UNKNOWN_FACTOR * (is_cruise[k] and not cell_flags & OCCUPIED)
                    if cell_flags & SMOKE:
                        cost *= smoke_core_factor if cell_flags & SMOKE_CORE else smoke_edge_factor
                    if geofence_distance < min_geofence_m + OPEN_GEOFENCE_MARGIN_M:
                        has_wall = clearances_m[proximity[i, j, k]] < min(geofence_distance + 0.35, clearances_m[0])
                        cost *= geofence_distance >= min_geofence_m and has_wall
                    if cost:
                        costs[i, j, k] = min(round(cost), ESCAPE_COST - 1)
                    else:
                        # Visited cells stay passable, so that a map error cannot disconnect the drone.
                        costs[i, j, k] = ESCAPE_COST if cell_flags & VISITED and factors[k] else 0


@njit(cache=True)
def _apply_hazards(
    costs: Array, blocks: Array, flags: Array, origin: Array, resolution: float, capsules: Array, boxes: Array
) -> None:
    half_block_m = BLOCK_CELLS * resolution / 2
    for block in blocks:
        x0, y0, z0 = (
            origin[0] + (2 * block[0] + 1) * half_block_m,
            origin[1] + (2 * block[1] + 1) * half_block_m,
            origin[2] + (2 * block[2] + 1) * half_block_m,
        )
        for hazard in range(len(capsules) + len(boxes)):
            is_capsule = hazard < len(capsules)
            shape = capsules[hazard] if is_capsule else boxes[hazard - len(capsules)]
            if (
                is_capsule
                and compute_capsule_gap(shape, x0, y0, z0) > KEEP_OUT_INFLATION_M + math.sqrt(3) * half_block_m
            ):
                continue
            for cell in range(BLOCK_CELLS**3):
                i, j, k = 4 * block[0] + (cell >> 4), 4 * block[1] + (cell >> 2 & 3), 4 * block[2] + (cell & 3)
                if not costs[i, j, k]:
                    continue
                x, y = origin[0] + (i + 0.5) * resolution, origin[1] + (j + 0.5) * resolution
                z = origin[2] + (k + 0.5) * resolution
                if is_capsule:
                    gap = compute_capsule_gap(shape, x, y, z)
                    if gap < (0.0 if flags[i, j, k] & VISITED else KEEP_OUT_MARGIN_M):
                        costs[i, j, k] = 0
                    elif gap < KEEP_OUT_INFLATION_M:
                        costs[i, j, k] = max(
                            costs[i, j, k], MIN_COST / COST_UNIT * (4 - 3 * gap / KEEP_OUT_INFLATION_M)
                        )
                elif shape[0] <= x <= shape[3] and shape[1] <= y <= shape[4] and z >= shape[2]:
                    # An area extends up to the next floor. Where no floor is mapped above it, it is unbounded.
                    top = int((min(shape[5], z) - origin[2]) / resolution)
                    if z <= shape[5] or not (flags[i, j, top:k] & OCCUPIED).any():
                        costs[i, j, k] = shape[6]
