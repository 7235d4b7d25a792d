"""Reduces changed voxel blocks to the cell grid: each cell's state, and its clearance from the nearest surface."""

import math

import numpy as np

from mint_ros.core.geometry import Array, Scalar
from mint_ros.core.jit import njit
from mint_ros.mapping import grid, voxel_map
from mint_ros.mapping.frustum import NOISE_M, NOISE_PER_M
from mint_ros.mapping.grid import BLOCK_CELLS, MAX_CLEARANCE_UNITS, SURFACE_STEPS, UNITS_PER_CELL
from mint_ros.mapping.voxel_map import ANY_OCCUPIED, OFFSET, RANGE, VoxelBlocks, get_point_steps

# Lengths in this module are in the grid's units of 1 / 32 cell, which are also the steps of a surface point.
BLOCK_UNITS = BLOCK_CELLS * UNITS_PER_CELL
HALF_CELL_UNITS = UNITS_PER_CELL // 2
TRUNCATION_UNITS = MAX_CLEARANCE_UNITS - HALF_CELL_UNITS
EXACT_UNITS = 2 * UNITS_PER_CELL  # for surfaces further than this from a block, one point per cell is sufficient
# Two neighbouring cells whose centres are this far from a surface cannot be on opposite sides of it.
SEPARATION_UNITS, MAX_UNSEPARATED_UNITS = 29, 40
MAX_NOISE_ALLOWANCE_M = 0.08
NARROW_GAP_M = 0.22  # beside the drone; with less, the collision monitor slows it sharply
INDEX_BITS = 13  # of a point, packed under its squared distance
MIN_FREE_VOXELS = 4  # of a cell's eight
_CELL_CENTRES = (np.indices((BLOCK_CELLS,) * 3).reshape(3, -1) * UNITS_PER_CELL + HALF_CELL_UNITS).astype(np.float32)


@njit(cache=True)
def update_cell_states(blocks: VoxelBlocks, changed_blocks: Array, flags: Array, surface: Array) -> None:
    """Set FREE, OCCUPIED and the surface point of the cells in the (n, 3) blocks.

    A cell with too few measured voxels keeps its FREE flag, which may be from an earlier flight.
    """
    words = blocks.states.view(np.uint64)
    for i, j, k in changed_blocks:
        slot = blocks.slots[i, j, k]
        for cell in range(BLOCK_CELLS**3):
            x, y, z = 4 * i + (cell >> 4), 4 * j + (cell >> 2 & 3), 4 * k + (cell & 3)
            word = words[slot, cell]
            if word & ANY_OCCUPIED:
                highest_point = (0, 0, -1)
                for index in range(8 * cell, 8 * cell + 8):
                    if blocks.states[slot, index] >= voxel_map.OCCUPIED:
                        point = get_point_steps(index, blocks.points[slot, index, OFFSET])
                        highest_point = point if point[2] > highest_point[2] else highest_point
                surface_code = 0
                for steps in highest_point:
                    surface_code = (
                        surface_code * SURFACE_STEPS + steps % UNITS_PER_CELL * SURFACE_STEPS // UNITS_PER_CELL
                    )
                flags[x, y, z], surface[x, y, z] = flags[x, y, z] & ~grid.FREE | grid.OCCUPIED, surface_code
            else:
                low_bits = np.uint64(0x0101010101010101)
                is_free = (word & low_bits) * low_bits >> np.uint64(56) >= MIN_FREE_VOXELS
                flags[x, y, z], surface[x, y, z] = flags[x, y, z] & ~grid.OCCUPIED | grid.FREE * is_free, 0


