"""A sparse graph over the costmap, updated incrementally: one node for each connected component of each block."""

import math
from typing import NamedTuple

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.mapping.grid import BLOCK_CELLS, FREE
from mint_ros.planning.costmap import COST_UNIT, Costmap

MAX_NODES_PER_BLOCK = 4
MAX_NODE_COUNT = 4_000_000
MAX_EDGES = 31  # of one node
NO_NODE = 0  # node 0 is never passable
CENTRE_PREFERENCE = 0.15  # in COST_UNIT per squared cell from the middle of a block
CLIMB_WEIGHT, FIXED_CAMERA_CLIMB_WEIGHT = 1.3, 3.0  # the cost of a vertical metre, relative to a horizontal one

# A block's cells are the bits of a uint64: bit 16 x + 4 y + z. By axis: the bit stride, and the cells at 0 and at 3.
_STRIDES = np.array([16, 4, 1], np.uint64)
_LOW_FACES = np.array([0x000000000000FFFF, 0x000F000F000F000F, 0x1111111111111111], np.uint64)
_HIGH_FACES = _LOW_FACES << np.uint64(3) * _STRIDES
# Cells, and so blocks, are neighbours across a face or an edge.
NEIGHBOUR_OFFSETS = np.array([offset for offset in np.ndindex(3, 3, 3) if 0 < offset.count(1) < 3]) - 1


class Graph(NamedTuple):
    """The roadmap's storage. A block retains its node ids, which are impassable while it has fewer components."""

    block_nodes: Array  # (x, y, z, MAX_NODES_PER_BLOCK) int32
    masks: Array  # (n,) uint64, the cells of each node; 0 while it is impassable
    cells: Array  # (n, 3) int32, the cheapest of them
    positions: Array  # (n, 3) float32 m, its centre
    costs: Array  # (n,) float32 s/m, its cost; inf while the node is impassable
    flags: Array  # (n,) uint8, its flags
    edges: Array  # (n, 1 + MAX_EDGES) int32: the neighbour count, then the neighbours
    node_count: Array  # (1,) int64


class Roadmap:
    """Two cells of the costmap are connected exactly when their nodes are."""

    def __init__(self, costmap: Costmap, *, camera_tilts: bool = True) -> None:
        self.costmap, self.grid = costmap, costmap.grid
        self.climb_weight = CLIMB_WEIGHT if camera_tilts else FIXED_CAMERA_CLIMB_WEIGHT
        capacity = min(MAX_NODES_PER_BLOCK * math.prod(self.grid.block_shape), MAX_NODE_COUNT) + 1
        self.graph = Graph(
            np.zeros((*self.grid.block_shape, MAX_NODES_PER_BLOCK), np.int32),
            np.zeros(capacity, np.uint64),
            np.zeros((capacity, 3), np.int32),
            np.zeros((capacity, 3), np.float32),
            np.zeros(capacity, np.float32),
            np.zeros(capacity, np.uint8),
            np.zeros((capacity, 1 + MAX_EDGES), np.int32),
            np.ones(1, np.int64),
        )
        self.graph.costs[NO_NODE] = np.inf

    def __len__(self) -> int:
        return int(self.graph.node_count[0])

    @property
    def positions(self) -> Array:
        """(n, 3) float32 m."""
        return self.graph.positions[: len(self)]

    @property
    def costs(self) -> Array:
        """(n,) float32 s/m; inf for an impassable node."""
        return self.graph.costs[: len(self)]

    @property
    def flags(self) -> Array:
        """(n,) uint8 cell flags."""
        return self.graph.flags[: len(self)]

    @property
    def is_mapped(self) -> Array:
        """(n,) bool: the node has been seen to be free."""
        return self.flags & FREE > 0

    def update(self, blocks: Array) -> None:
        """Rebuild the nodes and edges of the (n, 3) blocks from the costmap."""
        _update_graph(self.graph, blocks, self.costmap.costs, self.grid.flags, self.grid.origin, self.grid.resolution)

    def get_node(self, cell: Array) -> int:
        """Return the node that holds the cell at a (3,) index, or NO_NODE."""
        (i, x), (j, y), (k, z) = (divmod(index, BLOCK_CELLS) for index in cell.tolist())
        nodes = self.graph.block_nodes[i, j, k].tolist()
        return next((node for node in nodes if int(self.graph.masks[node]) >> (16 * x + 4 * y + z) & 1), NO_NODE)


@njit(cache=True, inline="always")
def _dilate_mask(mask: np.uint64, axis: int) -> np.uint64:
    return mask | (mask & ~_HIGH_FACES[axis]) << _STRIDES[axis] | (mask & ~_LOW_FACES[axis]) >> _STRIDES[axis]


@njit(cache=True)
def _find_component(passable: np.uint64) -> np.uint64:
    """Return the connected cells that include the lowest bit of `passable`."""
    component, previous = passable & (~passable + np.uint64(1)), np.uint64(0)
    while component != previous:
        previous, along_x = component, _dilate_mask(component, 0)
        component = passable & (
            _dilate_mask(along_x, 1) | _dilate_mask(along_x, 2) | _dilate_mask(_dilate_mask(component, 1), 2)
        )
    return component


