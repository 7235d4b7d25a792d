"""The MiniGrid oracle backed by UA-DQN. One set of weights supports every layout."""

from pathlib import Path

import numpy as np
import torch

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import Descriptors
from mint_ros.games.minigrid.layout import Layout
from mint_ros.learn import weights
from mint_ros.learn.encoding import NEUTRAL_DESCRIPTOR, encode_descriptors
from mint_ros.learn.segment_env import compute_segment_features
from mint_ros.learn.uadqn import compute_uncertainties


class NeuralOracle:
    """An `Oracle` that loads the weights in `path`, or the pretrained weights with index `seed` modulo their count."""

    def __init__(self, layout: Layout, path: Path | str | None = None, *, seed: int = 0) -> None:
        pretrained_paths = weights.list_pretrained_weights("minigrid")
        self._agent = weights.load_agent(path or pretrained_paths[seed % len(pretrained_paths)], "minigrid")[0]
        self._layout = layout

    def compute_segment_values(self, descriptors: Descriptors) -> Array:
        """Predict the (targets, height, width, moves, descriptors) segment values; see `Oracle`."""
        features = np.stack([compute_segment_features(self._layout, target) for target in self._layout.targets])
        # The network is the sum of these two terms, so evaluate each once and broadcast.
        path_values = self._agent.main.walk(torch.from_numpy(features)).numpy()
        entry_values = np.empty((len(features), 1, 1, 1, len(descriptors)), np.float32)
        entry_values[:-1], entry_values[-1] = (
            self._predict_entry_quantiles(self._agent.main, batch).mean(-1).numpy()
            for batch in (descriptors, NEUTRAL_DESCRIPTOR)
        )
        return path_values + entry_values

    def uncertainty(self, descriptors: Descriptors) -> tuple[Array, Array]:
        """Return the (n,) epistemic and aleatoric variances of the return from entering an object with
        each descriptor.
        """
        first, second = (
            self._predict_entry_quantiles(network, descriptors) for network in (self._agent.first, self._agent.second)
        )
        epistemic, aleatoric = compute_uncertainties(first, second)
        return epistemic.numpy(), aleatoric.numpy()

    @staticmethod
    def _predict_entry_quantiles(network: torch.nn.Module, descriptors: Descriptors) -> torch.Tensor:
        return network(torch.zeros(len(descriptors), 1, 2), torch.from_numpy(encode_descriptors(descriptors)))[:, 0]
