"""Features for each of the agent's four directions, computed on the maze graph from the emulator's RAM.

A row has three parts: a breadth-first scan that may pass through the rectangle, the same scan with the rectangle
blocked, and features common to both. None of them depends on the rectangle's descriptor.
"""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.games.pacman import maze, ram_addresses
from mint_ros.games.pacman.maze import ANY_HEADING, DOWN, LEFT, RIGHT, UNREACHABLE_DISTANCE, UP

SCAN_FEATURE_COUNT = 9  # features per scan
FOOD_DISTANCE, FOOD_DISTANCE_SCALE = 7, 30  # a column of each scan, and its normalization in nodes
RECTANGLE_AHEAD, ENTERING, REWARD_PENDING, IS_LEGAL = range(2 * SCAN_FEATURE_COUNT, 2 * SCAN_FEATURE_COUNT + 4)
FEATURE_COUNT = 2 * SCAN_FEATURE_COUNT + 13

HORIZON = 30  # maximum scan depth, in nodes
GHOST_TIME_PER_NODE = 1.4  # relative to the agent's time per node
COLLISION_DISTANCE = 2.0  # in nodes
FINAL_PHASE_TICKS, TICKS_PER_NODE = 40, 3.3  # of the pill timer
HEADINGS = (RIGHT, LEFT, DOWN, UP)


def compute_features(ram: Array, site: int, reward_pending: bool) -> Array:
    """Compute the (4, FEATURE_COUNT) float32 features from the (128,) `ram`.

    Rows are in the order of `maze.ACTIONS`. The row of a blocked direction is zero.
    """
    graph = maze.POINTS, maze.NEIGHBOURS, maze.NEAREST_NODE, maze.DISTANCES
    return _compute_features_kernel(ram, maze.SITE_NODES[site], reward_pending, maze.PELLETS, maze.PILLS, *graph)


@njit(cache=True)
def _compute_proximity(distance: float) -> float:
    return 4.0 / (4.0 + distance) if distance < UNREACHABLE_DISTANCE else 0.0


@njit(cache=True)
def _find_enclosing_nodes(
    x: np.int64, y: np.int64, heading: int, points: Array, neighbours: Array, nearest: Array
) -> tuple[int, int]:
    """Return the nodes behind and ahead of the agent; they are equal when it is exactly on a node."""
    node = nearest[x, y]
    east, south = x - points[node, 0], y - points[node, 1]
    if east == 0 and south == 0:
        return node, node
    side = RIGHT if east > 0 else LEFT if east < 0 else DOWN if south > 0 else UP
    adjacent_node = neighbours[node, side] if neighbours[node, side] >= 0 else node
    return (node, adjacent_node) if side == heading else (adjacent_node, node)


@njit(cache=True)
def _compute_food_distances(food: Array, blocked_nodes: Array, neighbours: Array) -> Array:
    distances, queue = np.full(len(food), UNREACHABLE_DISTANCE), np.empty(len(food), np.int64)
    head = tail = 0
    for node in np.flatnonzero(food):
        distances[node], queue[tail] = 0, node
        tail += 1
    while head < tail:
        node = queue[head]
        head += 1
        for direction in range(4):
            neighbour = neighbours[node, direction]
            if (
                neighbour >= 0
                and distances[neighbour] == UNREACHABLE_DISTANCE
                and neighbour != blocked_nodes[0]
                and neighbour != blocked_nodes[1]
            ):
                distances[neighbour], queue[tail] = distances[node] + 1, neighbour
                tail += 1
    return distances


@njit(cache=True)
def _scan_direction(
    row: Array,
    origin: int,
    first_node: int,
    start_distance: float,
    blocked_nodes: Array,
    items: Array,
    ghost_arrival_times: Array,
    neighbours: Array,
) -> None:
    """Accumulate features into `row` by BFS from `first_node` over the nodes that the agent reaches before any ghost.

    `items` is the (3, nodes) mask of pellets, pills and edible ghosts.
    """
    depth, queue = np.full(len(ghost_arrival_times), -1, np.int8), np.empty(len(ghost_arrival_times), np.int16)
    depth[origin], depth[first_node], queue[0], head, tail = 0, 0, first_node, 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        arrival_time = start_distance + depth[node]
        if ghost_arrival_times[node] <= arrival_time or node == blocked_nodes[0] or node == blocked_nodes[1]:
            continue
        for item in range(3):
            if items[item, node]:
                row[item] = max(row[item], _compute_proximity(arrival_time))
        row[3] += items[0, node] * _compute_proximity(arrival_time) / 3
        row[4] += 1 / 100
        row[5] = depth[node] / HORIZON
        for direction in range(4):
            neighbour = neighbours[node, direction]
            if neighbour >= 0 and depth[neighbour] < 0 and depth[node] < HORIZON:
                depth[neighbour], queue[tail] = depth[node] + 1, neighbour
                tail += 1


