"""The unsearched locations where a person could be, summarised as one patch for each block of the map."""

from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import BLOCK_CELLS, FREE, KNOWN, OCCUPIED, SEARCHED, CellGrid
from mint_ros.mapping.storeys import get_storey_index

BODY_WIDTH_M = 0.6  # narrower strips of unsearched surface cannot hide a person
MAX_FURNITURE_HEIGHT_M = 1.3
MIN_SUPPORT_FRACTION = 0.6  # of the cells under a body

# The kinds of patch, in the order in which they are searched.
NONE = 0
FLOOR = 1  # a storey's floor, seen or presumed, or furniture on it
RAISED = 2  # a higher surface that has been seen, such as a shelf or a landing
FRONTIER = 3  # unknown space beside free space, which may hold a surface or lead to another storey


@dataclass(frozen=True)
class Patches:
    """m patches."""

    blocks: Array  # (m,) flat block indices
    cells: Array  # (m, 3) the index of the view target cell in each
    points: Array  # (m, 3) m, its centre
    areas: Array  # (m,) square metres

    def __len__(self) -> int:
        return len(self.blocks)

    def select(self, selection: Array) -> "Patches":
        """Return the patches at a mask or at indices."""
        return Patches(self.blocks[selection], self.cells[selection], self.points[selection], self.areas[selection])


