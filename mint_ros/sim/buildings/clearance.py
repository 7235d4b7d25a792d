"""The distance to the nearest solid, on a 3D grid that is fine enough for a 0.76 m door."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.sim.buildings.surfaces import Surfaces, triangulate_boxes

MIN_CLEARANCE_CM = round(100 * airframe.RADIUS_M) + 10
MAX_CLEARANCE_CM = 49  # distances saturate here, at about twice the drone's radius
BLOCK_M = 0.2  # the vertical spacing of cells, and the edge length of a block
# Cells along a block's horizontal edge. 4 puts a cell in the 0.06 m that the drone's centre has in a 0.76 m door.
# Smaller values apply only above MAX_CELL_COUNT; they may miss a narrow opening.
SUBDIVISIONS = (4, 2, 1)
MAX_CELL_COUNT = 120_000_000

Window = tuple[slice, slice, slice]


class ClearanceGrid:
    """Distances within [0, size] to the floor, ceiling, outer walls, boxes and triangles.

    Attributes:
        distance_cm: (z, x, y) uint8, rounded down and saturated at MAX_CLEARANCE_CM.
        x, y, z: The cells' coordinates in m.
        surfaces: The boxes and triangles, for ray queries.
    """

    def __init__(self, size: Sequence[float], boxes: Array, triangles: Array) -> None:
        """`boxes` is (n, 2, 3) minimum and maximum corners; `triangles` is (m, 3, 3)."""
        self.surfaces = Surfaces(np.concatenate([triangulate_boxes(boxes), triangles]))
        self.z = np.arange(2 * BLOCK_M, size[2] - MIN_CLEARANCE_CM / 100 + 1e-6, BLOCK_M)
        block_counts = [math.ceil(side / BLOCK_M) for side in size[:2]]
        block_count = len(self.z) * math.prod(block_counts)
        self.subdivision = next((n for n in SUBDIVISIONS if block_count * n * n <= MAX_CELL_COUNT), 1)
        self.x, self.y = (
            (np.arange(count * self.subdivision) + 0.5) * BLOCK_M / self.subdivision for count in block_counts
        )
        x_cm, y_cm, z_cm = (
            _quantize_distance(np.minimum(axis, side - axis))
            for axis, side in zip((self.x, self.y, self.z), size, strict=True)
        )
        self.distance_cm = np.minimum(z_cm[:, None, None], np.minimum(x_cm[:, None], y_cm))
        for low, high in boxes:
            window, distances = self.compute_box_distances(low, high, MAX_CLEARANCE_CM / 100)
            np.minimum(self.distance_cm[window], _quantize_distance(distances), out=self.distance_cm[window])
        if len(triangles):
            self._add_triangles(Surfaces(triangles))

    @property
    def is_free(self) -> Array:
        """(z, x, y) bool: where the drone's centre may be."""
        return self.distance_cm >= MIN_CLEARANCE_CM

    def find_cells(self, points: ArrayLike) -> tuple[Array, Array, Array]:
        """Return the (z, x, y) indices of the cell nearest to each of (..., 3) points."""
        x, y, z = (
            ((axis[:-1] + axis[1:]) / 2).searchsorted(values)
            for axis, values in zip((self.x, self.y, self.z), np.moveaxis(np.asarray(points), -1, 0), strict=True)
        )
        return z, x, y

    def get_window(self, low: ArrayLike, high: ArrayLike) -> Window:
        """Return the (z, x, y) slices of the cells between two (x, y, z) corners."""
        x, y, z = (
            slice(*axis.searchsorted(limits))
            for axis, limits in zip((self.x, self.y, self.z), np.column_stack([low, high]), strict=True)
        )
        return z, x, y

    def compute_box_distances(self, low: Array, high: Array, max_distance_m: float) -> tuple[Window, Array]:
        """Return the window of cells within `max_distance_m` of a box, and their distances to it."""
        window = self.get_window(low - max_distance_m, high + max_distance_m)
        z, x, y = (
            ((values[part] - values[part].clip(low[axis], high[axis])) ** 2).astype(np.float32)
            for values, part, axis in zip((self.z, self.x, self.y), window, (2, 0, 1), strict=True)
        )
        return window, np.sqrt(z[:, None, None] + (x[:, None] + y))

    def _add_triangles(self, surfaces: Surfaces) -> None:
        """Query each block's centre, then the cells of only those blocks that the minimum clearance may cross."""
        n = self.subdivision
        block_x, block_y = (axis.reshape(-1, n).mean(axis=1) for axis in (self.x, self.y))
        block_radius_m = math.hypot(block_x[0] - self.x[0], block_y[0] - self.y[0])
        for level, z in zip(self.distance_cm, self.z, strict=True):
            centres = np.stack(np.broadcast_arrays(block_x[:, None], block_y, z), axis=-1)
            distances = surfaces.compute_distances(centres).repeat(n, axis=0).repeat(n, axis=1)
            i, j = np.nonzero(abs(distances - MIN_CLEARANCE_CM / 100) <= block_radius_m)
            if len(i):
                distances[i, j] = surfaces.compute_distances(np.stack(np.broadcast_arrays(self.x[i], self.y[j], z), -1))
            np.minimum(level, _quantize_distance(distances), out=level)


def _quantize_distance(distances_m: Array) -> Array:
    return (100 * distances_m + 1e-3).clip(0, MAX_CLEARANCE_CM).astype(np.uint8)
