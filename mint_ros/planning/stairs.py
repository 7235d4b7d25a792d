"""Recognises stairs in the cell grid."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import FREE, OCCUPIED, CellGrid

RUN_M = 0.4
RISE_M = (0.19, 0.45)  # over each run: slopes of about 25 to 48 degrees
MIN_RUN_COUNT = 3  # successive; furniture seldom has so many steps
SEARCH_RUN_COUNT = 4  # from the cell, in each direction
MAX_DEPTH_M = 2.4  # of a tread, under the cell


def find_cells_near_stairs(grid: CellGrid, cells: Array, lateral_range_m: float) -> Array:
    """Return which of the (n, 3) cells lie over, before or beyond a stair, or within `lateral_range_m` beside one."""
    run, lateral_count = RUN_M / grid.resolution, round(lateral_range_m / RUN_M)
    rises = RISE_M[0] / grid.resolution, RISE_M[1] / grid.resolution
    return _find_stairs(grid.flags, cells, run, *rises, lateral_count, round(MAX_DEPTH_M / grid.resolution))


@njit(cache=True)
def _find_top_layer(flags: Array, i: int, j: int, k: int, max_depth: int) -> float:
    """Return the highest layer, at most one over k, with a surface seen from above; NaN if there is none."""
    if 0 <= i < flags.shape[0] and 0 <= j < flags.shape[1]:
        for layer in range(min(k + 1, flags.shape[2] - 2), max(k - max_depth, 0), -1):
            if flags[i, j, layer] & OCCUPIED and flags[i, j, layer + 1] & FREE:
                return layer
    return np.nan


@njit(cache=True)
def _find_stairs(
    flags: Array, cells: Array, run: float, min_rise: float, max_rise: float, lateral_count: int, max_depth: int
) -> Array:
    """Return which of the (n, 3) cells are near a stair. All lengths are in cells."""
    is_near = np.zeros(len(cells), np.bool_)
    for index, (x, y, z) in enumerate(cells):
        for direction in range(4):
            dx, dy = run * math.cos(direction * math.pi / 4), run * math.sin(direction * math.pi / 4)
            for side in range(-lateral_count, lateral_count + 1):
                previous, rising_count, falling_count = np.nan, 0, 0
                for step in range(-SEARCH_RUN_COUNT, SEARCH_RUN_COUNT + 1):
                    i, j = round(x + step * dx - side * dy), round(y + step * dy + side * dx)
                    top = _find_top_layer(flags, i, j, z, max_depth)
                    rising_count = rising_count + 1 if min_rise <= top - previous <= max_rise else 0
                    falling_count = falling_count + 1 if min_rise <= previous - top <= max_rise else 0
                    is_near[index] |= max(rising_count, falling_count) >= MIN_RUN_COUNT
                    previous = top
    return is_near
