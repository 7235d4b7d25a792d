"""The return path, the flight time that it requires, and alternative landing sites."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import FREE, OCCUPIED, SEARCHED, SMOKE
from mint_ros.mapping.storeys import get_storey_index
from mint_ros.planning.costmap import CRUISE_HEIGHT_M, MIN_HEIGHT_M
from mint_ros.planning.graph_search import compute_cost_field
from mint_ros.planning.path_refinement import find_nearest_passable, refine_path
from mint_ros.planning.roadmap import Roadmap

UNMAPPED_FACTOR = 4.0  # the return path stays in mapped space, unless that is a long detour
SLOW_FLIGHT_FACTOR = 1.2  # allows for corners and turns, which the roadmap's costs omit
RESERVE_S = 13.0  # to turn and land, with a safety margin
LANDING_CLEARANCE_M = 0.35  # beyond the drone's radius
MAX_LANDING_HEIGHT_M = 2.0  # of the node that a landing starts from


class ReturnPlan:
    """The paths from every node to one landing site, for one state of the roadmap."""

    def __init__(self, roadmap: Roadmap, site: Array) -> None:
        """`site` is the (3,) landing point (m) on a floor.

        If the space above it is blocked, the nearest other is used.
        """
        self._roadmap = roadmap
        approach_point = np.array([*site[:2], site[2] + CRUISE_HEIGHT_M])
        cell = find_nearest_passable(roadmap.costmap, approach_point)
        node, costs = (
            roadmap.get_node(cell),
            roadmap.costs * np.where(roadmap.is_mapped, 1, np.float32(UNMAPPED_FACTOR)),
        )
        if abs(cell - roadmap.grid.get_indices(approach_point))[:2].max() > 0 and (
            alternative_site := find_landing_site(roadmap, node)
        ):
            site, node = alternative_site
        self.site = site
        self._field = compute_cost_field(roadmap, [node], costs)

    def get_return_time_s(self, start_node: int) -> float:
        """Return the flight time that must be left at `start_node` for the drone to land; inf with no path."""
        times = self._field.times
        return float(times[start_node]) * SLOW_FLIGHT_FACTOR + RESERVE_S if start_node < len(times) else math.inf

    def compute_departure_deadlines(self, start_node: int, remaining_s: float, outward_times: Array) -> Array:
        """Return the (nodes,) seconds from now by which each node must be left, given the times to fly there."""
        # Flying to an unmapped node maps the path to it, so at worst the drone returns along its outward path.
        return_times, mapped_times = outward_times + self._field.times[start_node], self._field.times
        np.minimum(return_times[: len(mapped_times)], mapped_times, out=return_times[: len(mapped_times)])
        return remaining_s - return_times * SLOW_FLIGHT_FACTOR - RESERVE_S

    def plan_path(self, position: Array, start_cell: Array) -> Array:
        """Return the (n, 3) waypoints (m) from the (3,) position to above the site. The roadmap must be unchanged."""
        nodes = self._field.trace_path(self._roadmap.get_node(start_cell))
        waypoints = refine_path(self._roadmap, position, start_cell, nodes)
        return np.vstack([waypoints[:-1], [*self.site[:2], waypoints[-1, 2]]])


def find_landing_site(roadmap: Roadmap, start_node: int) -> tuple[Array, int] | None:
    """Return the nearest (3,) floor point (m) by flight time that is clear of smoke and keep-outs, and the node above
    it.
    """
    grid, times = roadmap.grid, compute_cost_field(roadmap, [start_node]).times
    nodes = np.flatnonzero(roadmap.is_mapped & (times < np.inf))
    storeys = get_storey_index(grid.storey_heights, roadmap.positions[nodes, 2])
    heights_m = roadmap.positions[nodes, 2] - grid.storey_heights[storeys]
    order = np.flatnonzero((heights_m > MIN_HEIGHT_M) & (heights_m < MAX_LANDING_HEIGHT_M))
    order = order[times[nodes[order]].argsort()]
    nodes, storeys = nodes[order], storeys[order]
    sizes = (
        round((roadmap.costmap.radius_m + LANDING_CLEARANCE_M) / grid.resolution),
        round(MIN_HEIGHT_M / grid.resolution),
    )
    cells, floor_layers = roadmap.graph.cells[nodes], grid.get_floor_layers()[storeys]
    index = _find_clear_column(grid.flags, roadmap.costmap.costs, cells, floor_layers, *sizes)
    if index < 0:
        return None
    return np.array([*roadmap.positions[nodes[index], :2], grid.storey_heights[storeys[index]]], float), int(
        nodes[index]
    )


@njit(cache=True)
def _find_clear_column(
    flags: Array, costs: Array, cells: Array, floor_layers: Array, half_width: int, min_height: int
) -> int:
    """Return the index of the first of the (n, 3) cells with searched floor and free space under it, or -1."""
    for index, (x, y, z) in enumerate(cells):
        floor = floor_layers[index]
        columns = flags[max(x - half_width, 0) : x + half_width + 1, max(y - half_width, 0) : y + half_width + 1]
        if (columns[:, :, floor] & (SEARCHED | OCCUPIED) != SEARCHED).any() or (columns[:, :, floor - 1] & FREE).any():
            continue
        is_free = (columns[:, :, floor + 1 : z + 1] & (FREE | SMOKE) == FREE).all()
        if is_free and costs[x, y, floor + min_height + 1 : z + 1].all():
            return index
    return -1
