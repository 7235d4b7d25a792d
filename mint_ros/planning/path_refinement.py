"""Converts a path of roadmap nodes to waypoints: A* over the cells around its first metres, then shortcutting."""

import heapq
import math

import numpy as np

from mint_ros.core.geometry import Array, compute_arc_lengths
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import BLOCK_CELLS
from mint_ros.planning.costmap import COST_UNIT, ESCAPE_COST, MIN_COST, Costmap
from mint_ros.planning.line_of_sight import has_line_of_sight, interpolate_cell
from mint_ros.planning.roadmap import NEIGHBOUR_OFFSETS, Roadmap

# Beyond this the waypoints are the nodes themselves; the path is replanned long before they are reached
HORIZON_M = 7.0
HEURISTIC_WEIGHT = 1.15  # few cells are as cheap as MIN_COST
SHORTCUT_TOLERANCE = 1.02
MAX_ESCAPE_M = 2.4


def refine_path(roadmap: Roadmap, position: Array, start_cell: Array, nodes: Array) -> Array:
    """Return (n, 3) waypoints (m) from the (3,) position along `nodes`, the first of which is at or by `start_cell`."""
    grid, costs = roadmap.grid, roadmap.costmap.costs
    near_count = max(1, int(np.searchsorted(compute_arc_lengths(roadmap.positions[nodes]), HORIZON_M)))
    corridor = np.vstack([start_cell, roadmap.graph.cells[nodes[:near_count]]]).astype(np.int64)
    cells = _search_corridor(costs, corridor, roadmap.climb_weight)
    waypoints = grid.get_centres(cells[_shortcut_path(costs, cells, roadmap.climb_weight)])
    # The first cell's centre is a waypoint only if the drone is not in that cell.
    first = int(len(waypoints) > 1 and abs(waypoints[0] - position).max() <= grid.resolution)
    return np.vstack([position, waypoints[first:], roadmap.positions[nodes[near_count:]]])


def find_nearest_passable(costmap: Costmap, point: Array) -> Array:
    """Return the (3,) index of the passable cell nearest to a (3,) point with nothing solid between; else its own."""
    grid = costmap.grid
    return _find_nearest_passable(
        costmap.costs, grid.flags, grid.get_indices(point), int(MAX_ESCAPE_M / grid.resolution)
    )


def predict_cell(costmap: Costmap, start_cell: Array, displacement: Array) -> Array:
    """Return the last freely passable cell along a (3,) displacement (m) from `start_cell`."""
    return _predict_cell(costmap.costs, start_cell, displacement / costmap.grid.resolution)


@njit(cache=True)
def _find_nearest_passable(costs: Array, flags: Array, cell: Array, max_radius: int) -> Array:
    nearest_cell, min_squared_distance, candidate = cell.copy(), max_radius**2 + 1, cell.copy()
    for radius in (0, 1, 3, max_radius):
        for i in range(max(cell[0] - radius, 0), min(cell[0] + radius + 1, costs.shape[0])):
            for j in range(max(cell[1] - radius, 0), min(cell[1] + radius + 1, costs.shape[1])):
                for k in range(max(cell[2] - radius, 0), min(cell[2] + radius + 1, costs.shape[2])):
                    squared_distance = (i - cell[0]) ** 2 + (j - cell[1]) ** 2 + (k - cell[2]) ** 2
                    candidate[0], candidate[1], candidate[2] = i, j, k
                    if (
                        costs[i, j, k]
                        and squared_distance < min_squared_distance
                        and has_line_of_sight(flags, candidate, cell)
                    ):
                        nearest_cell[:], min_squared_distance = candidate, squared_distance
        if min_squared_distance <= max_radius**2:
            break
    return nearest_cell


@njit(cache=True)
def _predict_cell(costs: Array, start: Array, displacement: Array) -> Array:
    cell, sample_count = start.copy(), 1 + int(2 * np.abs(displacement).max())
    for sample in range(1, sample_count + 1):
        i, j, k = interpolate_cell(start, displacement[0], displacement[1], displacement[2], sample / sample_count)
        is_inside = 0 <= i < costs.shape[0] and 0 <= j < costs.shape[1] and 0 <= k < costs.shape[2]
        if not (is_inside and 0 < costs[i, j, k] < ESCAPE_COST):
            break
        cell[0], cell[1], cell[2] = i, j, k
    return cell