class TargetMap:
    """The patches of a cell grid, updated incrementally. Each array is indexed by flat block index."""

    def __init__(self, grid: CellGrid, geofence_m: Array) -> None:
        """`geofence_m` is the (x, y) distance from each column to the edge of the search area."""
        block_count = np.prod(grid.block_shape)
        self.grid, self.geofence_m = grid, geofence_m
        self.kinds = np.zeros(block_count, np.uint8)
        self._cells = np.zeros((block_count, 3), np.int32)
        self._cell_counts = np.zeros(block_count, np.uint8)
        self._is_inside = geofence_m >= BODY_WIDTH_M / 2 - 1e-3
        self._is_stale = np.zeros(grid.block_shape, bool)
        self._half_width = int(BODY_WIDTH_M / grid.resolution / 2 - 0.49)  # in cells, beside the middle one
        self._storey_count = 0

    def mark_stale(self, blocks: Array) -> None:
        """Mark the (n, 3) changed blocks and their neighbours for reclassification."""
        _mark_neighbours(np.array(blocks, np.int64), self._is_stale)

    def refresh_patches(self) -> None:
        """Classify the stale blocks again."""
        grid = self.grid
        floor_layers = grid.get_floor_layers()
        if len(floor_layers) != self._storey_count:
            self._storey_count = len(floor_layers)
            self._is_stale[:, :, floor_layers // BLOCK_CELLS] = True
            self._is_stale |= self.kinds.reshape(grid.block_shape) == RAISED
        z = grid.origin[2] + np.arange(grid.shape[2]) * grid.resolution
        heights_m = z - grid.storey_heights[get_storey_index(grid.storey_heights, z)]
        layer_kinds = np.where(heights_m <= MAX_FURNITURE_HEIGHT_M, FLOOR, RAISED) * (z < grid.size[2] - 0.35)
        is_floor_layer = np.zeros(len(z), bool)
        is_floor_layer[floor_layers] = True
        blocks = np.flatnonzero(self._is_stale)
        self._is_stale[:] = False
        summary = self.kinds, self._cells, self._cell_counts
        _classify_blocks(grid.flags, self._is_inside, layer_kinds, is_floor_layer, self._half_width, blocks, *summary)

    def get_patches(self, blocks: Array) -> Patches:
        """Return the patches in these flat blocks, each of which must have one."""
        cells = self._cells[blocks].astype(np.int64)
        return Patches(blocks, cells, self.grid.get_centres(cells), self._cell_counts[blocks] * self.grid.resolution**2)

    def get_nearby_patches(self, low: Array, high: Array, kinds: tuple[int, ...]) -> Patches:
        """Return the patches of these kinds in the blocks that touch the box between two (3,) corners (m)."""
        grid = self.grid
        window = grid.get_block_window(low, high)
        is_selected = np.zeros(FRONTIER + 1, bool)
        is_selected[list(kinds)] = True
        indices = np.nonzero(is_selected[self.kinds.reshape(grid.block_shape)[window]])
        blocks = [index + axis_slice.start for index, axis_slice in zip(indices, window, strict=True)]
        return self.get_patches(np.ravel_multi_index(blocks, grid.block_shape))

    def has_exposed_patch(self) -> bool:
        """Return whether any patch touches free space. The others lie inside solids, or behind walls."""
        cells = self._cells[self.kinds != NONE].astype(np.int64)
        return _is_any_beside_free(self.grid.flags, cells, self._half_width)


@njit(cache=True)
def _is_any_beside_free(flags: Array, cells: Array, half_width: int) -> bool:
    for i, j, k in cells:  # noqa: SIM110 (numba has no any() over a generator)
        if _is_beside_free(flags, i, j, k, half_width):
            return True
    return False


@njit(cache=True)
def _mark_neighbours(blocks: Array, is_stale: Array) -> None:
    for i, j, k in blocks:
        for x in range(max(i - 1, 0), min(i + 2, is_stale.shape[0])):
            for y in range(max(j - 1, 0), min(j + 2, is_stale.shape[1])):
                is_stale[x, y, k] = True
        for z in range(max(k - 2, 0), min(k + 2, is_stale.shape[2])):
            is_stale[i, j, z] = True


@njit(cache=True, inline="always")
def _count_flagged(flags: Array, i: int, j: int, k: int, half_width: int, bits: int) -> int:
    """Return how many cells of the square around [i, j] in layer k have any of `bits`."""
    count = 0
    for x in range(i - half_width, i + half_width + 1):
        for y in range(j - half_width, j + half_width + 1):
            count += flags[x, y, k] & bits != 0
    return count


@njit(cache=True, inline="always")
def _is_beside_free(flags: Array, i: int, j: int, k: int, half_width: int) -> bool:
    """Return whether a free cell touches the two-layer box of a body centred on cell [i, j, k]."""
    column_flags = flags[i, j, k - 1] | flags[i, j, k] | flags[i, j, min(k + 2, flags.shape[2] - 1)]
    step = half_width + 1
    lateral_flags = flags[i - step, j, k] | flags[i + step, j, k] | flags[i, j - step, k] | flags[i, j + step, k]
    return (lateral_flags | column_flags) & FREE != 0


@njit(cache=True)
def _is_unknown(flags: Array, x0: int, x1: int, y0: int, y1: int, z0: int, z1: int) -> bool:
    """Return whether every cell between two corners, both included, is in the grid and neither known nor searched."""
    for i in range(x0, x1 + 1):
        for j in range(y0, y1 + 1):
            for k in range(z0, z1 + 1):
                if k >= flags.shape[2] or flags[i, j, k] & (KNOWN | SEARCHED):
                    return False
    return True


@njit(cache=True)
def _fits_body(flags: Array, i: int, j: int, k: int, half_width: int) -> bool:
    """Return whether the unknown space at cell [i, j, k] could hold a lying body, or an upright one a cell narrower."""
    x0, x1, y0, y1, top = i - half_width, i + half_width, j - half_width, j + half_width, k + 4 * half_width + 1
    if _is_unknown(flags, x0, x1, y0, y1, k, k + 1):
        return True
    return _is_unknown(flags, x0, x1, y0, y1 - 1, k, top) or _is_unknown(flags, x0, x1 - 1, y0, y1, k, top)


@njit(cache=True)
def _classify_blocks(
    flags: Array,
    is_inside: Array,
    layer_kinds: Array,
    is_floor_layer: Array,
    half_width: int,
    blocks: Array,
    kinds: Array,
    cells: Array,
    cell_counts: Array,
) -> None:
    """Write the patch kind, target cell and cell count of each of the flat `blocks`.

    A cell is a target if a body-sized square around it is neither searched nor occupied, and may be supported.
    """
    y_blocks, z_blocks = flags.shape[1] // BLOCK_CELLS, flags.shape[2] // BLOCK_CELLS
    area = (2 * half_width + 1) ** 2
    min_supported = MIN_SUPPORT_FRACTION * area
    for block in blocks:
        block_i, block_j, block_k = block // (y_blocks * z_blocks), block // z_blocks % y_blocks, block % z_blocks
        best_kind, min_offset, count = FRONTIER + 1, 0.0, 0
        for i in range(BLOCK_CELLS * block_i, BLOCK_CELLS * (block_i + 1)):
            for j in range(BLOCK_CELLS * block_j, BLOCK_CELLS * (block_j + 1)):
                for k in range(max(BLOCK_CELLS * block_k, 2), BLOCK_CELLS * (block_k + 1) if is_inside[i, j] else 0):
                    cell_flags, flags_below = flags[i, j, k], flags[i, j, k - 1]
                    if cell_flags & (SEARCHED | OCCUPIED) or not layer_kinds[k] or flags[i, j, k + 1] & OCCUPIED:
                        continue
                    if is_floor_layer[k]:
                        is_supported = _count_flagged(flags, i, j, k - 1, half_width, FREE) <= area - min_supported
                    else:
                        # Without free space over it, an occupied cell may be a ceiling that was seen from below.
                        is_supported = flags_below & OCCUPIED != 0 and (cell_flags | flags[i, j, k + 1]) & FREE != 0
                        is_supported = (
                            is_supported and _count_flagged(flags, i, j, k - 1, half_width, OCCUPIED) >= min_supported
                        )
                    if is_supported:
                        kind = layer_kinds[k]
                        if _count_flagged(flags, i, j, k, half_width, SEARCHED | OCCUPIED):
                            continue
                    else:
                        kind = FRONTIER
                        if cell_flags & FREE or best_kind < kind or not _is_beside_free(flags, i, j, k, half_width):
                            continue
                        if not _fits_body(flags, i, j, k, half_width):
                            continue
                    offset = (i % BLOCK_CELLS - 1.5) ** 2 + (j % BLOCK_CELLS - 1.5) ** 2
                    count = 1 if kind < best_kind else count + (kind == best_kind)
                    if kind < best_kind or (kind == best_kind and offset < min_offset):
                        best_kind, min_offset = kind, offset
                        cells[block, 0], cells[block, 1], cells[block, 2] = i, j, k
        kinds[block], cell_counts[block] = best_kind if count else NONE, count
