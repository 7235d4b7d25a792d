"""The tours that set a scenario's battery. Costs are in metres, as in `ReachableSpace.graph`."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, shortest_path

from mint_ros.core.geometry import Array
from mint_ros.sim.buildings.reachability import ReachableSpace

BATTERY_BASE_S = 70.0
BATTERY_S_PER_M = 2.0
FULL_BATTERY_S = 600.0
NEIGHBOUR_RANGE_M = 25.0  # paths between stops that are further apart are chained through other stops


def compute_battery_s(tour_m: float, climb_m: float) -> float:
    """Return the flight time for a tour whose highest floor is `climb_m` above the home position."""
    return float(math.ceil(BATTERY_BASE_S + BATTERY_S_PER_M * (tour_m + 2 * climb_m)))


def compute_optimal_tour_cost(space: ReachableSpace, viewpoints: Sequence[Array]) -> float:
    """Return the cost of the shortest closed tour from the home position through one node of each set."""
    # Held-Karp: costs[subset][node] is the cost of the shortest path to the node that has visited those sets.
    costs = [dijkstra(space.graph, indices=space.home_node)]
    for subset in range(1, 2 ** len(viewpoints)):
        start_costs = np.full(space.graph.shape[0], np.inf)
        for index, nodes in enumerate(viewpoints):
            if subset >> index & 1:
                start_costs[nodes] = np.minimum(start_costs[nodes], costs[subset ^ 1 << index][nodes])
        costs.append(_propagate_costs(space.graph, start_costs))
    return float(costs[-1][space.home_node])


def compute_coverage_tour_cost(space: ReachableSpace, stops: Sequence[int]) -> float:
    """Return the cost of a closed tour from the home position through all `stops`: nearest neighbour, then 2-opt."""
    graph, nodes = space.graph, np.unique([space.home_node, *stops])
    direct_costs = np.array([dijkstra(graph, indices=node, limit=NEIGHBOUR_RANGE_M)[nodes] for node in nodes])
    pair_costs = shortest_path(direct_costs, directed=False)
    if np.isinf(pair_costs).any():
        pair_costs = np.array([dijkstra(graph, indices=node)[nodes] for node in nodes])
    order = [0]
    while len(order) < len(nodes):
        order.append(int(np.where(np.isin(np.arange(len(nodes)), order), np.inf, pair_costs[order[-1]]).argmin()))
    while True:
        successors = np.roll(order, -1)
        edge_costs = pair_costs[order, successors]
        savings = np.triu(
            edge_costs[:, None]
            + edge_costs
            - pair_costs[np.ix_(order, order)]
            - pair_costs[np.ix_(successors, successors)],
            2,
        )
        first, last = np.unravel_index(savings.argmax(), savings.shape)
        if savings[first, last] < 1e-6:
            return float(edge_costs.sum())
        order[first + 1 : last + 1] = order[last:first:-1]


def _propagate_costs(graph: sparse.csr_array, start_costs: Array) -> Array:
    """Return the minimum cost of each node, given the initial cost of each source (inf for other nodes)."""
    sources, node_count = np.flatnonzero(np.isfinite(start_costs)).astype(np.int32), len(start_costs)
    # One extra node has an edge to every source.
    rows = np.append(graph.indptr, np.int32(graph.nnz + len(sources)))
    extended = np.append(graph.data, start_costs[sources]), np.append(graph.indices, sources), rows
    return dijkstra(sparse.csr_array(extended, shape=(node_count + 1,) * 2), indices=node_count)[:node_count]
