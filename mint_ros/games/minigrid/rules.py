"""The transition and reward functions of the maze."""

from dataclasses import dataclass

import numpy as np

from mint_ros.elicit.descriptors import Descriptors, Space
from mint_ros.games.minigrid.layout import Cell, Layout

# In the order of the `minigrid` package's directions.
ACTIONS = ("east", "south", "west", "north")
OFFSETS = ((0, 1), (1, 0), (0, -1), (-1, 0))
STEP_COST = 0.1
GOAL_REWARD = 10.0
MAX_STEPS = 400
SPACE = Space()  # four kinds, equally likely


@dataclass(frozen=True)
class StepResult:
    """What the agent observes after an action."""

    reward: float
    object_index: int | None = None  # the object that it tried to enter
    moved: bool = True


def get_next_cell(cell: Cell, action: int) -> Cell:
    """Return the cell adjacent to `cell` in the direction of `action`."""
    return cell[0] + OFFSETS[action][0], cell[1] + OFFSETS[action][1]


class MazeState:
    """The state of an episode. The same seed gives every agent the same descriptors and per-object transition noise."""

    # The rules, for agents that cannot import this module: see `llm.player.Maze`.
    actions: tuple[str, ...] = ACTIONS
    step_cost = STEP_COST
    goal_reward = GOAL_REWARD
    max_steps = MAX_STEPS

    def __init__(
        self,
        layout: Layout,
        seed: int,
        *,
        space: Space = SPACE,
        ground_truth: Descriptors | None = None,
        start: Cell | None = None,
    ) -> None:
        self.layout = layout
        self.ground_truth = (
            space.sample_descriptors(np.random.default_rng(seed), len(layout.objects))
            if ground_truth is None
            else ground_truth
        )
        self.cell = start or layout.start
        self.step_count = 0
        self.entry_rewards = self.ground_truth.reward  # (objects,) on the next entry
        self._failure_probabilities = self.ground_truth.failure
        self._seed = seed
        self._object_rngs: dict[int, np.random.Generator] = {}

    @property
    def won(self) -> bool:
        """Whether the goal has been reached."""
        return self.cell == self.layout.goal

    @property
    def done(self) -> bool:
        """Whether the episode has ended."""
        return self.won or self.step_count >= MAX_STEPS

    def step(self, action: int) -> StepResult:
        """Apply `action`, an index into ACTIONS."""
        self.step_count += 1
        cell = get_next_cell(self.cell, action)
        if self.layout.rows[cell[0]][cell[1]] == "#":
            return StepResult(-STEP_COST, moved=False)
        if cell not in self.layout.objects:
            self.cell = cell
            return StepResult(GOAL_REWARD if self.won else -STEP_COST)
        index = self.layout.objects.index(cell)
        if index not in self._object_rngs:
            self._object_rngs[index] = np.random.default_rng([self._seed, index + 1])
        if self._object_rngs[index].random() < self._failure_probabilities[index]:
            return StepResult(-STEP_COST, index, moved=False)
        self.cell, entry_reward = cell, float(self.entry_rewards[index])
        self.entry_rewards[index] = min(entry_reward, 0.0)
        return StepResult(entry_reward - STEP_COST, index)