@njit(cache=True)
def _compute_features_kernel(
    ram: Array,
    site: Array,
    reward_pending: bool,
    pellets: Array,
    pills: Array,
    points: Array,
    neighbours: Array,
    nearest: Array,
    distances: Array,
) -> Array:
    items = np.zeros((3, len(points)), np.bool_)
    for byte in range(16):
        for bit in range(8):
            if ram[ram_addresses.PELLETS + byte] >> bit & 1 and pellets[byte, bit] >= 0:
                items[0, pellets[byte, bit]] = True
    for pill in range(4):
        items[1, pills[pill, 0]] = items[1, pills[pill, 1]] = ram[ram_addresses.PILLS] >> (2 + pill) & 1
    food = items[0] | items[1]

    edible_range = 0.0  # nodes that the agent can cover while ghosts stay harmless
    if ram[ram_addresses.PILLS] & ram_addresses.EDIBLE:
        edible_range = (
            ram[ram_addresses.TIMER]
            + (FINAL_PHASE_TICKS if ram[ram_addresses.PILLS] & ram_addresses.EARLY_IN_PILL else 0)
        ) / TICKS_PER_NODE
    # Earliest arrival of a harmful ghost at each node
    ghost_arrival_times = np.full(len(points), float(UNREACHABLE_DISTANCE))
    ghost_nodes = []
    for ghost in range(1, 5):
        node, state = (
            nearest[ram[ram_addresses.X + ghost], ram[ram_addresses.Y + ghost]],
            ram[ram_addresses.HEADING + ghost],
        )
        if edible_range > 10:
            items[2, node] |= not state & ram_addresses.EATEN
        elif not (state & ram_addresses.EATEN and edible_range > 0):
            ghost_nodes.append(node)
            ghost_distances = distances[node, HEADINGS[state >> 6]]
            for target in range(len(points)):
                ghost_arrival_times[target] = min(
                    ghost_arrival_times[target], (ghost_distances[target] - COLLISION_DISTANCE) * GHOST_TIME_PER_NODE
                )

    x, y, heading = (
        np.int64(ram[ram_addresses.X]),
        np.int64(ram[ram_addresses.Y]),
        HEADINGS[ram[ram_addresses.HEADING] >> 6],
    )
    previous_node, next_node = _find_enclosing_nodes(x, y, heading, points, neighbours, nearest)
    inside = x == points[site[0], 0] and points[site[0], 1] <= y <= points[site[1], 1]
    blocked_node_sets = (np.full(2, -1), np.full(2, -1) if inside else site)
    food_distances = (
        _compute_food_distances(food, blocked_node_sets[0], neighbours),
        _compute_food_distances(food, blocked_node_sets[1], neighbours),
    )

    rows = np.zeros((4, FEATURE_COUNT), np.float32)
    for direction in range(4):
        # Between nodes, a turn takes effect at the node ahead.
        origin, first_node = next_node, neighbours[next_node, direction]
        if previous_node != next_node and first_node == previous_node:
            origin, first_node = next_node, previous_node
        elif previous_node != next_node and neighbours[previous_node, direction] == next_node:
            if neighbours[next_node, direction] < 0:
                continue  # a corner: the turning action also covers this edge, and does not stall
            origin, first_node = previous_node, next_node
        if first_node < 0:
            continue
        row, start_distance = rows[direction], (abs(points[first_node, 0] - x) + abs(points[first_node, 1] - y)) / 4
        for scan_index in range(2):
            scan_features = row[scan_index * SCAN_FEATURE_COUNT :]
            _scan_direction(
                scan_features,
                origin,
                first_node,
                start_distance,
                blocked_node_sets[scan_index],
                items,
                ghost_arrival_times,
                neighbours,
            )
            food_distance = food_distances[scan_index][first_node] + start_distance
            if first_node != previous_node and food[next_node]:
                food_distance = (abs(points[next_node, 0] - x) + abs(points[next_node, 1] - y)) / 4
            scan_features[6], scan_features[FOOD_DISTANCE] = (
                _compute_proximity(food_distance),
                min(food_distance, 3 * FOOD_DISTANCE_SCALE) / FOOD_DISTANCE_SCALE,
            )
            scan_features[8] = food_distance  # temporary, until all four directions are known
        site_distance = (
            min(distances[first_node, direction, site[0]], distances[first_node, direction, site[1]]) + start_distance
        )
        row[RECTANGLE_AHEAD] = 0 if inside else max(0.0, 1 - site_distance / 16)
        # Approximate probability that this step enters it
        row[ENTERING] = 0 if inside else min(max(2 - 2 * site_distance, 0), 1)
        row[REWARD_PENDING], row[IS_LEGAL] = reward_pending, 1
        shared_features = row[IS_LEGAL + 1 :]
        shared_features[0], shared_features[1] = direction == heading, direction == 3 - heading
        shared_features[2] = min(max(ghost_arrival_times[first_node] - start_distance, -4), 12) / 8
        for node in ghost_nodes:
            shared_features[3] = max(
                shared_features[3], _compute_proximity(distances[first_node, direction, node] + start_distance)
            )
            shared_features[4] = max(
                shared_features[4], _compute_proximity(distances[first_node, ANY_HEADING, node] + start_distance)
            )
            shared_features[5] += _compute_proximity(distances[first_node, ANY_HEADING, node] + start_distance) / 2
        shared_features[6], shared_features[7], shared_features[8] = (
            edible_range / 60,
            food.sum() / 130,
            items[1].sum() / 8,
        )
    for column in (8, SCAN_FEATURE_COUNT + 8):  # convert to a flag: this direction has the shortest path to food
        min_distance = np.where(rows[:, IS_LEGAL] > 0, rows[:, column], np.inf).min()
        rows[:, column] = (rows[:, column] <= min_distance) * rows[:, IS_LEGAL]
    return rows
