"""The neural agent: its early training episodes supply the runs for landmark discovery, and it is also the baseline."""

from collections.abc import Iterator

import numpy as np
import torch

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.games.quests.rollout import GameConfig, Policy
from mint_ros.games.quests.vectorized_game import VectorizedGame
from mint_ros.playbook import ppo
from mint_ros.playbook.traces import Traces

PPO_CONFIG = ppo.PpoConfig(
    num_envs=32, horizon=32, epochs=4, minibatches=4, actor_learning_rate=3e-3, entropy_coefficient=0.01
)
MAX_TRAINING_STEPS = 1_000_000


class NeuralAgent(ppo.Actor):
    """An MLP policy on the game's feature vector, with no access to predicates or subtasks."""

    def __init__(self, game_config: GameConfig, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.game = game_config.create_game(PPO_CONFIG.num_envs, seed)
        self.network = ppo.build_mlp(self.game.get_features().shape[1], len(self.game.actions))

    def get_observation(self, game: VectorizedGame) -> tuple[Array, Array]:
        return game.get_features(), np.zeros(game.num_envs, int)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.network(features)

    def run_training(self) -> Iterator[int]:
        """Train with PPO, yielding the step count after each update. See `ppo.train_actor`."""
        return ppo.train_actor(self, self.game, PPO_CONFIG)

    def make_policy(self, *, greedy: bool = False) -> Policy:
        """Return a policy that samples its actions, or takes the argmax if `greedy`."""

        @torch.no_grad()
        def select_actions(game: VectorizedGame) -> Array:
            logits = self(torch.from_numpy(game.get_features()))
            return logits.argmax(1).numpy() if greedy else ppo.sample_actions(logits, game.rng)

        return select_actions


class _TraceRecorder(NeuralAgent):
    """Records the trace of each training episode."""

    def __init__(self, game_config: GameConfig, seed: int) -> None:
        super().__init__(game_config, seed)
        self.runs: dict[bool, list[Array]] = {True: [], False: []}
        self._states = np.zeros((PPO_CONFIG.num_envs, self.game.max_steps + 1, len(self.game.vocabulary.atoms)), bool)

    def get_observation(self, game: VectorizedGame) -> tuple[Array, Array]:
        if not game.steps.all():
            self._states[game.steps == 0, 0] = game.get_atoms()[game.steps == 0]
        return super().get_observation(game)

    def on_env_step(self, game: VectorizedGame) -> None:
        self._states[np.arange(game.num_envs), game.steps] = game.get_atoms()
        for env_index in np.flatnonzero(game.episode_ended):
            self.runs[bool(game.won[env_index])].append(self._states[env_index, : game.steps[env_index] + 1].copy())


def collect_early_runs(
    game_config: GameConfig, seed: int, success_count: int = 50, failure_count: int = 500
) -> tuple[Traces, int]:
    """Collect the first successes and failures of a new agent's training. Also return the environment step count."""
    runs: dict[bool, list[Array]] = {True: [], False: []}
    rng, total_steps = np.random.default_rng(seed), 0
    # In a small game an agent stops failing too soon, so another is trained from scratch.
    while len(runs[False]) < failure_count:
        agent = _TraceRecorder(game_config, int(rng.integers(2**31)))
        for steps in agent.run_training():
            if steps > MAX_TRAINING_STEPS:
                raise InputError(
                    f"seed: the neural agent has won too seldom in {MAX_TRAINING_STEPS} steps. Try another"
                )
            collected_successes, collected_failures = (
                len(runs[label]) + len(agent.runs[label]) for label in (True, False)
            )
            if len(agent.runs[True]) >= success_count or (
                collected_successes >= success_count and collected_failures >= failure_count
            ):
                break
        runs, total_steps = {label: runs[label] + agent.runs[label] for label in runs}, total_steps + steps
    selected_runs = runs[True][:success_count] + runs[False][:failure_count]
    return Traces.from_arrays(
        agent.game.vocabulary.atoms, selected_runs, np.arange(len(selected_runs)) < success_count
    ), total_steps
