"""Base class of GetOut and Loot. An instance holds `num_envs` independent episodes and steps them together."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from PIL import Image

from mint_ros.core.geometry import Array
from mint_ros.playbook.rules import Predicate, Vocabulary

POSSESSION_PREDICATES = ("have", "opened")


class VectorizedGame(ABC):
    """Each subtask is to touch an object, which counts only after the preceding subtasks are complete."""

    name: ClassVar[str]
    actions: ClassVar[tuple[str, ...]]
    subtask_sequences: ClassVar[Mapping[int, tuple[str, ...]]]  # the objects to touch, by the number of subtasks
    max_steps: ClassVar[int]

    def __init__(self, subtasks: int, *, possession: bool = True, num_envs: int = 1, seed: int = 0) -> None:
        self.subtask_objects, self.num_envs, self.rng = (
            self.subtask_sequences[subtasks],
            num_envs,
            np.random.default_rng(seed),
        )
        description, predicates = self._describe_domain()
        enabled_predicates = {
            name: predicate for name, predicate in predicates.items() if possession or name not in POSSESSION_PREDICATES
        }
        self.vocabulary = Vocabulary(self.name, description, self.actions, enabled_predicates)
        self.completed_subtasks = np.zeros(num_envs, int)
        self.steps = np.zeros(num_envs, int)
        self.dead = np.zeros(num_envs, bool)
        self._allocate_state()
        self.reset(np.ones(num_envs, bool))

    @property
    def won(self) -> Array:
        """The (num_envs,) bool mask of episodes with every subtask complete."""
        return self.completed_subtasks == len(self.subtask_objects)

    @property
    def episode_ended(self) -> Array:
        """The (num_envs,) bool mask of episodes that are won, lost or truncated."""
        return self.won | self.dead | (self.steps >= self.max_steps)

    def reset(self, env_mask: Array, *, rng: np.random.Generator | None = None) -> None:
        """Start new episodes where the (num_envs,) bool `env_mask` is set. `rng` replaces the game's generator."""
        self.rng = rng or self.rng
        self.completed_subtasks[env_mask], self.steps[env_mask], self.dead[env_mask] = 0, 0, False
        self._sample_positions(np.flatnonzero(env_mask))

    def step(self, actions: Array) -> Array:
        """Apply the (num_envs,) `actions` and return the (num_envs,) rewards. Ended episodes are left unchanged."""
        active = ~self.episode_ended
        self.steps += active
        return self._apply_actions(np.asarray(actions), active) * active

    def get_atoms(self) -> Array:
        """Return the (num_envs, atoms) bool state, in the vocabulary's order."""
        valuations = self._evaluate_predicates()
        return np.concatenate([valuations[name] for name in self.vocabulary.predicates], axis=1)

    @abstractmethod
    def get_features(self) -> Array:
        """Return the (num_envs, n) float32 state in [-1, 1], for neural networks."""

    @abstractmethod
    def render_image(self, env_index: int = 0) -> Image.Image:
        """Render the current state of the environment at `env_index`."""

    @abstractmethod
    def _describe_domain(self) -> tuple[str, dict[str, Predicate]]: ...

    @abstractmethod
    def _allocate_state(self) -> None: ...

    @abstractmethod
    def _sample_positions(self, env_indices: Array) -> None: ...

    @abstractmethod
    def _apply_actions(self, actions: Array, active: Array) -> Array: ...

    @abstractmethod
    def _evaluate_predicates(self) -> dict[str, Array]:
        """Return a (num_envs, objects) bool array for each predicate."""
