"""The Pacman oracle backed by UA-DQN: the value of each move under every descriptor of the rectangle."""

from pathlib import Path

import numpy as np
import torch

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import Descriptors, Kind
from mint_ros.games.pacman.env import SPACE
from mint_ros.learn import weights
from mint_ros.learn.encoding import encode_descriptors
from mint_ros.learn.short_episode_env import LIFE_COST, PROGRESS_REWARD, compute_food_distances, needs_detour

KNOTS = np.linspace(0, 1, 5)  # of w. The network is run at these, and Q is interpolated between them.


class PacmanOracle:
    """Loads the weights in `path`, or the pretrained ones. `pixels` is true if they need image observations."""

    life_cost = LIFE_COST

    def __init__(self, path: Path | str | None = None) -> None:
        self._agent, metadata = weights.load_agent(
            path or weights.list_pretrained_weights("pacman")[0], "pacman", "pacman-pixels"
        )
        self.pixels = metadata["game"] == "pacman-pixels"
        knots = Descriptors(np.repeat(list(Kind), len(KNOTS)), np.tile(KNOTS, len(Kind)))
        hat_weights = np.maximum(0, 1 - abs(SPACE.atoms.w[:, None] - knots.w) / KNOTS[1])
        interpolation_weights = hat_weights * (SPACE.atoms.kind[:, None] == knots.kind)
        unique_encodings, unique_indices, inverse_indices = np.unique(
            encode_descriptors(knots), axis=0, return_index=True, return_inverse=True
        )
        self._knots, self._detour_flags = torch.from_numpy(unique_encodings), needs_detour(knots[unique_indices])
        self._interpolation_matrix = (interpolation_weights @ np.eye(len(unique_encodings))[inverse_indices]).astype(
            np.float32
        )

    def compute_q_values(self, state: Array, direction_features: Array) -> Array:
        """Predict the (atoms, 4) Q of each move under each of `SPACE.atoms`, in one batched call."""
        with torch.inference_mode():
            shaped_q = self._agent(torch.from_numpy(state[None]), self._knots).numpy()
        # Subtract the shaping potential, which would otherwise give a detour the same value as the direct path.
        return self._interpolation_matrix @ (
            shaped_q - PROGRESS_REWARD * compute_food_distances(direction_features)[self._detour_flags, None]
        )

    def uncertainty(self, state: Array, descriptors: Descriptors) -> tuple[Array, Array]:
        """Return the (n, 4) epistemic and aleatoric variances of each move's return."""
        estimate = self._agent.estimate_values(
            torch.from_numpy(state[None]), torch.from_numpy(encode_descriptors(descriptors))
        )
        return estimate.epistemic.numpy(), estimate.aleatoric.numpy()
