"""The graph of the steps that a person can take between the cells of a FloorMap, on a storey and between storeys."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mint_ros.core.geometry import Array
from mint_ros.mapping.storeys import STOREY_TOLERANCE_M
from mint_ros.messages import Floor, FloorMap

MAX_STEP_M = 0.36  # between neighbouring cells: more than a riser with its measurement error, less than a seat
MAX_ELEVATION_M = 2.55  # FloorMap.elevation saturates here
MIN_STAIR_SLOPE = math.tan(math.radians(30))
UNMAPPED_STAIR_COST = 3.0  # factor, so that a route stays on a stair's cells for as long as the plan shows them
LINE_SAMPLE_COUNT = 32
NEIGHBOUR_OFFSETS = ((0, 1), (1, 0), (1, 1), (1, -1))

Edges = tuple[Array, Array, Array]  # the flat cell indices of both ends, and the weighted length in m


def compute_surface_heights(floor_map: FloorMap) -> Array:
    """Return the (storeys, x, y) height in m of each cell's surface."""
    return floor_map.storey_heights[:, None, None] + floor_map.elevation / np.float32(100)


def mask_standing_surfaces(floor_map: FloorMap) -> Array:
    """Return the (storeys, x, y) cells of observed floor, and of raised surfaces that steps connect to it.

    A tread's elevation decides, since its state may be SOLID for its riser, or UNSEEN for the floor under it.
    """
    is_raised = (floor_map.elevation > 0) & (floor_map.floor != Floor.OUTSIDE)
    is_floor = np.isin(floor_map.floor, (Floor.SEEN, Floor.GLIMPSED)) & ~is_raised
    is_candidate = (is_raised | is_floor) & maximum_filter(is_raised, (1, 3, 3))
    is_candidate[:, [0, -1]] = is_candidate[:, :, [0, -1]] = False
    _, labels = connected_components(build_walk_graph(floor_map, np.where(is_candidate, 1.0, np.inf)), directed=False)
    labels = labels.reshape(is_floor.shape)
    return is_floor | (is_candidate & np.isin(labels, labels[is_floor & is_candidate]))


def build_walk_graph(floor_map: FloorMap, costs: Array) -> csr_array:
    """Return the undirected graph over flat cell indices. Each edge weighs its length in m times its cells' cost.

    Args:
        costs: (storeys, x, y) cost per metre. Must be inf in blocked cells and on the x and y borders.
    """
    edges = [*_list_storey_edges(floor_map, costs), *_list_stair_edges(floor_map, costs)]
    first, second, weights = map(np.concatenate, zip(*edges, strict=True))
    return csr_array((weights, (first, second)), shape=(costs.size, costs.size))


def _list_storey_edges(floor_map: FloorMap, costs: Array) -> Iterator[Edges]:
    row_length, heights, costs = costs.shape[2], compute_surface_heights(floor_map).ravel(), costs.ravel()
    is_open = np.isfinite(costs)
    cells = np.flatnonzero(is_open)
    for x_step, y_step in NEIGHBOUR_OFFSETS:
        is_valid = np.ones(len(cells), bool)
        # A diagonal step also needs the two cells beside it, so that it cuts no corner.
        for offset in {x_step * row_length + y_step, x_step * row_length, y_step}:
            is_valid &= is_open[cells + offset] & (np.abs(heights[cells + offset] - heights[cells]) <= MAX_STEP_M)
        first = cells[is_valid]
        second = first + x_step * row_length + y_step
        yield first, second, (costs[first] + costs[second]) / 2 * math.hypot(x_step, y_step) * floor_map.resolution


def _list_stair_edges(floor_map: FloorMap, costs: Array) -> Iterator[Edges]:
    """Join the top of each stair on a storey's plan to the floor of the next storey."""
    is_open, resolution = np.isfinite(costs), floor_map.resolution
    for lower, rise_m in enumerate(np.diff(floor_map.storey_heights).tolist()):
        upper_floor, elevation_m = floor_map.floor[lower + 1], floor_map.elevation[lower] / 100
        # The plan omits the highest steps. They can only go on where the upper storey has no floor.
        cut_off_m = min(MAX_ELEVATION_M, rise_m - STOREY_TOLERANCE_M)
        is_cut_off = (elevation_m >= cut_off_m - MAX_STEP_M) & ~np.isin(upper_floor, (Floor.SEEN, Floor.GLIMPSED))
        tops = np.argwhere(is_open[lower] & (is_cut_off | (rise_m - elevation_m <= MAX_STEP_M)))
        landings = np.argwhere(is_open[lower + 1] & (floor_map.elevation[lower + 1] <= 100 * MAX_STEP_M))
        if not (len(tops) and len(landings)):
            continue
        max_run_cells = 1.5 + (rise_m - elevation_m[tuple(tops.T)]).clip(0) / MIN_STAIR_SLOPE / resolution
        neighbours = KDTree(landings).query_ball_point(tops, max_run_cells)
        starts = tops.repeat([len(indices) for indices in neighbours], axis=0)
        ends = landings[np.concatenate(neighbours).astype(int)]
        is_clear = np.ones(len(starts), bool)
        for fraction in np.linspace(0, 1, LINE_SAMPLE_COUNT):
            is_clear &= upper_floor[tuple(np.rint(starts + fraction * (ends - starts)).astype(int).T)] != Floor.SOLID
        starts, ends = starts[is_clear], ends[is_clear]
        yield (
            np.ravel_multi_index((np.full(len(starts), lower), *starts.T), costs.shape),
            np.ravel_multi_index((np.full(len(ends), lower + 1), *ends.T), costs.shape),
            UNMAPPED_STAIR_COST
            * np.hypot(np.hypot(*(ends - starts).T) * resolution, rise_m - elevation_m[tuple(starts.T)] + resolution),
        )
