"""Minimum flight times over the roadmap."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mint_ros.core.geometry import Array, Scalar
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import BLOCK_CELLS
from mint_ros.planning.costmap import MIN_COST
from mint_ros.planning.roadmap import NO_NODE, Roadmap

BUCKET_COUNT = 4096


@dataclass(frozen=True)
class CostField:
    """The fastest path from the nearest source to every node. Arrays are (nodes,)."""

    times: Array  # float32 s; inf where there is no path
    parents: Array  # int32, the previous node on the path; NO_NODE at a source
    sources: Array  # int32, the index of the source that the path starts at; -1 for none

    def trace_path(self, node: int) -> Array:
        """Return the nodes from `node` to its source; only `node` if there is no path."""
        return _trace_path(self.parents, int(node))


def compute_cost_field(roadmap: Roadmap, sources: ArrayLike, costs: Array | None = None, goal: int = -1) -> CostField:
    """Run Dijkstra's search from the source nodes.

    Args:
        costs: (nodes,) float32 s/m, in place of the roadmap's own.
        goal: Stop on reaching this node. Times greater than its own are then not final.
    """
    node_count, graph = len(roadmap), roadmap.graph
    field = CostField(
        np.full(node_count, np.inf, np.float32), np.zeros(node_count, np.int32), np.full(node_count, -1, np.int32)
    )
    metric = graph.positions, roadmap.costs if costs is None else costs, np.float32(roadmap.climb_weight)
    bucket_s = np.float32(MIN_COST * roadmap.grid.resolution)
    _run_dijkstra(graph.edges, *metric, np.array(sources, np.int64), int(goal), bucket_s, *vars(field).values())
    return field


def find_path(roadmap: Roadmap, start: int, goal: int, costs: Array | None = None) -> tuple[Array, float]:
    """Return the nodes from `start` to `goal`, and their flight time in s; inf where there is no path."""
    field = compute_cost_field(roadmap, [start], costs, goal)
    return field.trace_path(goal)[::-1], float(field.times[goal])


def find_large_components(roadmap: Roadmap, nodes: Array, min_area_m2: float) -> Array:
    """Return the (m, 3) positions of those `nodes` in connected groups of at least about this floor area.

    `nodes` must ascend, and include every neighbour of each.
    """
    edges = roadmap.graph.edges[nodes]
    rows, slots = np.nonzero(np.arange(edges.shape[1] - 1) < edges[:, :1])
    adjacency = csr_array(
        (np.ones(len(rows)), (rows, np.searchsorted(nodes, edges[rows, slots + 1]))), (len(nodes),) * 2
    )
    labels = connected_components(adjacency, directed=False)[1]
    node_m2 = (BLOCK_CELLS * roadmap.grid.resolution) ** 2
    return roadmap.positions[nodes[np.bincount(labels)[labels] * node_m2 >= min_area_m2]].astype(float)


def compute_travel_times(roadmap: Roadmap, nodes: Array, costs: Array) -> Array:
    """Return the (n, n) flight times between n nodes, from one search: paths are chained through neighbouring nodes."""
    field, graph = compute_cost_field(roadmap, nodes, costs), roadmap.graph
    metric = graph.positions, costs, np.float32(roadmap.climb_weight)
    return _compute_pairwise_times(graph.edges, *metric, field.times, field.sources, np.array(nodes, np.int64))


@njit(cache=True, inline="always")
def _compute_edge_time(positions: Array, costs: Array, climb_weight: Scalar, node: Scalar, neighbour: Scalar) -> float:
    x, y = positions[node, 0] - positions[neighbour, 0], positions[node, 1] - positions[neighbour, 1]
    z = (positions[node, 2] - positions[neighbour, 2]) * climb_weight
    return math.sqrt(x * x + y * y + z * z) * (costs[node] + costs[neighbour]) * np.float32(0.5)


@njit(cache=True)
def _run_dijkstra(
    edges: Array,
    positions: Array,
    costs: Array,
    climb_weight: Scalar,
    source_nodes: Array,
    goal: int,
    bucket_s: Scalar,
    times: Array,
    parents: Array,
    sources: Array,
) -> None:
    """Run Dijkstra's search with a circular bucket queue, each bucket no wider than the cheapest edge."""
    bucket_heads, is_closed = np.full(BUCKET_COUNT, -1, np.int32), np.zeros(len(times), np.bool_)
    entries = np.empty((edges.shape[1] * len(times) + len(source_nodes), 2), np.int32)  # a node, and the next entry
    entry_count = pending_count = bucket = 0
    for index, source in enumerate(source_nodes):
        if costs[source] < np.inf and sources[source] < 0:
            times[source], sources[source] = 0, index
            entries[entry_count, 0], entries[entry_count, 1], bucket_heads[0] = source, bucket_heads[0], entry_count
            entry_count, pending_count = entry_count + 1, pending_count + 1
    while pending_count:
        entry = bucket_heads[bucket % BUCKET_COUNT]
        if entry < 0:
            bucket += 1
            continue
        node, bucket_heads[bucket % BUCKET_COUNT] = np.uint32(entries[entry, 0]), entries[entry, 1]
        pending_count -= 1
        if node == goal:
            return
        if is_closed[node]:
            continue
        is_closed[node] = True
        for slot in range(1, edges[node, 0] + 1):
            neighbour = np.uint32(edges[node, slot])
            if is_closed[neighbour]:
                continue
            arrival = times[node] + _compute_edge_time(positions, costs, climb_weight, node, neighbour)
            if arrival < times[neighbour]:
                times[neighbour], parents[neighbour], sources[neighbour] = arrival, node, sources[node]
                ring_index = min(max(int(arrival / bucket_s), bucket), bucket + BUCKET_COUNT - 1) % BUCKET_COUNT
                entries[entry_count, 0], entries[entry_count, 1] = neighbour, bucket_heads[ring_index]
                bucket_heads[ring_index], entry_count, pending_count = entry_count, entry_count + 1, pending_count + 1


@njit(cache=True)
def _trace_path(parents: Array, node: int) -> Array:
    nodes = [node]
    while parents[nodes[-1]] != NO_NODE:
        nodes.append(int(parents[nodes[-1]]))
    return np.array(nodes)


@njit(cache=True)
def _compute_pairwise_times(
    edges: Array, positions: Array, costs: Array, climb_weight: Scalar, times: Array, sources: Array, nodes: Array
) -> Array:
    pair_times = np.full((len(nodes), len(nodes)), np.inf, np.float32)
    for index, node in enumerate(nodes):
        pair_times[index, index] = 0
        nearest_source = sources[node]
        if nearest_source >= 0:
            pair_times[index, nearest_source] = pair_times[nearest_source, index] = 0
    for node in range(len(times)):
        node_source = sources[node]
        for slot in range(1, edges[node, 0] + 1 if node_source >= 0 else 0):
            neighbour = np.uint32(edges[node, slot])
            if sources[neighbour] > node_source:
                path_time = (
                    times[node] + _compute_edge_time(positions, costs, climb_weight, node, neighbour) + times[neighbour]
                )
                pair_times[node_source, sources[neighbour]] = pair_times[sources[neighbour], node_source] = min(
                    pair_times[node_source, sources[neighbour]], path_time
                )
    for via in range(len(nodes)):
        times_from_via = pair_times[via].copy()
        for start in range(len(nodes)):
            time_to_via, row = pair_times[start, via], pair_times[start]
            for end in range(len(nodes)):
                row[end] = min(row[end], time_to_via + times_from_via[end])
    return pair_times
