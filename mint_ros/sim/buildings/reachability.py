"""Ground-truth reachability of positions and visibility of people, for the generator and the importers."""

import itertools
import math
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse

from mint_ros.core.geometry import Array
from mint_ros.sim.buildings.clearance import BLOCK_M, MAX_CLEARANCE_CM, ClearanceGrid
from mint_ros.sim.buildings.surfaces import UP
from mint_ros.sim.scenario import PERSONAL_SPACE_M, Person, Scenario

MAX_VIEW_RANGE_M = 2.8  # to a person's centre: the scorer's 3 m, less a margin
MIN_VIEWPOINT_COUNT = 25  # nodes: 1 m² of floor
FIRE_MARGIN_M = 0.3  # beyond a fire's radius, up to the ceiling
SMOKE_MARGIN_M = 0.4
MAX_SMOKE_DENSITY = 2.75  # per metre; above it, the depth camera cannot measure the drone's own height of free space
TAKEOFF_HEIGHT_M = 1.0
# Cost per metre where the clearance is under MAX_CLEARANCE_CM. It adds about 1.5 m to each pass through a door.
NARROW_COST_FACTOR = 3.0
# Graph edges, in blocks. With the knight's moves, a path is at most 3% longer than the straight line.
MOVES = ((1, 0), (0, 1), (1, 1), (1, -1), (2, 1), (2, -1), (1, 2), (1, -2))


def label_components(is_free: Array) -> Array:
    """Label the connected components of a (z, x, y) mask: 8-connected horizontally, and straight up and down."""
    structure = ndimage.generate_binary_structure(3, 1)
    structure[1] = True
    return ndimage.label(is_free, structure)[0]


