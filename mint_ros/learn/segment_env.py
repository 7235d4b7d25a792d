"""The MiniGrid training environment: single path segments (see `Oracle`) in randomly generated mazes."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from mint_ros.core.geometry import Array
from mint_ros.games.minigrid.layout import Cell, Layout
from mint_ros.games.minigrid.oracle import compute_segment_lengths
from mint_ros.games.minigrid.rules import GOAL_REWARD, MAX_STEPS, OFFSETS, SPACE, STEP_COST, MazeState
from mint_ros.learn.encoding import NEUTRAL_DESCRIPTOR, to_row

MAX_EPISODE_STEPS = 20  # without truncation, episodes at shut passages would fill the replay buffer
EPISODES_PER_MAZE = 20


def compute_segment_features(layout: Layout, target: Cell) -> Array:
    """Compute (height, width, 4, 2) float32 features per move: the scaled distance to `target`, and the goal reward."""
    lengths = compute_segment_lengths(layout, target)
    enterable = np.isin(layout.symbols, [".", "S"])
    enterable[target] = True
    features = np.empty((*lengths.shape, len(OFFSETS), 2), np.float32)
    for move, offset in enumerate(OFFSETS):
        next_lengths, can_enter = (np.roll(grid, np.negative(offset), (0, 1)) for grid in (lengths, enterable))
        features[..., move, 0] = np.minimum(np.where(can_enter, next_lengths, lengths), MAX_STEPS) * STEP_COST
    features[..., 1] = GOAL_REWARD * (target == layout.goal)
    return features


class SegmentEnv(gymnasium.Env):
    """Each episode is one segment, to the goal or to an object whose descriptor is in the observation."""

    def __init__(self) -> None:
        self.action_space = spaces.Discrete(len(OFFSETS))
        self._episode_count = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        rng = self.np_random
        if seed is not None or self._episode_count % EPISODES_PER_MAZE == 0:
            self._generate_maze()
        self._episode_count += 1
        ground_truth = SPACE.sample_descriptors(rng, 1) if self._layout.objects else NEUTRAL_DESCRIPTOR
        maze_seed = int(rng.integers(2**63))
        start = tuple(self._starts[rng.integers(len(self._starts))].tolist())
        self._maze = MazeState(self._layout, maze_seed, ground_truth=ground_truth, start=start)
        self._descriptor = to_row(ground_truth)
        return self._get_observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = self._maze.step(int(action)).reward
        return (
            self._get_observation(),
            reward,
            self._maze.cell == self._target,
            self._maze.step_count >= MAX_EPISODE_STEPS,
            {},
        )

    def _generate_maze(self) -> None:
        rng = self.np_random
        symbols = np.pad(np.where(rng.random(rng.integers(3, 9, 2)) < 0.25, "#", "."), 1, constant_values="#")
        row, column = (int(rng.integers(1, side - 2)) for side in symbols.shape)
        symbols[row + 1, column], symbols[row, column] = "S", "G"
        if rng.random() < 0.85:  # a segment to an object treats the goal as a wall, so move it into the border
            symbols[0, 0], symbols[row, column] = "G", "1"
        self._layout, self._target = Layout(tuple(map("".join, symbols))), (row, column)
        self._features = compute_segment_features(self._layout, self._target)
        self._starts = np.argwhere(
            np.isfinite(compute_segment_lengths(self._layout, self._target)) & np.isin(symbols, [".", "S"])
        )

    def _get_observation(self) -> dict[str, Array]:
        legal = np.ones(len(OFFSETS), np.int8)
        return {"state": self._features[self._maze.cell], "legal": legal, "descriptor": self._descriptor}
