"""An agent that observes every object's descriptor: value iteration over (collected bonuses, cell), with no oracle."""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.games.minigrid.rules import GOAL_REWARD, MAX_STEPS, OFFSETS, STEP_COST, MazeState


class FullInformationAgent:
    """Solves one episode at construction, and then looks up the optimal values of any state that it reaches."""

    def __init__(self, maze: MazeState) -> None:
        layout = maze.layout
        self._maze = maze
        self._bonus_indices = np.flatnonzero(maze.entry_rewards > 0)
        entry_rewards, failure_probabilities, bonus_bits = np.zeros((3, *layout.symbols.shape))
        cells = tuple(np.array(layout.objects, int).reshape(-1, 2).T)
        entry_rewards[cells], failure_probabilities[cells] = maze.entry_rewards, maze.ground_truth.failure
        for bit, index in enumerate(self._bonus_indices):
            bonus_bits[layout.objects[index]] = 1 << bit
        self._q_values = _run_value_iteration(
            layout.symbols == "#",
            layout.goal,
            entry_rewards,
            failure_probabilities,
            bonus_bits.astype(int),
            np.array(OFFSETS),
        )
        self.expected_return = float(self.get_action_values().max())

    def get_action_values(self) -> Array:
        """Return the (4,) Q* of the current maze state, for a horizon of MAX_STEPS; 0 at the goal."""
        collected_mask = sum(
            1 << bit for bit, index in enumerate(self._bonus_indices) if not self._maze.entry_rewards[index]
        )
        return self._q_values[(collected_mask, *self._maze.cell)]

    def select_best_action(self) -> int:
        """Return the optimal action in the current maze state."""
        return int(self.get_action_values().argmax())


@njit(cache=True)
def _run_value_iteration(
    walls: Array,
    goal: tuple[int, int],
    entry_rewards: Array,
    failure_probabilities: Array,
    bonus_bits: Array,
    offsets: Array,
) -> Array:
    """Compute Q[collected_mask, row, column, action], extending the horizon by one step per sweep.

    The values converge long before MAX_STEPS sweeps unless the goal is unreachable or hard to reach.

    Args:
        walls, entry_rewards, failure_probabilities, bonus_bits: (height, width) per-cell properties.
        offsets: (4, 2) row and column offset of each action.
    """
    q = np.zeros((max(1, 2 * bonus_bits.max()), *walls.shape, len(offsets)))
    values = np.zeros(q.shape[:3])
    free_cells = [(row, column) for row, column in np.argwhere(~walls) if (row, column) != goal]
    for _ in range(MAX_STEPS):
        previous_values, max_change = values.copy(), 0.0
        for collected_mask in range(len(q)):
            for row, column in free_cells:
                stay_value, best_value = previous_values[collected_mask, row, column], -np.inf
                for action in range(len(offsets)):
                    next_cell = row + offsets[action, 0], column + offsets[action, 1]
                    value = stay_value - STEP_COST
                    if next_cell == goal:
                        value = GOAL_REWARD
                    elif not walls[next_cell]:
                        entry_value = previous_values[
                            collected_mask | bonus_bits[next_cell], next_cell[0], next_cell[1]
                        ] + (0.0 if collected_mask & bonus_bits[next_cell] else entry_rewards[next_cell])
                        value += (1 - failure_probabilities[next_cell]) * (entry_value - stay_value)
                    q[collected_mask, row, column, action], best_value = value, max(best_value, value)
                values[collected_mask, row, column], max_change = (
                    best_value,
                    max(max_change, abs(best_value - stay_value)),
                )
        if max_change < 1e-7:
            break
    return q
