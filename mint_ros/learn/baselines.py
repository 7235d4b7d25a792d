"""The paper's pure-RL baselines from Stable-Baselines3, DQN and PPO.

They observe no descriptor and ask no questions.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import Kind
from mint_ros.errors import InputError
from mint_ros.games.minigrid import agent as minigrid
from mint_ros.games.minigrid.full_information_agent import FullInformationAgent
from mint_ros.games.minigrid.layout import Layout
from mint_ros.games.pacman import agent as pacman
from mint_ros.games.pacman.env import MAX_FRAMES, PacmanEnv
from mint_ros.learn.networks import HIDDEN_SIZE
from mint_ros.learn.settings import TrainingConfig
from mint_ros.learn.short_episode_env import ShortEpisodeEnv

ALGORITHMS = ("dqn", "ppo")
MINIGRID_STEPS = 64_000
PACMAN_STEPS = TrainingConfig().steps  # both budgets are UA-DQN's
NUM_ENVS = 16
MINIGRID_EPSILON = 0.05  # also used in evaluation: a greedy memoryless policy would retry a shut passage indefinitely

Policy = Callable[[Array], Array]  # maps an observation to action probabilities; for DQN only their order matters


def play_minigrid(
    algorithm: str, layout: Layout, seeds: Iterable[int], *, training_seed: int = 0, steps: int = MINIGRID_STEPS
) -> list[minigrid.Episode]:
    """Train on `layout`, observing the paper's local view and position, then evaluate one episode per seed."""
    policy = _train_policy(algorithm, lambda: _make_minigrid_env(layout), training_seed, steps)

    @functools.cache
    def get_action_cdf(observation: bytes) -> Array:
        probabilities = policy(np.frombuffer(observation, np.float32).copy())
        if algorithm == "dqn":
            probabilities = (1 - MINIGRID_EPSILON) * np.eye(len(probabilities))[
                probabilities.argmax()
            ] + MINIGRID_EPSILON / len(probabilities)
        return probabilities.cumsum()[:-1]

    env, episodes = _make_minigrid_env(layout), []
    for seed in seeds:
        observation, _ = env.reset(seed=seed)
        maze, rng, episode_return = env.get_wrapper_attr("maze"), np.random.default_rng([seed, training_seed]), 0.0
        optimal_return = FullInformationAgent(maze).expected_return
        while not maze.done:
            observation, reward, *_ = env.step(get_action_cdf(observation.tobytes()).searchsorted(rng.random()))
            episode_return += float(reward)
        episodes.append(
            minigrid.Episode(
                seed,
                maze.won,
                episode_return,
                optimal_return - episode_return,
                optimal_return - episode_return,
                0,
                maze.step_count,
            )
        )
    return episodes


def play_pacman(
    algorithm: str,
    seeds: Iterable[int],
    *,
    training_seed: int = 0,
    steps: int = PACMAN_STEPS,
    max_frames: int = MAX_FRAMES,
) -> list[pacman.Episode]:
    """Train with UA-DQN's features, environment and reward shaping, then evaluate the greedy policy once per seed."""
    policy_kwargs = {"features_extractor_class": _DirectionFeatureExtractor, "net_arch": []}
    policy = _train_policy(algorithm, _make_pacman_env, training_seed, steps, policy_kwargs=policy_kwargs)
    env, episodes = PacmanEnv(max_frames=max_frames), []
    for seed in seeds:
        observation, _ = env.reset(seed=seed)
        episode_return, clipped_return, trap_deaths, terminated, truncated = 0.0, 0, 0, False, False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, info = env.step(
                (observation["legal"] + policy(observation["state"])).argmax()
            )
            episode_return, clipped_return = episode_return + reward, clipped_return + info["clipped"]
            trap_deaths += bool(info["touch"] and info["touch"].died)
        ground_truth = Kind(env.ground_truth.kind[0]).name.lower(), float(env.ground_truth.w[0])
        episodes.append(
            pacman.Episode(
                seed, *ground_truth, episode_return, clipped_return, 0, np.nan, trap_deaths, env.frames, not terminated
            )
        )
    return episodes


