"""Generate random mazes in which the objects affect the optimal route."""

import numpy as np

from mint_ros.errors import InputError
from mint_ros.games.minigrid.layout import MAX_SIDE, Layout

LOOP_PROBABILITY = 0.45  # fraction of a perfect maze's inner walls that are removed, to create alternative paths
MAX_ATTEMPTS = 1000


def generate_layout(seed: int, object_count: int = 3, *, rooms: tuple[int, int] = (3, 5)) -> Layout:
    """Generate a maze of `rooms` (rows, columns) cells separated by walls, from a top-left start to a top-right goal.

    Objects are placed in the openings between rooms, more often near the top. A path that avoids them all always
    exists.
    """
    if not (0 <= object_count <= 9 and 2 <= min(rooms) <= max(rooms) < MAX_SIDE // 2):
        raise InputError(f"a generated layout has 0 to 9 objects and 2 to {MAX_SIDE // 2 - 1} rooms a side")
    rng = np.random.default_rng([seed, object_count])
    for _ in range(MAX_ATTEMPTS):
        symbols = np.full((2 * rooms[0] + 1, 2 * rooms[1] + 1), "#")
        symbols[1::2, 1::2] = "."
        component_ids = np.arange(symbols.size).reshape(symbols.shape)
        inner_walls = [
            (row, column) for row, column in np.argwhere(symbols[1:-1, 1:-1] == "#") + 1 if (row + column) % 2
        ]
        for row, column in rng.permutation(inner_walls):  # Kruskal's algorithm
            first_component, second_component = (
                component_ids[row, [column - 1, column + 1]] if row % 2 else component_ids[[row - 1, row + 1], column]
            )
            if first_component != second_component or rng.random() < LOOP_PROBABILITY:
                symbols[row, column], component_ids[component_ids == second_component] = ".", first_component
        openings = np.array([wall_cell for wall_cell in inner_walls if symbols[wall_cell] == "."])
        sampling_weights = 1 / openings[:, 0]
        object_cells = rng.choice(
            openings, min(object_count, len(openings)), replace=False, p=sampling_weights / sampling_weights.sum()
        )
        for digit, cell in enumerate(sorted(object_cells.tolist(), key=lambda cell: cell[::-1]), 1):
            symbols[tuple(cell)] = str(digit)
        symbols[1, 1], symbols[1, -2] = "S", "G"
        layout = Layout(tuple("".join(row) for row in symbols))
        if len(layout.objects) == object_count and layout.is_goal_reachable(through_objects=False):
            return layout
    raise InputError(
        f"{object_count} objects leave no object-free path in {rooms[0]} by {rooms[1]} rooms; use more rooms"
    )