@njit(cache=True)
def _search_corridor(costs: Array, corridor: Array, climb_weight: float) -> Array:
    """Return the (n, 3) cells from the first of the (m, 3) `corridor` cells to the last, within a block of them."""
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for axis in range(3):
        low[axis] = max(corridor[:, axis].min() // BLOCK_CELLS - 1, 0) * BLOCK_CELLS
        high[axis] = min((corridor[:, axis].max() // BLOCK_CELLS + 2) * BLOCK_CELLS, costs.shape[axis])
    # A local copy with an impassable border, in which a neighbour is a fixed index offset.
    x_count, y_count, z_count = high - low + 2
    local_costs = np.zeros((x_count, y_count, z_count), np.uint8)
    for cell in corridor:
        first, stop = np.maximum((cell // BLOCK_CELLS - 1) * BLOCK_CELLS, low), np.minimum((cell // 4 + 2) * 4, high)
        for i in range(first[0], stop[0]):
            for j in range(first[1], stop[1]):
                for k in range(first[2], stop[2]):
                    local_costs[i - low[0] + 1, j - low[1] + 1, k - low[2] + 1] = costs[i, j, k]
    flat_costs, strides = local_costs.ravel(), np.array([y_count * z_count, z_count, 1])
    moves = (NEIGHBOUR_OFFSETS * strides).sum(axis=1)
    lengths = np.sqrt(((NEIGHBOUR_OFFSETS * np.array([1.0, 1.0, climb_weight])) ** 2).sum(axis=1))
    goal_x, goal_y, goal_z = corridor[-1] - low + 1
    start, goal = ((corridor[0] - low + 1) * strides).sum(), ((corridor[-1] - low + 1) * strides).sum()
    scores, parent_moves = np.full(len(flat_costs), np.inf, np.float32), np.empty(len(flat_costs), np.uint8)
    scores[start], queue = 0, [(0.0, start)]
    while queue and queue[0][1] != goal:
        index = heapq.heappop(queue)[1]
        cell_cost, flat_costs[index] = flat_costs[index], 0
        x, y, z = index // strides[0] - goal_x, index // z_count % y_count - goal_y, index % z_count - goal_z
        for move in range(len(moves) if cell_cost else 0):
            neighbour = index + moves[move]
            score = scores[index] + lengths[move] * (cell_cost + flat_costs[neighbour]) / 2
            if flat_costs[neighbour] and score < scores[neighbour]:
                scores[neighbour], parent_moves[neighbour] = score, move
                dx, dy, dz = (
                    x + NEIGHBOUR_OFFSETS[move, 0],
                    y + NEIGHBOUR_OFFSETS[move, 1],
                    z + NEIGHBOUR_OFFSETS[move, 2],
                )
                heuristic = math.sqrt(dx * dx + dy * dy + (climb_weight * dz) ** 2) * MIN_COST / COST_UNIT
                heapq.heappush(queue, (score + HEURISTIC_WEIGHT * heuristic, neighbour))
    indices = [goal if len(queue) else start]
    while indices[-1] != start:
        indices.append(indices[-1] - moves[parent_moves[indices[-1]]])
    cells = np.empty((len(indices), 3), np.int64)
    for row, index in enumerate(indices[::-1]):
        cells[row, 0], cells[row, 1], cells[row, 2] = index // strides[0], index // z_count % y_count, index % z_count
    return cells + low - 1


@njit(cache=True)
def _compute_line_cost(costs: Array, start: Array, end: Array, climb_weight: float) -> float:
    """Return the mean cost times the length in cells, along the line between two (3,) cells; inf if it is blocked."""
    dx, dy, dz = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    sample_count, cost_sum = 2 * max(abs(dx), abs(dy), abs(dz), 1), 0
    for sample in range(sample_count):
        cost = costs[interpolate_cell(start, dx, dy, dz, (sample + 0.5) / sample_count)]
        if not cost:
            return np.inf
        cost_sum += cost
    return cost_sum / sample_count * math.sqrt(dx * dx + dy * dy + (climb_weight * dz) ** 2)


@njit(cache=True)
def _shortcut_path(costs: Array, cells: Array, climb_weight: float) -> Array:
    """Return which of the (n, 3) cells to keep, skipping those that a straight line passes at no more cost."""
    cumulative_costs = np.zeros(len(cells))
    for index in range(1, len(cells)):
        cumulative_costs[index] = cumulative_costs[index - 1] + _compute_line_cost(
            costs, cells[index - 1], cells[index], climb_weight
        )
    is_waypoint, first = np.arange(len(cells)) == 0, 0
    while first < len(cells) - 1:
        last = len(cells) - 1
        while last > first + 1:
            max_cost = SHORTCUT_TOLERANCE * (cumulative_costs[last] - cumulative_costs[first])
            if _compute_line_cost(costs, cells[first], cells[last], climb_weight) <= max_cost:
                break
            last -= 1
        is_waypoint[last], first = True, last
    return is_waypoint