def _train_policy(
    algorithm: str,
    make_env: Callable[[], gymnasium.Env],
    seed: int,
    steps: int,
    *,
    policy_kwargs: dict[str, Any] | None = None,
) -> Policy:
    if algorithm not in ALGORITHMS:
        raise InputError(f"algorithm: {algorithm!r} is not known. Use {' or '.join(ALGORITHMS)}")
    try:
        from stable_baselines3 import DQN, PPO
        from stable_baselines3.common.logger import Logger
        from stable_baselines3.common.vec_env import DummyVecEnv
    except ImportError:
        raise InputError("DQN and PPO need Stable-Baselines3. Run `pip install 'mint_ros[baselines]'`") from None

    common_kwargs: dict[str, Any] = {
        "env": DummyVecEnv([make_env] * NUM_ENVS),
        "seed": seed,
        "policy_kwargs": policy_kwargs,
    }
    common_kwargs |= {"batch_size": 256, "learning_rate": lambda progress_remaining: 2e-3 * progress_remaining + 1e-4}
    model: DQN | PPO
    if algorithm == "ppo":
        model = PPO("MlpPolicy", n_steps=64, n_epochs=6, ent_coef=0.01, **common_kwargs)
    else:
        dqn_kwargs: dict[str, Any] = {"train_freq": 2, "target_update_interval": 1000, "exploration_fraction": 0.3}
        model = DQN("MlpPolicy", buffer_size=steps + NUM_ENVS, n_steps=3, **dqn_kwargs, **common_kwargs)
    model.set_logger(Logger(None, []))  # the default logger creates a directory
    model.learn(steps)

    @torch.no_grad()
    def predict_probabilities(observation: Array) -> Array:
        batch = torch.as_tensor(observation[None], device=model.device)
        if isinstance(model, PPO):
            distribution: Any = model.policy.get_distribution(batch)
            return distribution.distribution.probs[0].cpu().numpy()
        return model.q_net(batch)[0].softmax(0).cpu().numpy()

    return predict_probabilities


def _make_minigrid_env(layout: Layout) -> gymnasium.Env:
    from minigrid.core.constants import OBJECT_TO_IDX

    from mint_ros.games.minigrid.env import UnknownObjectsEnv  # the minigrid package is slow to import

    object_ids = np.array([OBJECT_TO_IDX[name] for name in ("wall", "floor", "goal")])
    cell_indices = np.arange(layout.symbols.size).reshape(layout.symbols.shape)

    def flatten_observation(observation: dict[str, Array]) -> Array:
        parts = (
            observation["image"][..., :1] == object_ids,
            cell_indices == cell_indices[tuple(observation["position"])],
        )
        return np.concatenate(parts, axis=None, dtype=np.float32)

    env = UnknownObjectsEnv(layout)
    return TransformObservation(
        env, flatten_observation, spaces.Box(0, 1, flatten_observation(env.reset(seed=0)[0]).shape)
    )


def _make_pacman_env() -> gymnasium.Env:
    env = ShortEpisodeEnv()
    assert isinstance(env.observation_space, spaces.Dict)
    return TransformObservation(env, lambda observation: observation["state"], env.observation_space["state"])


class _DirectionFeatureExtractor(torch.nn.Module):
    """A feature extractor whose weights are shared by the four directions, as in UA-DQN."""

    features_dim = 4 * 8

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        layers = (
            torch.nn.Linear(space.shape[1], HIDDEN_SIZE),
            torch.nn.ReLU(),
            torch.nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
        )
        self.way = torch.nn.Sequential(*layers, torch.nn.ReLU(), torch.nn.Linear(HIDDEN_SIZE, self.features_dim // 4))

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return self.way(state).flatten(1)
