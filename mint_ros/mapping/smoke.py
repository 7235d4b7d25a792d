"""Maps smoke from weak depth returns."""

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import BLOCK_CELLS, OCCUPIED, SMOKE, SMOKE_CORE, CellGrid
from mint_ros.messages import WEAK_RETURN
from mint_ros.perception.view import View

PIXEL_STRIDE = 4
SMOKE_RADIUS_M = 0.8  # a weak return comes from about this far inside the smoke, or more
CORE_RADIUS_M = 0.4  # the drone's radius, and its margin
IN_SMOKE_RANGE_M = 2.0  # if most rays have a weak return within this range, the drone is in smoke


class SmokeMapper:
    """Sets SMOKE and SMOKE_CORE around each cell that has produced a weak return."""

    def __init__(self, grid: CellGrid) -> None:
        self.in_smoke = False  # as of the last view
        self._grid = grid
        self._has_weak_return = np.zeros(grid.shape, bool)

    def update(self, view: View, is_block_changed: Array) -> None:
        """Mark the smoke in `view`. `is_block_changed` is (x, y, z) bool by block, and is set where a cell changes."""
        confidence, grid = view.frame.confidence, self._grid
        self.in_smoke = False
        if confidence is None or confidence.min() >= WEAK_RETURN:
            return
        depth = view.frame.depth.pixels[::PIXEL_STRIDE, ::PIXEL_STRIDE]
        is_weak = (confidence[::PIXEL_STRIDE, ::PIXEL_STRIDE] < WEAK_RETURN) & (depth < np.inf)
        self.in_smoke = bool((is_weak & (depth < IN_SMOKE_RANGE_M)).mean() > 0.5)
        rows, columns = np.nonzero(is_weak)
        depths = np.maximum(depth[is_weak], airframe.DEPTH_RANGE_M[0])
        points = view.frame.depth.camera.unproject_pixels(columns * PIXEL_STRIDE, rows * PIXEL_STRIDE, depths)
        cells = grid.get_indices(points @ view.pose[:3, :3].T + view.pose[:3, 3])
        radii = round(SMOKE_RADIUS_M / grid.resolution), round(CORE_RADIUS_M / grid.resolution)
        _mark_smoke(grid.flags, self._has_weak_return, cells, *radii, is_block_changed)


@njit(cache=True)
def _mark_smoke(
    flags: Array, has_weak_return: Array, cells: Array, radius: int, core_radius: int, is_block_changed: Array
) -> None:
    """Mark a vertical cylinder, bounded by floor and ceiling, around each new one of the (n, 3) cells.

    `radius` and `core_radius` are in cells.
    """
    for x, y, z in cells:
        if has_weak_return[x, y, z]:
            continue
        has_weak_return[x, y, z] = True
        bottom = top = z
        while bottom > max(z - radius, 0) and not flags[x, y, bottom] & OCCUPIED:
            bottom -= 1
        while top < min(z + radius, flags.shape[2] - 1) and not flags[x, y, top] & OCCUPIED:
            top += 1
        for i in range(max(x - radius, 0), min(x + radius + 1, flags.shape[0])):
            for j in range(max(y - radius, 0), min(y + radius + 1, flags.shape[1])):
                squared_distance = (i - x) ** 2 + (j - y) ** 2
                if squared_distance > radius * (radius + 1):
                    continue
                bits = SMOKE | SMOKE_CORE if squared_distance <= core_radius * (core_radius + 1) else SMOKE
                for k in range(bottom, top + 1):
                    if flags[i, j, k] & bits != bits:
                        flags[i, j, k] |= bits
                        is_block_changed[i // BLOCK_CELLS, j // BLOCK_CELLS, k // BLOCK_CELLS] = True
