"""PPO on a vectorized game. It trains both the weighted rules and the neural agent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from mint_ros.core.geometry import Array
from mint_ros.games.quests.vectorized_game import VectorizedGame

HIDDEN_SIZE = 64
CLIP_RANGE = 0.2
REWARD_SCALE = {"getout": 0.1, "loot": 0.4}  # a subtask is worth 1


@dataclass(frozen=True)
class PpoConfig:
    """PPO hyperparameters."""

    num_envs: int
    horizon: int  # steps per environment between updates
    epochs: int
    minibatches: int
    actor_learning_rate: float
    entropy_coefficient: float
    critic_learning_rate: float = 3e-3
    discount: float = 0.97
    gae_lambda: float = 0.9


class Actor(torch.nn.Module):
    """`forward` maps the output of `get_observation` to (n, actions) logits."""

    def get_observation(self, game: VectorizedGame) -> tuple[Array, Array]:
        """Return the (num_envs, n) float32 input and the (num_envs,) stage. A stage change terminates the return."""
        raise NotImplementedError

    def on_env_step(self, game: VectorizedGame) -> None:
        """Handle the result of each step, before ended episodes are reset."""


def build_mlp(input_size: int, output_size: int) -> torch.nn.Module:
    """Build an MLP with two tanh hidden layers."""
    hidden = (
        torch.nn.Linear(input_size, HIDDEN_SIZE),
        torch.nn.Tanh(),
        torch.nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
        torch.nn.Tanh(),
    )
    return torch.nn.Sequential(*hidden, torch.nn.Linear(HIDDEN_SIZE, output_size))


def sample_actions(logits: torch.Tensor, rng: np.random.Generator) -> Array:
    """Sample (n,) actions from the (n, actions) `logits`."""
    return (logits.detach().numpy() + rng.gumbel(size=logits.shape)).argmax(axis=1)


def train_actor(actor: Actor, game: VectorizedGame, config: PpoConfig) -> Iterator[int]:
    """Train `actor` for as long as the caller iterates.

    Yields the cumulative environment step count after each update.
    """
    critic = build_mlp(game.get_features().shape[1], 1)
    groups = (actor, config.actor_learning_rate), (critic, config.critic_learning_rate)
    optimiser = torch.optim.Adam(
        [{"params": net.parameters(), "lr": learning_rate} for net, learning_rate in groups], fused=True
    )
    step_count = 0
    while True:
        batch = _collect_rollout(actor, critic, game, config)
        for _ in range(config.epochs):
            for minibatch_indices in torch.as_tensor(game.rng.permutation(len(batch[0]))).chunk(config.minibatches):
                observations, features, actions, old_log_probs, advantages, targets = (
                    part[minibatch_indices] for part in batch
                )
                log_probs = actor(observations).log_softmax(1)
                ratio = (log_probs.gather(1, actions[:, None])[:, 0] - old_log_probs).exp()
                clipped_objective = torch.minimum(
                    ratio * advantages, ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantages
                ).mean()
                entropy = -(log_probs.exp() * log_probs).sum(1).mean()
                optimiser.zero_grad()
                (
                    (critic(features)[:, 0] - targets).square().mean()
                    - clipped_objective
                    - config.entropy_coefficient * entropy
                ).backward()
                optimiser.step()
        step_count += len(batch[0])
        yield step_count


@torch.no_grad()
def _collect_rollout(
    actor: Actor, critic: torch.nn.Module, game: VectorizedGame, config: PpoConfig
) -> list[torch.Tensor]:
    transitions = []
    observations, stage = actor.get_observation(game)
    for _ in range(config.horizon):
        features, actions = game.get_features(), sample_actions(actor(torch.from_numpy(observations)), game.rng)
        rewards, ended = game.step(actions) * REWARD_SCALE[game.name], game.episode_ended
        actor.on_env_step(game)
        if ended.any():
            game.reset(ended)
        next_observations, next_stage = actor.get_observation(game)
        transitions.append((observations, features, actions, rewards, ~ended & (next_stage == stage)))
        observations, stage = next_observations, next_stage
    inputs, features, actions, rewards, continues = map(np.stack, zip(*transitions, strict=True))
    values = critic(torch.from_numpy(np.concatenate([features, game.get_features()[None]])))[..., 0].numpy()
    advantages = (rewards + config.discount * continues * values[1:] - values[:-1]).astype(np.float32)
    for step in reversed(range(config.horizon - 1)):
        advantages[step] += config.discount * config.gae_lambda * continues[step] * advantages[step + 1]
    normalized_advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    parts = inputs, features, actions, normalized_advantages, advantages + values[:-1]
    flat = [torch.from_numpy(part).flatten(0, 1) for part in parts]
    return [*flat[:3], actor(flat[0]).log_softmax(1).gather(1, flat[2][:, None])[:, 0], *flat[3:]]