@njit(cache=True)
def _get_touched_cells(mask: np.uint64, offset: Array) -> np.uint64:
    """Return the cells of the block at the (3,) offset that are neighbours of those in `mask`."""
    for axis in range(3):
        if offset[axis] > 0:
            mask = (mask & _HIGH_FACES[axis]) >> np.uint64(3) * _STRIDES[axis]
        elif offset[axis] < 0:
            mask = (mask & _LOW_FACES[axis]) << np.uint64(3) * _STRIDES[axis]
    touched = mask
    for axis in range(3 if abs(offset[0]) + abs(offset[1]) + abs(offset[2]) == 1 else 0):
        touched |= mask if offset[axis] else _dilate_mask(mask, axis)
    return touched


@njit(cache=True)
def _disconnect_node(edges: Array, node: int) -> None:
    for slot in range(1, edges[node, 0] + 1):
        neighbour = edges[node, slot]
        for neighbour_slot in range(1, edges[neighbour, 0] + 1):
            if edges[neighbour, neighbour_slot] == node:
                edges[neighbour, neighbour_slot] = edges[neighbour, edges[neighbour, 0]]
                edges[neighbour, 0] -= 1
                break
    edges[node, 0] = 0


@njit(cache=True)
def _connect_nodes(edges: Array, node: int, neighbour: int) -> None:
    for slot in range(1, edges[node, 0] + 1):
        if edges[node, slot] == neighbour:
            return
    if max(edges[node, 0], edges[neighbour, 0]) < MAX_EDGES:
        edges[node, 0], edges[neighbour, 0] = edges[node, 0] + 1, edges[neighbour, 0] + 1
        edges[node, edges[node, 0]], edges[neighbour, edges[neighbour, 0]] = neighbour, node


@njit(cache=True)
def _update_graph(graph: Graph, blocks: Array, costs: Array, flags: Array, origin: Array, resolution: float) -> None:
    block_nodes, masks, edges = graph.block_nodes, graph.masks, graph.edges
    changed_nodes, changed_count = np.empty(MAX_NODES_PER_BLOCK * len(blocks), np.int32), 0
    block_costs = np.empty(BLOCK_CELLS**3, np.uint8)
    for i, j, k in blocks:
        unassigned_mask = np.uint64(0)
        for bit in range(BLOCK_CELLS**3):
            block_costs[bit] = costs[4 * i + (bit >> 4), 4 * j + (bit >> 2 & 3), 4 * k + (bit & 3)]
            unassigned_mask |= np.uint64(block_costs[bit] > 0) << np.uint64(bit)
        for component_index in range(MAX_NODES_PER_BLOCK):
            mask, node = _find_component(unassigned_mask), block_nodes[i, j, k, component_index]
            unassigned_mask &= ~mask
            if not node:
                if not mask or graph.node_count[0] == len(masks):
                    break
                node = block_nodes[i, j, k, component_index] = graph.node_count[0]
                graph.node_count[0] += 1
            if mask != masks[node]:
                masks[node], changed_nodes[changed_count] = mask, node
                changed_count += 1
                _disconnect_node(edges, node)
            best_bit, min_score = 0, np.inf
            for bit in range(BLOCK_CELLS**3 if mask else 0):
                score = block_costs[bit] + CENTRE_PREFERENCE * (((bit >> 4) - 1.5) ** 2 + ((bit >> 2 & 3) - 1.5) ** 2)
                if mask >> np.uint64(bit) & np.uint64(1) and score < min_score:
                    best_bit, min_score = bit, score
            cell = 4 * i + (best_bit >> 4), 4 * j + (best_bit >> 2 & 3), 4 * k + (best_bit & 3)
            graph.costs[node], graph.flags[node] = block_costs[best_bit] * COST_UNIT if mask else np.inf, flags[cell]
            for axis in range(3):
                graph.cells[node, axis] = cell[axis]
                graph.positions[node, axis] = origin[axis] + (cell[axis] + 0.5) * resolution
    for node in changed_nodes[:changed_count]:
        for index in range(len(NEIGHBOUR_OFFSETS) if masks[node] else 0):
            offset = NEIGHBOUR_OFFSETS[index]
            i, j = graph.cells[node, 0] // 4 + offset[0], graph.cells[node, 1] // 4 + offset[1]
            k = graph.cells[node, 2] // 4 + offset[2]
            if 0 <= i < block_nodes.shape[0] and 0 <= j < block_nodes.shape[1] and 0 <= k < block_nodes.shape[2]:
                touched = _get_touched_cells(masks[node], offset)
                for component_index in range(MAX_NODES_PER_BLOCK):
                    if touched & masks[block_nodes[i, j, k, component_index]]:
                        _connect_nodes(edges, node, block_nodes[i, j, k, component_index])
