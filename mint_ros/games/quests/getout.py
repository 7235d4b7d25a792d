"""GetOut: collect objects along a floor and exit by the door, jumping over a patrolling enemy. Lengths are in tiles."""

from typing import ClassVar

import numpy as np
from PIL import Image

from mint_ros.core.geometry import Array
from mint_ros.games.quests.sprites import SpriteCanvas
from mint_ros.games.quests.vectorized_game import VectorizedGame
from mint_ros.playbook.rules import Predicate

WIDTH, HEIGHT = 50, 16
LEFT, RIGHT, JUMP = range(3)
JUMP_HEIGHTS = np.array([0, 2, 3.5, 4.5, 5, 4.5, 3.5, 2])  # the height at each step of a jump
APEX_PHASE = int(JUMP_HEIGHTS.argmax())  # the red key is at this height
ENEMY_SPEED, CONTACT_DISTANCE, CLOSE_DISTANCE, NEAR_DISTANCE = 0.4, 1.0, 2.5, 5.0
STEP_REWARD, PICKUP_REWARD, DOOR_REWARD, DEATH_REWARD = -0.1, 10.0, 20.0, -20.0


class GetOut(VectorizedGame):
    """`coin` is the nearer of the remaining coins; its subtask is to collect both."""

    name = "getout"
    actions = ("left", "right", "jump")
    subtask_sequences: ClassVar = {2: ("key", "door"), 3: ("coin", "key", "door"), 4: ("coin", "flag", "key", "door")}
    max_steps = 500

    def get_features(self) -> Array:
        offsets = self._get_offsets() * self._get_visibility()
        agent_features = np.stack(
            [self.x / WIDTH, self.jump_phase / len(JUMP_HEIGHTS), self.jump_phase == 0, self.enemy_heading], axis=1
        )
        # The clipped offsets give a network the direction and proximity that the rules get from their predicates.
        parts = (
            agent_features,
            offsets / WIDTH,
            (offsets / NEAR_DISTANCE).clip(-1, 1),
            abs(offsets) < CLOSE_DISTANCE,
            self._get_visibility(),
        )
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def render_image(self, env_index: int = 0) -> Image.Image:
        canvas, visible = SpriteCanvas(WIDTH, HEIGHT, 14, ground_rows=2), self._get_visibility()[env_index]
        for name, x, is_visible in zip(self._objects, self.object_positions[env_index], visible, strict=True):
            for sprite_x in ([x, self.other_coin_position[env_index]] if name == "coin" else [x]) if is_visible else []:
                canvas.draw_sprite(name, sprite_x, JUMP_HEIGHTS[APEX_PHASE] if name == "red_key" else 0, 1.8)
        canvas.draw_sprite("agent", self.x[env_index], JUMP_HEIGHTS[self.jump_phase[env_index]], 1.8)
        return canvas.image

    def _describe_domain(self) -> tuple[str, dict[str, Predicate]]:
        self._objects = objects = (*self.subtask_objects, "red_key", "enemy")
        description = "A side-view game. The player walks to things to collect them, and dies on touching the enemy."
        return description, {
            "on_left": Predicate("X is to the left of the player", objects),
            "on_right": Predicate("X is to the right of the player", objects),
            "near": Predicate("X is a few steps away", objects),
            "close": Predicate("X is about to touch the player", objects),
            "visible": Predicate("X has not been collected or opened", objects[:-1]),
            "on_ground": Predicate("the player is not in the air"),
            "have": Predicate("the player has X", (*self.subtask_objects[:-1], "red_key")),
            "opened": Predicate("X is open", ("door",)),
        }

    def _allocate_state(self) -> None:
        self.object_positions = np.zeros((self.num_envs, len(self._objects)))
        self.x, self.enemy_heading, self.other_coin_position = np.zeros((3, self.num_envs))
        self.jump_phase = np.zeros(self.num_envs, int)  # index into JUMP_HEIGHTS
        self.has_red_key = np.zeros(self.num_envs, bool)

    def _sample_positions(self, env_indices: Array) -> None:
        # Each object starts in a distinct 5-tile slot.
        slots = self.rng.random((len(env_indices), WIDTH // 5)).argsort(axis=1)[:, : len(self._objects) + 2]
        positions = 5 * slots + self.rng.integers(1, 4, slots.shape)
        self.x[env_indices], self.object_positions[env_indices] = positions[:, 0], positions[:, 2:]
        self.other_coin_position[env_indices] = (
            positions[:, 1] if self.subtask_objects[0] == "coin" else positions[:, 2]
        )
        self.enemy_heading[env_indices] = self.rng.choice((-1, 1), len(env_indices))
        self.jump_phase[env_indices], self.has_red_key[env_indices] = 0, False
        self._select_nearer_coin()

    def _apply_actions(self, actions: Array, active: Array) -> Array:
        self.x = (self.x + active * ((actions == RIGHT) * 1 - (actions == LEFT))).clip(0, WIDTH - 1)
        enemy = self.object_positions[:, -1]
        enemy += active * self.enemy_heading * ENEMY_SPEED
        self.enemy_heading = np.where(enemy <= 0, 1, np.where(enemy >= WIDTH - 1, -1, self.enemy_heading))
        airborne = self.jump_phase > 0
        self.jump_phase = (self.jump_phase + (active & (airborne | (actions == JUMP)))) % len(JUMP_HEIGHTS)
        touching = (abs(self._get_offsets()) < CONTACT_DISTANCE) & active[:, None]
        hit = touching[:, -1] & (self.jump_phase == 0)
        self.jump_phase[hit & airborne] = 1  # landing on the enemy is a bounce
        killed = hit & ~airborne
        self.dead |= killed
        self.has_red_key |= touching[:, -2] & (self.jump_phase == APEX_PHASE)

        collected = touching[np.arange(self.num_envs), self.completed_subtasks] & ~killed
        first_coin = collected & (self.object_positions[:, 0] != self.other_coin_position)
        self.object_positions[first_coin, 0] = self.other_coin_position[first_coin]
        self.completed_subtasks += collected & ~first_coin
        self._select_nearer_coin()
        return STEP_REWARD + collected * np.where(self.won, DOOR_REWARD, PICKUP_REWARD) + killed * DEATH_REWARD

    def _select_nearer_coin(self) -> None:
        """Make the nearer coin the first object.

        `other_coin_position` equals its position when there is no second coin.
        """
        swap = abs(self.other_coin_position - self.x) < abs(self.object_positions[:, 0] - self.x)
        self.object_positions[swap, 0], self.other_coin_position[swap] = (
            self.other_coin_position[swap],
            self.object_positions[swap, 0],
        )

    def _get_offsets(self) -> Array:
        return self.object_positions - self.x[:, None]

    def _get_visibility(self) -> Array:
        visible = np.arange(len(self._objects)) >= self.completed_subtasks[:, None]
        visible[:, -2] = ~self.has_red_key
        return visible

    def _evaluate_predicates(self) -> dict[str, Array]:
        offsets, visible = self._get_offsets(), self._get_visibility()
        return {
            "on_left": visible & (offsets < 0),
            "on_right": visible & (offsets > 0),
            "near": visible & (abs(offsets) < NEAR_DISTANCE),
            "close": visible & (abs(offsets) < CLOSE_DISTANCE),
            "visible": visible[:, :-1],
            "on_ground": self.jump_phase[:, None] == 0,
            "have": ~visible[:, [*range(len(self.subtask_objects) - 1), -2]],
            "opened": self.won[:, None],
        }
