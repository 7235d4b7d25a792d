"""The maze of Atari 2600 Pacman as a graph, in the game's own coordinates: x from 4 to 148, y (down) from 0 to 77."""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit

UP, RIGHT, LEFT, DOWN = range(4)  # the joystick's order; the reverse of d is 3 - d
ACTIONS = ("go up", "go right", "go left", "go down")
UNREACHABLE_DISTANCE = 999  # distance to an unreachable node

ROW_SPACING = 11
_COLUMNS = range(4, 149, 4)
_CORRIDOR_Y_OFFSETS = (4, 7)  # the nodes of a vertical corridor, relative to its upper row
_EVEN_ROW_CORRIDOR_X = (4, 24, 36, 52, 64, 88, 100, 116, 128, 148)  # vertical corridors below rows 0, 2, 4 and 6
_ODD_ROW_CORRIDOR_X = (16, 36, 64, 88, 116, 136)  # and below rows 1, 3 and 5


def _build_points() -> list[tuple[int, int]]:
    points = []
    for row in range(8):
        walls = (28, 32, 120, 124) if row % 2 else (56, 60, 92, 96)
        ghost_house = range(68, 88) if row == 3 else ()
        points += [(x, row * ROW_SPACING) for x in _COLUMNS if x not in walls and x not in ghost_house]
    for row in range(7):
        columns = _ODD_ROW_CORRIDOR_X if row % 2 else _EVEN_ROW_CORRIDOR_X
        points += [(x, row * ROW_SPACING + y_offset) for x in columns for y_offset in _CORRIDOR_Y_OFFSETS]
    return points


POINTS = np.array(_build_points())  # (nodes, 2), about 4 units apart
NODE_BY_POINT = {(int(x), int(y)): node for node, (x, y) in enumerate(POINTS)}


def _build_neighbours() -> Array:
    neighbours = np.full((len(POINTS), 4), -1)
    for (x, y), node in NODE_BY_POINT.items():
        if (east := NODE_BY_POINT.get((x + 4, y))) is not None:
            neighbours[node, RIGHT], neighbours[east, LEFT] = east, node
        if (south := NODE_BY_POINT.get((x, y + 4), NODE_BY_POINT.get((x, y + 3)))) is not None:
            neighbours[node, DOWN], neighbours[south, UP] = south, node
    return neighbours


def _build_nearest_node_table() -> Array:
    x, y = np.mgrid[:160, :100].astype(np.int16)
    points = POINTS.astype(np.int16)
    nearest = (abs(x[..., None] - points[:, 0]) + abs(y[..., None] - points[:, 1])).argmin(axis=2)
    nearest[65:88, 3 * ROW_SPACING] = NODE_BY_POINT[88, 3 * ROW_SPACING]  # the ghost house opens to the right
    return nearest


@njit(cache=True)
def _compute_distances(neighbours: Array) -> Array:
    node_count = len(neighbours)
    distances = np.full((node_count, 5, node_count), UNREACHABLE_DISTANCE, np.int16)
    queue = np.empty(node_count, np.int64)
    for start in range(node_count):
        for heading in range(5):
            start_distances = distances[start, heading]
            start_distances[start], queue[0], head, tail = 0, start, 0, 1
            while head < tail:
                node = queue[head]
                head += 1
                for direction in range(4):
                    neighbour = neighbours[node, direction]
                    if (
                        neighbour >= 0
                        and start_distances[neighbour] == UNREACHABLE_DISTANCE
                        and (node != start or direction != 3 - heading)
                    ):
                        start_distances[neighbour], queue[tail] = start_distances[node] + 1, neighbour
                        tail += 1
    return distances


def _build_pellet_table() -> Array:
    odd_rows, even_rows = (7, 5, 3, 1), (0, 6, 4, 2)
    groups = (
        (odd_rows, (72, 64, 56, 48, 40, 24, 16, 8)),
        (odd_rows, (148, 140, 132, 116, 108, 100, 92, 84)),
        (even_rows, (76, 68, 48, 40, 32, 24, 16, 8)),
        (even_rows, (148, 140, 132, 124, 116, 108, 88, 80)),
    )
    return np.array(
        [[NODE_BY_POINT.get((x, row * ROW_SPACING), -1) for x in columns] for rows, columns in groups for row in rows]
    )


NEIGHBOURS = _build_neighbours()  # (nodes, 4), -1 at a wall
NEAREST_NODE = _build_nearest_node_table()  # [x, y] -> node
ANY_HEADING = 4
# [from, heading, to] without turning back at the start; ANY_HEADING allows that
DISTANCES = _compute_distances(NEIGHBOURS)
PELLETS = _build_pellet_table()  # [byte, bit] of the pellet RAM -> node, or -1 in the ghost house
PILLS = np.array(  # [bit, 2] of the game's pill memory -> the nodes on either side of the pill
    [
        [NODE_BY_POINT[x, y + y_offset] for y_offset in _CORRIDOR_Y_OFFSETS]
        for x, y in ((148, 66), (148, 0), (4, 66), (4, 0))
    ]
)

# Candidate sites for the rectangle: (x, min y, max y) of each corridor that joins two bands of the maze. These hold no
# pellet, so a maze can be cleared even when the rectangle is closed.
SITES = np.array([(x, row * ROW_SPACING + 4, row * ROW_SPACING + 7) for row in (1, 3, 5) for x in _ODD_ROW_CORRIDOR_X])
SITE_NODES = np.array([(NODE_BY_POINT[x, top], NODE_BY_POINT[x, bottom]) for x, top, bottom in SITES])
