"""GetOut and Loot as Gymnasium environments: `gymnasium.make("mint_ros.games.quests.env:GetOut-v0", subtasks=3)`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from mint_ros.core.geometry import Array
from mint_ros.games.quests.rollout import GAMES, GameConfig

FRAMES_PER_SECOND = 10


class QuestEnv(gymnasium.Env):
    """Observations are the game's feature vector. `info` has `atoms`, the names of the true atoms, and `is_success`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012 (as in Gymnasium)

    def __init__(
        self, game: str, subtasks: int = 4, *, possession: bool = True, render_mode: str | None = None
    ) -> None:
        self.game, self.render_mode = GameConfig(game, subtasks, possession).create_game(), render_mode
        self.action_space = spaces.Discrete(len(self.game.actions))
        self.observation_space = spaces.Box(-1, 1, self.game.get_features().shape[1:])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.game.reset(np.ones(1, bool), rng=self.np_random)
        return self.game.get_features()[0], self._get_info()

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"action: is {action!r}. Give the index of one of {self.game.actions}")
        game = self.game
        reward, terminated = float(game.step(np.array([action]))[0]), bool(game.won[0] or game.dead[0])
        return (
            game.get_features()[0],
            reward,
            terminated,
            bool(game.episode_ended[0]) and not terminated,
            self._get_info(),
        )

    def render(self) -> Any:
        return np.asarray(self.game.render_image()) if self.render_mode else None

    def _get_info(self) -> dict[str, Any]:
        return {
            "atoms": self.game.vocabulary.get_true_atoms(self.game.get_atoms()[0]),
            "is_success": bool(self.game.won[0]),
        }


for name, game_class in GAMES.items():
    gymnasium.register(f"{game_class.__name__}-v0", f"{__name__}:QuestEnv", kwargs={"game": name})
