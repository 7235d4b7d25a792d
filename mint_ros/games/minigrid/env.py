"""The maze as a Gymnasium environment, on the `minigrid` package: gymnasium.make("MintMiniGrid-v0", layout="three")."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Floor, Goal, Wall
from minigrid.minigrid_env import MiniGridEnv

from mint_ros.core.geometry import Array
from mint_ros.games.minigrid.layout import Cell, Layout, read_layout
from mint_ros.games.minigrid.rules import ACTIONS, MAX_STEPS, MazeState


class UnknownObjectsEnv(MiniGridEnv):
    """A maze with four actions, whose objects all render as identical blue blocks.

    The observation follows the paper: `image`, the 7 by 7 cells in front of the agent, which faces the direction of
    its last action, and `position`, its row and column. For learners that condition on them, `reset` returns the
    objects' descriptors in `info["descriptors"]`, as rows of kind and w; `reset(options={"descriptors":
    Descriptors(kind, w)})` sets them.
    """

    def __init__(self, layout: Layout | Path | str = "three", render_mode: str | None = None) -> None:
        self.layout = layout if isinstance(layout, Layout) else read_layout(layout)
        height, width = self.layout.symbols.shape
        super().__init__(
            MissionSpace(_get_mission_text), width=width, height=height, max_steps=MAX_STEPS, render_mode=render_mode
        )
        self.action_space = spaces.Discrete(len(ACTIONS))
        self.observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (self.agent_view_size, self.agent_view_size, 3), np.uint8),
            position=spaces.MultiDiscrete([height, width]),
        )
        self._image_cache: dict[tuple[Cell, int], Array] = {}  # the rendered grid is static
        self._gen_grid(width, height)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Resample the objects' descriptors. With a seed they equal those of `MazeState(layout, seed)`."""
        gymnasium.Env.reset(self, seed=seed)
        seed = int(self.np_random.integers(2**63)) if seed is None else seed
        self.maze = MazeState(self.layout, seed, ground_truth=(options or {}).get("descriptors"))
        return self._get_observation(0), {
            "descriptors": np.stack([self.maze.ground_truth.kind, self.maze.ground_truth.w], axis=1)
        }

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Move east, south, west or north."""
        reward, won = self.maze.step(int(action)).reward, self.maze.won
        return self._get_observation(int(action)), reward, won, self.maze.done and not won, {"is_success": won}

    def _gen_grid(self, width: int, height: int) -> None:
        self.grid = Grid(width, height)
        for (row, column), symbol in np.ndenumerate(self.layout.symbols):
            if symbol not in ".S":
                self.grid.set(column, row, Wall() if symbol == "#" else Goal() if symbol == "G" else Floor("blue"))

    def _get_observation(self, direction: int) -> dict[str, Array]:
        cell = self.maze.cell
        self.agent_pos, self.agent_dir, self.step_count = cell[::-1], direction, self.maze.step_count
        if (cell, direction) not in self._image_cache:
            self._image_cache[cell, direction] = self.gen_obs()["image"]
        if self.render_mode == "human":
            self.render()
        return {"image": self._image_cache[cell, direction].copy(), "position": np.array(cell)}


def _get_mission_text() -> str:
    return "reach the green square"


gymnasium.register("MintMiniGrid-v0", f"{__name__}:UnknownObjectsEnv")
