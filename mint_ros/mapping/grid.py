"""The cell grid: the part of the 3D map that planners and reports read, and that is published as `MapUpdate`."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mint_ros.core.geometry import Array, Point
from mint_ros.core.jit import njit
from mint_ros.mapping.storeys import get_storey_index
from mint_ros.messages import MapUpdate

BLOCK_CELLS = 4  # along each edge of a block
# The grid starts this many cells before the map frame's origin. The x and y border holds outer walls that drift has
# moved. The z offset puts the ground floor in the middle of a voxel, so that depth noise stays in one layer.
ORIGIN_CELLS = (-4.0, -4.0, -1.75)
DEFAULT_RESOLUTION_M = 0.2
FINE_BELOW_RADIUS_M = 0.2  # a smaller drone fits openings that the default resolution cannot represent

# Bits of the flags channel. A cell with neither FREE nor OCCUPIED is unknown.
FREE = 1
OCCUPIED = 2
SEARCHED = 4  # a detector has evaluated the surface just under this cell
VISITED = 8  # the drone's centre has been in this cell
SMOKE = 16  # probably smoky
SMOKE_CORE = 32  # in or beside smoke that depth could not see through
INCONCLUSIVE = 64  # with SEARCHED: the detector could have missed a person there
KNOWN = FREE | OCCUPIED

# The proximity channel is MAX_CLEARANCE_UNITS minus the clearance, so that zero-filled memory means open space.
UNITS_PER_CELL = 32
MAX_CLEARANCE_UNITS = 144
# The surface channel is the position of the highest surface point in an occupied cell: (x * 6 + y) * 6 + z.
SURFACE_STEPS = 6
PROBE_HEIGHT_M = 0.12  # above a surface; any lying person is taller


def select_resolution(radius_m: float) -> float:
    """Return the cell edge (m) for a drone of this radius."""
    return DEFAULT_RESOLUTION_M / 2 if radius_m < FINE_BELOW_RADIUS_M else DEFAULT_RESOLUTION_M


class CellGrid:
    """Three uint8 channels over the search area: `flags`, `proximity` and `surface`, each (x, y, z).

    Unexplored parts are zero pages that the operating system has not allocated.
    """

    def __init__(self, size: Point, resolution: float = DEFAULT_RESOLUTION_M) -> None:
        """`size` is the search area's extent in m, and `resolution` the cell edge in m."""
        self.size, self.resolution = size, resolution
        self.origin = np.multiply(ORIGIN_CELLS, resolution)  # (3,) m, the lowest corner of cell [0, 0, 0]
        cell_counts = np.divide(size, resolution) - ORIGIN_CELLS + (BLOCK_CELLS, BLOCK_CELLS, 1)
        self.block_shape = tuple(math.ceil(count / BLOCK_CELLS - 1e-6) for count in cell_counts)
        self.shape = tuple(count * BLOCK_CELLS for count in self.block_shape)
        self._max_index = np.subtract(self.shape, 1.0)
        self.channels = np.zeros((3, *self.shape), np.uint8)
        self.flags, self.proximity, self.surface = self.channels
        self.storey_heights = np.zeros(1, np.float32)

    @property
    def floor_shape(self) -> tuple[int, int]:
        """The x and y cell counts of the search area, without the border."""
        return math.ceil(self.size[0] / self.resolution - 1e-6), math.ceil(self.size[1] / self.resolution - 1e-6)

    @property
    def floor_window(self) -> tuple[slice, slice]:
        """The x and y slices of the search area, without the border."""
        x_count, y_count = self.floor_shape
        return slice(BLOCK_CELLS, BLOCK_CELLS + x_count), slice(BLOCK_CELLS, BLOCK_CELLS + y_count)

    def add_storey(self, z: float) -> None:
        """Insert a storey whose floor is at height `z` (m)."""
        self.storey_heights = np.sort(np.append(self.storey_heights, np.float32(z)))

    def set_flag(self, indices: Array, flag: int) -> None:
        """Set the bit `flag` of the cells at (n, 3) indices."""
        self.flags[tuple(indices.T)] |= flag

    def get_indices(self, points: ArrayLike) -> Array:
        """Return the (..., 3) indices of the cells at (..., 3) points (m), clipped to the grid."""
        return np.minimum(np.maximum((np.asarray(points) - self.origin) / self.resolution, 0), self._max_index).astype(
            int
        )

    def get_centres(self, indices: ArrayLike) -> Array:
        """Return the (..., 3) centres (m) of the cells at (..., 3) indices."""
        return self.origin + (np.asarray(indices) + 0.5) * self.resolution

    def get_layer(self, z: float) -> int:
        """Return the z index of the cells at height `z` (m), clipped to the grid."""
        return min(max(int((z - self.origin[2]) / self.resolution), 0), self.shape[2] - 1)

    def get_floor_layers(self) -> Array:
        """Return the (storeys,) z index of the lowest cells that are wholly above each storey's floor."""
        return np.array([min(self.get_layer(z) + 1, self.shape[2] - 2) for z in self.storey_heights.tolist()])

    def get_block_window(self, low: Array, high: Array) -> tuple[slice, ...]:
        """Return the slices of the blocks that touch the box between two (3,) corners (m)."""
        first, last = (self.get_indices([low, high]) // BLOCK_CELLS).tolist()
        return tuple(slice(start, stop + 1) for start, stop in zip(first, last, strict=True))

    def get_surface_points(self, indices: Array) -> Array:
        """Return the (n, 3) surface points (m) of the occupied cells at (n, 3) indices."""
        steps = np.stack(np.unravel_index(self.surface[tuple(indices.T)], (SURFACE_STEPS,) * 3), axis=-1)
        return self.origin + (indices + (steps + 0.5) / SURFACE_STEPS) * self.resolution

    def get_ground_z(self, position: Array) -> float:
        """Return the height (m) of the surface under the (3,) position; where none was seen, of the storey's floor."""
        i, j, k = self.get_indices(position).tolist()
        column = self.flags[i, j].tolist()
        while k and column[k] & (FREE | VISITED) and not column[k] & OCCUPIED:
            k -= 1
        bottom_z = float(self.origin[2]) + k * self.resolution
        if column[k] & OCCUPIED:
            return bottom_z + (int(self.surface[i, j, k]) % SURFACE_STEPS + 0.5) / SURFACE_STEPS * self.resolution
        return float(self.storey_heights[get_storey_index(self.storey_heights, bottom_z + self.resolution / 2)])

    def get_searched_points(self) -> Array:
        """Return an (n, 3) point (m) on each cell-sized patch of surface where a person would have been detected.

        A patch adjacent to one that could hide a person is excluded, since a body that rests there may extend over it.
        """
        is_floor_layer = np.zeros(self.shape[2], bool)
        is_floor_layer[self.get_floor_layers()] = True
        indices = _find_searched_supports(self.flags, is_floor_layer)
        points = self.get_centres(indices)
        is_measured = self.flags[tuple(indices.T)] & OCCUPIED > 0
        points[is_measured, 2] = self.get_surface_points(indices[is_measured])[:, 2]
        storeys = np.searchsorted(self.get_floor_layers(), indices[~is_measured, 2] + 1)
        points[~is_measured, 2] = self.storey_heights[storeys]
        return points[((points[:, :2] > 0) & (points[:, :2] < self.size[:2])).all(axis=1)]

    def apply_update(self, update: MapUpdate) -> None:
        """Overwrite the blocks that `update` holds. Raises ValueError if it belongs to another grid."""
        if not math.isclose(update.resolution, self.resolution):
            raise ValueError(f"the map update has resolution {update.resolution:g} m, expected {self.resolution:g} m")
        if len(update.blocks):
            blocks = np.array(update.blocks, np.int64, order="C")
            if blocks.min() < 0 or (blocks >= self.block_shape).any():
                raise ValueError(f"the map update has blocks outside the grid of {self.block_shape} blocks")
            _copy_blocks(self.channels, blocks, np.array(update.cells, np.uint8, order="C"), True)
        self.storey_heights = np.array(update.storey_heights, np.float32)

    def make_update(
        self,
        t: float,
        blocks: Array | None = None,
        fires: Array | None = None,
        keep_out: Array | None = None,
        shift: Point = (0.0, 0.0, 0.0),
    ) -> MapUpdate:
        """Return the update that holds the (n, 3) `blocks`; by default, every block that is not empty."""
        if blocks is None:
            by_block = self.channels.view(np.uint32).reshape(
                3, -1, BLOCK_CELLS, self.block_shape[1], BLOCK_CELLS, self.block_shape[2]
            )
            blocks = np.argwhere(by_block.any(axis=(0, 2, 4)))
        fires = np.empty((0, 4), np.float32) if fires is None else fires
        keep_out = np.empty((0, 7), np.float32) if keep_out is None else keep_out
        cells = np.empty((len(blocks), 3, BLOCK_CELLS, BLOCK_CELLS, BLOCK_CELLS), np.uint8)
        _copy_blocks(self.channels, np.array(blocks, np.int64, order="C"), cells, False)
        return MapUpdate(
            t, self.resolution, blocks.astype(np.int32), cells, self.storey_heights, fires, keep_out, shift
        )


def merge_updates(older: MapUpdate, newer: MapUpdate) -> MapUpdate:
    """Return one update that has the effect of applying `older` and then `newer`."""
    strides = np.array([1 << 40, 1 << 20, 1])
    is_retained = ~np.isin(older.blocks @ strides, newer.blocks @ strides)
    return replace(
        newer,
        blocks=np.concatenate([older.blocks[is_retained], newer.blocks]),
        cells=np.concatenate([older.cells[is_retained], newer.cells]),
    )


@njit(cache=True)
def is_cleared(cell_flags: int) -> bool:
    """Return whether a person on a surface just under a cell with these flags would have been detected."""
    return cell_flags & (SEARCHED | INCONCLUSIVE) == SEARCHED


@njit(cache=True)
def _copy_blocks(channels: Array, blocks: Array, cells: Array, to_grid: bool) -> None:
    """Copy the (n, 3) blocks between the grid's channels and (n, 3, 4, 4, 4) `cells`, a column of four at a time."""
    columns, block_columns = channels.view(np.uint32), cells.view(np.uint32)
    for index, (i, j, k) in enumerate(blocks):
        for channel in range(3):
            for x in range(BLOCK_CELLS):
                for y in range(BLOCK_CELLS):
                    if to_grid:
                        columns[channel, 4 * i + x, 4 * j + y, k] = block_columns[index, channel, x, y, 0]
                    else:
                        block_columns[index, channel, x, y, 0] = columns[channel, 4 * i + x, 4 * j + y, k]


@njit(cache=True)
def _find_searched_supports(flags: Array, is_floor_layer: Array) -> Array:
    """Return the (n, 3) indices of the cells that hold, or are presumed to hold, a searched surface."""
    support_cells = [(0, 0, 0)]
    for i in range(1, flags.shape[0] - 1):
        for j in range(1, flags.shape[1] - 1):
            for k in range(1, flags.shape[2] - 1):
                flags_below = flags[i, j, k - 1]
                is_supported = flags_below & OCCUPIED or (is_floor_layer[k] and not flags_below & FREE)
                if not is_supported or flags[i, j, k] & (SEARCHED | INCONCLUSIVE | OCCUPIED) != SEARCHED:
                    continue
                is_clear = not flags[i, j, k + 1] & OCCUPIED
                for x, y in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                    is_clear &= is_cleared(flags[x, y, k]) or (flags[x, y, k] | flags[x, y, k + 1]) & OCCUPIED != 0
                if is_clear:
                    support_cells.append((i, j, k - 1))
    return np.array(support_cells)[1:]