@njit(cache=True, fastmath=True)
def update_proximity(blocks: VoxelBlocks, stale_blocks: Array, proximity: Array, ridge_below_m: float) -> None:
    """Recompute the clearance of the cells in the (n, 3) blocks.

    A cell's clearance is the maximum within half a cell of its centre, so that a door's width does not depend on its
    alignment with the grid. The clearance from surfaces measured at long range is increased by their noise.

    Args:
        ridge_below_m: Below this distance from a surface, search for a second one that limits the clearance.
    """
    unit_m = blocks.voxel_m / voxel_map.OFFSET_STEPS
    points, ranges_mm = np.empty((3, 1 << INDEX_BITS), np.float32), np.empty(1 << INDEX_BITS, np.uint16)
    nearest = np.empty(BLOCK_CELLS**3, np.int32)
    for i, j, k in stale_blocks:
        count = _gather_points(blocks, i, j, k, points, ranges_mm)
        nearest[:] = TRUNCATION_UNITS**2 << INDEX_BITS
        for index in range(count):
            x, y, z = points[0, index], points[1, index], points[2, index]
            for cell in range(BLOCK_CELLS**3):
                dx, dy, dz = _CELL_CENTRES[0, cell] - x, _CELL_CENTRES[1, cell] - y, _CELL_CENTRES[2, cell] - z
                key = np.int32(np.int32(dx * dx + dy * dy + dz * dz) << np.int32(INDEX_BITS) | np.int32(index))
                nearest[cell] = min(nearest[cell], key)
        for cell in range(BLOCK_CELLS**3):
            distance, index = math.sqrt(nearest[cell] >> INDEX_BITS), nearest[cell] & ((1 << INDEX_BITS) - 1)
            clearance = distance + HALF_CELL_UNITS
            if distance < HALF_CELL_UNITS:
                clearance = distance
            elif distance * unit_m < ridge_below_m and distance < TRUNCATION_UNITS:
                # Moving away from the nearest surface, the distance rises and may fall again, both at slope 1.
                scale = HALF_CELL_UNITS / distance
                x = np.float32(_CELL_CENTRES[0, cell] + (_CELL_CENTRES[0, cell] - points[0, index]) * scale)
                y = np.float32(_CELL_CENTRES[1, cell] + (_CELL_CENTRES[1, cell] - points[1, index]) * scale)
                z = np.float32(_CELL_CENTRES[2, cell] + (_CELL_CENTRES[2, cell] - points[2, index]) * scale)
                clearance = (clearance + _compute_min_distance(points, count, x, y, z)) / 2
                range_m = ranges_mm[index] / 1000 * (ranges_mm[index] != voxel_map.MAX_RANGE_MM)  # 0 if restored
                clearance += min(max(NOISE_PER_M * range_m**2 - NOISE_M, 0.0), MAX_NOISE_ALLOWANCE_M) / unit_m
                clearance = clearance if distance >= SEPARATION_UNITS else min(clearance, MAX_UNSEPARATED_UNITS)
            value = MAX_CLEARANCE_UNITS - min(round(clearance), MAX_CLEARANCE_UNITS)
            proximity[4 * i + (cell >> 4), 4 * j + (cell >> 2 & 3), 4 * k + (cell & 3)] = value


@njit(cache=True, fastmath=True)
def _compute_min_distance(points: Array, count: int, x: Scalar, y: Scalar, z: Scalar) -> float:
    # An integer minimum vectorises, where a floating-point one does not.
    min_squared_distance = np.int32(1 << 30)
    for index in range(count):
        dx, dy, dz = points[0, index] - x, points[1, index] - y, points[2, index] - z
        min_squared_distance = min(min_squared_distance, np.int32(dx * dx + dy * dy + dz * dz))
    return math.sqrt(min_squared_distance)


@njit(cache=True, inline="always")
def _compute_gap(cell: int) -> int:
    """Return the distance along one axis from a cell, counted from a block's corner, to that block's cell centres."""
    return max(max(-cell, cell - (BLOCK_CELLS - 1)) * UNITS_PER_CELL - HALF_CELL_UNITS, 0)


@njit(cache=True)
def _gather_points(blocks: VoxelBlocks, i: int, j: int, k: int, points: Array, ranges_mm: Array) -> int:
    """Fill (3, n) `points`, relative to the corner of block [i, j, k], with the surface near it. Returns the count."""
    slots, states, stored_points, words, count = (
        blocks.slots,
        blocks.states,
        blocks.points,
        blocks.states.view(np.uint64),
        0,
    )
    for di in range(-min(i, 1), min(slots.shape[0] - i, 2)):
        for dj in range(-min(j, 1), min(slots.shape[1] - j, 2)):
            for dk in range(-min(k, 1), min(slots.shape[2] - k, 2)):
                slot, combined_word = np.uint32(slots[i + di, j + dj, k + dk]), np.uint64(0)
                for cell in range(BLOCK_CELLS**3):
                    combined_word |= words[slot, cell]
                for cell in range(BLOCK_CELLS**3 if combined_word & ANY_OCCUPIED else 0):
                    if not words[slot, cell] & ANY_OCCUPIED:
                        continue
                    squared_gap = _compute_gap(4 * di + (cell >> 4)) ** 2 + _compute_gap(4 * dj + (cell >> 2 & 3)) ** 2
                    squared_gap += _compute_gap(4 * dk + (cell & 3)) ** 2
                    for index in range(8 * cell, 8 * cell + 8 if squared_gap < TRUNCATION_UNITS**2 else 0):
                        if states[slot, index] >= voxel_map.OCCUPIED:
                            x, y, z = get_point_steps(index, stored_points[slot, index, OFFSET])
                            points[0, count] = di * BLOCK_UNITS + x + 0.5
                            points[1, count] = dj * BLOCK_UNITS + y + 0.5
                            points[2, count] = dk * BLOCK_UNITS + z + 0.5
                            ranges_mm[count] = stored_points[slot, index, RANGE]
                            count += 1
                            if squared_gap > EXACT_UNITS**2:
                                break
    return count
