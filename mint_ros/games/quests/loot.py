"""Loot: in a top-down grid, collect each key and open its lock."""

from typing import ClassVar

import numpy as np
from PIL import Image

from mint_ros.core.geometry import Array
from mint_ros.games.quests.sprites import SpriteCanvas
from mint_ros.games.quests.vectorized_game import VectorizedGame
from mint_ros.playbook.rules import Predicate

GRID_SIZE = 13
ACTION_OFFSETS = np.array([(-1, 0), (1, 0), (0, 1), (0, -1)])
NEAR_DISTANCE = 2
STEP_REWARD, SUBTASK_REWARD = -0.01, 2.5


class Loot(VectorizedGame):
    """Opening a lock consumes its key."""

    name = "loot"
    actions = ("left", "right", "up", "down")
    subtask_sequences: ClassVar = {2: ("key", "lock"), 4: ("key", "lock", "red_key", "red_lock")}
    max_steps = 100

    def get_features(self) -> Array:
        visible = self._get_visibility()
        offsets = ((self.object_positions - self.agent_position[:, None]) * visible[..., None]).reshape(
            self.num_envs, -1
        )
        return np.concatenate([offsets / GRID_SIZE, np.sign(offsets), visible], axis=1, dtype=np.float32)

    def render_image(self, env_index: int = 0) -> Image.Image:
        canvas = SpriteCanvas(GRID_SIZE, GRID_SIZE, 24)
        for name, (x, y) in list(zip(self.subtask_objects, self.object_positions[env_index], strict=True))[
            self.completed_subtasks[env_index] :
        ]:
            canvas.draw_sprite(name, x, y)
        canvas.draw_sprite("agent", *self.agent_position[env_index])
        return canvas.image

    def _describe_domain(self) -> tuple[str, dict[str, Predicate]]:
        return "A top-view game. The player walks to a key to collect it, and then to its lock to open it.", {
            "on_left": Predicate("X is to the left of the player", self.subtask_objects),
            "on_right": Predicate("X is to the right of the player", self.subtask_objects),
            "above": Predicate("X is above the player", self.subtask_objects),
            "below": Predicate("X is below the player", self.subtask_objects),
            "near": Predicate("X is a step or two away", self.subtask_objects),
            "visible": Predicate("X has not been collected or opened", self.subtask_objects),
            "have": Predicate("the player has X", self.subtask_objects[::2]),
            "opened": Predicate("X is open", self.subtask_objects[1::2]),
        }

    def _allocate_state(self) -> None:
        self.object_positions = np.zeros((self.num_envs, len(self.subtask_objects), 2), int)
        self.agent_position = np.zeros((self.num_envs, 2), int)

    def _sample_positions(self, env_indices: Array) -> None:
        cells = self.rng.random((len(env_indices), GRID_SIZE**2)).argsort(axis=1)[:, : len(self.subtask_objects) + 1]
        positions = np.stack(np.divmod(cells, GRID_SIZE), axis=2)
        self.agent_position[env_indices], self.object_positions[env_indices] = positions[:, 0], positions[:, 1:]

    def _apply_actions(self, actions: Array, active: Array) -> Array:
        self.agent_position = (self.agent_position + ACTION_OFFSETS[actions] * active[:, None]).clip(0, GRID_SIZE - 1)
        collected = active & (
            self.object_positions[np.arange(self.num_envs), self.completed_subtasks % len(self.subtask_objects)]
            == self.agent_position
        ).all(axis=1)
        self.completed_subtasks += collected
        return STEP_REWARD + collected * SUBTASK_REWARD

    def _get_visibility(self) -> Array:
        return np.arange(len(self.subtask_objects)) >= self.completed_subtasks[:, None]

    def _evaluate_predicates(self) -> dict[str, Array]:
        visible, (east, north) = (
            self._get_visibility(),
            np.moveaxis(self.object_positions - self.agent_position[:, None], 2, 0),
        )
        return {
            "on_left": visible & (east < 0),
            "on_right": visible & (east > 0),
            "above": visible & (north > 0),
            "below": visible & (north < 0),
            "near": visible & (abs(east) + abs(north) <= NEAR_DISTANCE),
            "visible": visible,
            "have": ~visible[:, ::2] & visible[:, 1::2],
            "opened": ~visible[:, 1::2],
        }
