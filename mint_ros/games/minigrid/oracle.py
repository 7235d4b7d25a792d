"""The value oracle interface, and its exact implementation."""

from collections import deque
from typing import Protocol

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import Descriptors
from mint_ros.games.minigrid.layout import Cell, Layout
from mint_ros.games.minigrid.rules import GOAL_REWARD, MAX_STEPS, OFFSETS, STEP_COST, get_next_cell

MIN_SEGMENT_VALUE = -MAX_STEPS * STEP_COST  # value of a segment that cannot be completed


class Oracle(Protocol):
    """Evaluates the segments of one layout. The agent composes them into Q(s, a | descriptors) and complete routes.

    A segment is a sub-episode: from any non-wall cell (including an object's), enter one of `layout.targets`. The other
    targets count as walls. Rewards are the game's: -0.1 per step, plus the target's bonus or minus its penalty on
    entry; an attempt to enter a passage may fail; entering the goal yields 10. Entry terminates the segment. A segment
    therefore depends only on its target's descriptor, regardless of the object count.
    """

    def compute_segment_values(self, descriptors: Descriptors) -> Array:
        """Compute the (targets, height, width, 4, n) optimal undiscounted Q-values, for each of the n descriptors.

        The agent calls this once, with `SPACE.atoms`. The goal ignores the descriptor. Entries for walls, for the
        target's own cell and for unreachable targets are never read. The value of a closed or very slippery passage
        only has to be clearly below any detour's: 2 or more below an open passage's is sufficient. Elsewhere errors
        accumulate along a route, so aim for an error of 0.02, and the greedy action must lead to the target.
        """


class ExactOracle:
    """Shortest paths, and the expected cost of each entry."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def compute_segment_values(self, descriptors: Descriptors) -> Array:
        """See `Oracle.compute_segment_values`."""
        layout, failure_probabilities = self._layout, descriptors.failure
        entry_value = descriptors.reward - STEP_COST * failure_probabilities / np.maximum(
            1 - failure_probabilities, 1e-9
        )
        q_values = np.empty((len(layout.targets), *layout.symbols.shape, len(OFFSETS), len(descriptors)), np.float32)
        for index, target in enumerate(layout.targets):
            distances = compute_segment_lengths(layout, target)
            enterable = np.isin(layout.symbols, [".", "S"])
            enterable[target] = True
            for action, offset in enumerate(OFFSETS):
                next_distances, can_enter = (
                    np.roll(grid, np.negative(offset), (0, 1)) for grid in (distances, enterable)
                )
                travel_value = -STEP_COST * (1 + np.where(can_enter, next_distances, distances))
                terminal_value = GOAL_REWARD + STEP_COST if target == layout.goal else entry_value
                q_values[index, :, :, action] = np.maximum(travel_value[..., None] + terminal_value, MIN_SEGMENT_VALUE)
        return q_values


def compute_segment_lengths(layout: Layout, target: Cell) -> Array:
    """Compute the (height, width) minimum step count to `target` that avoids the other targets; inf if unreachable."""
    distances = np.full(layout.symbols.shape, np.inf)
    distances[target] = 0
    queue = deque([target])
    while queue:
        cell = queue.popleft()
        for action in range(len(OFFSETS)):
            row, column = get_next_cell(cell, action)
            if layout.rows[row][column] != "#" and np.isinf(distances[row, column]):
                distances[row, column] = distances[cell] + 1
                if layout.rows[row][column] in ".S":
                    queue.append((row, column))
    return distances