class ReachableSpace:
    """The positions of the drone's centre that are connected to the home position.

    They keep MIN_CLEARANCE_CM from solids and PERSONAL_SPACE_M from people, and avoid fires and dense smoke.
    For path lengths, each vertical run of reachable blocks is one node of `graph`.

    Attributes:
        is_reachable: (z, x, y) bool, on the cells of `grid`.
        home_node: The node above the home position, or -1 if the drone cannot take off.
    """

    def __init__(self, scenario: Scenario, grid: ClearanceGrid | None = None) -> None:
        """Pass `grid` to reuse the clearance of a scenario that has the same solids and meshes."""
        self.grid = grid = grid or ClearanceGrid(scenario.size, scenario.obstacles, scenario.triangles)
        is_free = grid.is_free
        for low, high, margin_m in self._list_keepout_boxes(scenario):
            window, distances = grid.compute_box_distances(low, high, margin_m)
            is_free[window] &= distances >= margin_m
        labels = label_components(is_free)
        takeoff_position = np.array([*scenario.home.at, TAKEOFF_HEIGHT_M])
        self.is_reachable = is_free & (labels == labels[grid.find_cells(takeoff_position)])

        block_clearance_cm = _reduce_blocks(grid.distance_cm * self.is_reachable, grid.subdivision).transpose(1, 2, 0)
        is_block_reachable = block_clearance_cm > 0
        self._is_run_start = np.diff(is_block_reachable.astype(np.int8), axis=2, prepend=0) > 0
        run_indices = self._is_run_start.cumsum(dtype=np.int32).reshape(is_block_reachable.shape) - 1
        self._nodes = np.where(is_block_reachable, run_indices, -1)  # (x, y, z) blocks
        self._is_narrow = np.ones(np.count_nonzero(self._is_run_start), dtype=bool)
        self._is_narrow[self._nodes[block_clearance_cm >= MAX_CLEARANCE_CM]] = False
        self.home_node = int(self.find_nodes(takeoff_position))

    def find_nodes(self, points: Array) -> Array:
        """Return the node at each of (..., 3) points, or -1 where the drone cannot go."""
        level, i, j = self.grid.find_cells(points)
        return self._nodes[i // self.grid.subdivision, j // self.grid.subdivision, level]

    def find_viewpoints(self, person: Person) -> Array:
        """Return the nodes with a line of sight to the person's centre, within MAX_VIEW_RANGE_M."""
        centre = np.array(person.centre)
        nodes, points = self._sample_box(centre - MAX_VIEW_RANGE_M, centre + MAX_VIEW_RANGE_M)
        is_near = np.linalg.norm(points - centre, axis=1) <= MAX_VIEW_RANGE_M
        if not is_near.any():
            return nodes[is_near]
        return np.unique(nodes[is_near][self.grid.surfaces.cast_rays(centre, points[is_near] - centre) > 1])

    def find_central_node(self, low: Array, high: Array) -> int | None:
        """Return the node nearest to the centre of a box, or None if the drone cannot enter the box."""
        nodes, points = self._sample_box(low, high)
        return int(nodes[np.linalg.norm(points - (low + high) / 2, axis=1).argmin()]) if len(nodes) else None

    @cached_property
    def graph(self) -> sparse.csr_array:
        """Symmetric edge costs: the horizontal length in m, times NARROW_COST_FACTOR in narrow space.

        No edge crosses a wall, because the clearance on its two sides is wider than any move.
        """
        nodes, is_run_start = (
            np.pad(array, ((2, 2), (2, 2), (0, 0))) for array in (self._nodes + 1, self._is_run_start)
        )
        cost_factors = np.where(self._is_narrow, NARROW_COST_FACTOR, 1.0)
        i, j, level = np.nonzero(is_run_start)
        sources, targets, costs = [], [], []
        # Two runs overlap if one contains the other's start. If they start at the same level, one sign finds them.
        for (east, north), sign in itertools.product(MOVES, (1, -1)):
            neighbours = i + sign * east, j + sign * north, level
            is_edge = (nodes[neighbours] > 0) & ((sign > 0) | ~is_run_start[neighbours])
            sources.append(np.flatnonzero(is_edge).astype(np.int32))
            targets.append(nodes[neighbours][is_edge] - 1)
            costs.append(
                BLOCK_M * math.hypot(east, north) * (cost_factors[sources[-1]] + cost_factors[targets[-1]]) / 2
            )
        pairs = np.concatenate(sources + targets), np.concatenate(targets + sources)
        return sparse.csr_array((np.concatenate(costs * 2), pairs), shape=(len(i), len(i)))

    def _sample_box(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the (n,) nodes and (n, 3) positions of one reachable cell per block in a box."""
        grid, n = self.grid, self.grid.subdivision
        z, x, y = grid.get_window(low, high)
        level, i, j = np.nonzero(self.is_reachable[z, x, y][:, ::n, ::n])
        level, i, j = z.start + level, x.start + n * i, y.start + n * j
        return self._nodes[i // n, j // n, level], np.column_stack([grid.x[i], grid.y[j], grid.z[level]])

    def _list_keepout_boxes(self, scenario: Scenario) -> list[tuple[Array, Array, float]]:
        """Return the minimum corner, the maximum corner and the required distance of each hazard."""
        boxes = [(point, point, PERSONAL_SPACE_M) for person in scenario.people for point in person.axis]
        for fire in scenario.fires:
            centre, margin_m = np.array(fire.at), fire.radius + FIRE_MARGIN_M
            headroom_m = min(self.grid.surfaces.cast_rays([centre], UP)[0], scenario.size[2] + margin_m)
            boxes.append((centre, centre + UP * max(headroom_m - margin_m / 2, 0), margin_m))
        return boxes + [(low, high, SMOKE_MARGIN_M) for low, high in _find_dense_smoke(scenario)]


def _find_dense_smoke(scenario: Scenario) -> list[tuple[Array, Array]]:
    """Return the corners of boxes that cover where the summed density exceeds MAX_SMOKE_DENSITY at the start."""
    if not scenario.smoke:
        return []
    corners = np.array([(box.min, box.max) for box in scenario.smoke])
    edges = [np.unique(corners[..., axis]) for axis in range(3)]
    density = np.zeros([len(coordinates) - 1 for coordinates in edges])
    for box, limits in zip(scenario.smoke, corners, strict=True):
        density[tuple(slice(*coordinates.searchsorted(limits[:, axis])) for axis, coordinates in enumerate(edges))] += (
            box.density
        )
    bounds = [
        np.array([coordinates[start : start + 2] for coordinates, start in zip(edges, index, strict=True)])
        for index in np.argwhere(density > MAX_SMOKE_DENSITY)
    ]
    return [(coordinates[:, 0], coordinates[:, 1]) for coordinates in bounds]


def _reduce_blocks(values: Array, subdivision: int) -> Array:
    """Return the maximum of a (z, x, y) array over each block."""
    rows = np.maximum.reduce([values[:, offset::subdivision] for offset in range(subdivision)])
    return np.maximum.reduce([rows[:, :, offset::subdivision] for offset in range(subdivision)])
