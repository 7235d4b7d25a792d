"""Search coverage: where a person would have been detected.

Free space is not sufficient: the space just above the surface must be in view.
"""

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.frustum import Frustum, find_visible_blocks, make_frustum, to_optical
from mint_ros.mapping.grid import (
    BLOCK_CELLS,
    INCONCLUSIVE,
    OCCUPIED,
    PROBE_HEIGHT_M,
    SEARCHED,
    SURFACE_STEPS,
    CellGrid,
    is_cleared,
)
from mint_ros.perception.capability import Capability, SearchedView

_CONCLUSIVE = int(Capability.CONCLUSIVE)


def mark_searched(grid: CellGrid, view: SearchedView, is_block_changed: Array) -> None:
    """Set SEARCHED on the cells that a detector has evaluated, with INCONCLUSIVE until one does so conclusively.

    Each cell is tested at a probe point: PROBE_HEIGHT_M over the surface under it where that is known or presumed, and
    otherwise near its bottom. `is_block_changed` is (x, y, z) bool by block, and is set where a cell changes.
    """
    frustum, range_m = make_frustum(view), view.range_m
    probe_heights = grid.origin[2] + (np.arange(grid.shape[2]) + 0.25) * grid.resolution
    probe_heights[grid.get_floor_layers()] = grid.storey_heights + PROBE_HEIGHT_M
    blocks = find_visible_blocks(frustum, grid.origin, BLOCK_CELLS * grid.resolution, grid.block_shape, range_m)
    geometry = grid.origin, grid.resolution, probe_heights
    _mark_searched(grid.flags, grid.surface, *geometry, frustum, view.capability, blocks, range_m, is_block_changed)


@njit(cache=True, fastmath=True, error_model="numpy")
def _mark_searched(
    flags: Array,
    surface: Array,
    origin: Array,
    resolution: float,
    probe_heights: Array,
    frustum: Frustum,
    capability: Array,
    blocks: Array,
    range_m: float,
    is_block_changed: Array,
) -> None:
    free_depth, rotation, camera, (fx, fy, cx, cy) = (
        frustum.free_depth,
        frustum.rotation,
        frustum.position,
        frustum.intrinsics,
    )
    for block_i, block_j, block_k in blocks:
        for i in range(BLOCK_CELLS * block_i, BLOCK_CELLS * (block_i + 1)):
            east = origin[0] + (i + 0.5) * resolution - camera[0]
            for j in range(BLOCK_CELLS * block_j, BLOCK_CELLS * (block_j + 1)):
                north = origin[1] + (j + 0.5) * resolution - camera[1]
                for k in range(max(BLOCK_CELLS * block_k, 1), BLOCK_CELLS * (block_k + 1)):
                    if is_cleared(flags[i, j, k]) or flags[i, j, k] & OCCUPIED:
                        continue
                    up = probe_heights[k] - camera[2]
                    if flags[i, j, k - 1] & OCCUPIED:
                        fraction = (surface[i, j, k - 1] % SURFACE_STEPS + 0.5) / SURFACE_STEPS
                        up = origin[2] + (k - 1 + fraction) * resolution + PROBE_HEIGHT_M - camera[2]
                    x, y, z = to_optical(rotation, east, north, up)
                    if z <= 0 or east * east + north * north + up * up > range_m * range_m:
                        continue
                    u, v = fx * x / z + cx, fy * y / z + cy
                    if not (0 <= u < free_depth.shape[1] and 0 <= v < free_depth.shape[0]):
                        continue
                    level = capability[int(v), int(u)]
                    if not level or z >= free_depth[int(v), int(u)]:
                        continue
                    bits = SEARCHED if level == _CONCLUSIVE else SEARCHED | INCONCLUSIVE
                    if flags[i, j, k] & (SEARCHED | INCONCLUSIVE) != bits:
                        flags[i, j, k] = flags[i, j, k] & ~INCONCLUSIVE | bits
                        is_block_changed[block_i, block_j, block_k] = True


def has_inconclusive_patch(grid: CellGrid, width_m: float) -> bool:
    """Return whether an INCONCLUSIVE square of a surface is at least `width_m` wide."""
    size = round(width_m / grid.resolution)
    floor_layers = grid.get_floor_layers()
    for layer in range(1, grid.shape[2]):
        is_inconclusive = grid.flags[..., layer] & (INCONCLUSIVE | OCCUPIED) == INCONCLUSIVE
        if layer not in floor_layers:
            is_inconclusive &= grid.flags[..., layer - 1] & OCCUPIED > 0
        if cv2.erode(is_inconclusive.view(np.uint8), np.ones((size, size), np.uint8), borderValue=(0,)).any():
            return True
    return False
