"""Double Q-learning of UA-DQN from replay, with the descriptor as an input."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import Space
from mint_ros.learn.encoding import DescriptorMasker, encode_descriptors, from_rows
from mint_ros.learn.replay import Batch, Observations, ReplayBuffer
from mint_ros.learn.settings import TrainingConfig
from mint_ros.learn.uadqn import UADQN, AnchorRegularizer, compute_quantile_loss

WARM_UP_BATCHES = 4  # batches of experience before the first update


class Trainer:
    """Observations have `state`, `legal` (a mask of the actions) and `descriptor` (a kind from `space`, and w)."""

    def __init__(
        self,
        settings: TrainingConfig,
        network: Callable[[int], torch.nn.Module],
        environments: Sequence[gymnasium.Env],
        space: Space,
        device: str = "cpu",
    ) -> None:
        torch.manual_seed(settings.seed)
        self.settings, self.steps = settings, 0
        self.agent = UADQN(lambda: network(settings.quantiles)).to(device)
        self.returns: list[float] = []  # of episodes, since these lists were last emptied
        self.scores: list[float] = []  # of whole games, where an episode is part of one
        self.losses: list[float] = []
        self._target, self._anchor = copy.deepcopy(self.agent.main), AnchorRegularizer(self.agent)
        self._optimiser = torch.optim.Adam(self.agent.parameters(), settings.learning_rate, fused=True)
        self._masker = DescriptorMasker(space) if settings.masked_replay else None
        self._environments, self._device = environments, device
        self._reset_environments()

    def run_iteration(self) -> None:
        """Step every environment once, and update the networks once."""
        self._collect_transitions()
        self.steps += len(self._environments)
        settings = self.settings
        if len(self.replay) >= max(
            min(WARM_UP_BATCHES * settings.batch, settings.replay // 2), 2 * settings.environments
        ):
            self._update_networks(self.replay.sample_batch(settings.batch, settings.n_step, settings.gamma, self._rng))
        if self.steps // len(self._environments) % settings.target_every == 0:
            self._target.load_state_dict(self.agent.main.state_dict())

    def state_dict(self) -> dict[str, Any]:
        """Return the checkpoint state. The replay buffer is omitted because of its size, and refills after resuming."""
        return {"steps": self.steps} | {
            name: stateful_object.state_dict() for name, stateful_object in self._get_stateful_objects().items()
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume from a `state_dict` result, with new episodes."""
        for name, stateful_object in self._get_stateful_objects().items():
            stateful_object.load_state_dict(state[name])
        self.steps = state["steps"]
        self._reset_environments()

    def _get_stateful_objects(self) -> dict[str, Any]:
        return {"agent": self.agent, "target": self._target, "anchor": self._anchor, "optimiser": self._optimiser}

    def _reset_environments(self) -> None:
        self._rng = np.random.default_rng([self.settings.seed, self.steps])
        self._observations = _stack_observations(
            [environment.reset(seed=int(self._rng.integers(2**63)))[0] for environment in self._environments]
        )
        self._episode_returns = np.zeros(len(self._environments))
        self.replay = ReplayBuffer(
            min(self.settings.replay, self.settings.steps + len(self._episode_returns)), self._observations
        )

    def _to_tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self._device)

    @torch.no_grad()
    def _select_greedy_actions(self, observations: Observations, descriptor: Tensor) -> Tensor:
        values = self.agent(self._to_tensor(observations["state"]), descriptor)
        return values.masked_fill(self._to_tensor(observations["legal"] == 0), -torch.inf).argmax(dim=1)

    def _collect_transitions(self) -> None:
        observations, rng = self._observations, self._rng
        greedy_actions = (
            self._select_greedy_actions(
                observations, self._to_tensor(encode_descriptors(from_rows(observations["descriptor"])))
            )
            .cpu()
            .numpy()
        )
        random_actions = (rng.random(observations["legal"].shape) * observations["legal"]).argmax(axis=1)
        actions = np.where(rng.random(len(greedy_actions)) < self.settings.epsilon, random_actions, greedy_actions)
        results = [environment.step(action) for environment, action in zip(self._environments, actions, strict=True)]
        next_observations, rewards, terminated, truncated, infos = map(list, zip(*results, strict=True))
        self.replay.add_step(observations, actions, np.array(rewards), np.array(terminated), np.array(truncated))
        self._episode_returns += rewards
        self.scores += [info["score"] for info in infos if "score" in info]
        for env_index in np.flatnonzero(np.logical_or(terminated, truncated)).tolist():
            self.returns.append(self._episode_returns[env_index])
            self._episode_returns[env_index], next_observations[env_index] = 0, self._environments[env_index].reset()[0]
        self._observations = _stack_observations(next_observations)

    def _update_networks(self, batch: Batch) -> None:
        if not len(batch.action):
            return
        settings, descriptors = self.settings, from_rows(batch.observation["descriptor"])
        loss = self._compute_loss(batch, self._to_tensor(encode_descriptors(descriptors)))
        if self._masker:
            loss = (loss + self._compute_loss(batch, self._to_tensor(self._masker(descriptors, self._rng)))) / 2
        cosine_factor = (1 + np.cos(np.pi * min(self.steps / settings.steps, 1))) / 2
        learning_rate = settings.learning_rate * (settings.final_rate + (1 - settings.final_rate) * cosine_factor)
        self._optimiser.param_groups[0]["lr"] = float(learning_rate)
        self._optimiser.zero_grad()
        (loss + settings.anchor * self._anchor(self.agent)).backward()
        self._optimiser.step()
        self.losses.append(loss.item())

    def _compute_loss(self, batch: Batch, descriptor: Tensor) -> Tensor:
        rows = torch.arange(len(batch.action), device=self._device)
        with torch.no_grad():
            next_quantiles = self._target(self._to_tensor(batch.next_observation["state"]), descriptor)
            next_quantiles = next_quantiles[rows, self._select_greedy_actions(batch.next_observation, descriptor)]
            target = self._to_tensor(batch.reward)[:, None] + self._to_tensor(batch.discount)[:, None] * next_quantiles
            target = target.clamp(min=self.settings.floor)
        state, action = self._to_tensor(batch.observation["state"]), self._to_tensor(batch.action)
        return compute_quantile_loss(
            torch.stack([network(state, descriptor)[rows, action] for network in self.agent.children()]), target
        )


def _stack_observations(observations: Sequence[Observations]) -> Observations:
    return {name: np.array([observation[name] for observation in observations]) for name in observations[0]}
