"""Run batches of episodes, and build the reference rules against which learned rules are compared."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.games.quests.getout import GetOut
from mint_ros.games.quests.loot import Loot
from mint_ros.games.quests.vectorized_game import VectorizedGame
from mint_ros.playbook.playbook_format import Playbook, parse_playbook
from mint_ros.playbook.policy import RulePolicy

GAMES: dict[str, type[VectorizedGame]] = {"getout": GetOut, "loot": Loot}
Policy = Callable[[VectorizedGame], Array]  # returns the action for each environment


@dataclass(frozen=True)
class GameConfig:
    """Selects a game, its subtask count, and whether it has the possession predicates."""

    game: str
    subtasks: int
    possession: bool = True

    def __post_init__(self) -> None:
        if self.subtasks not in (subtask_sequences := GAMES[self.game].subtask_sequences):
            raise InputError(
                f"subtasks: is {self.subtasks}. For {self.game}, give {' or '.join(map(str, subtask_sequences))}"
            )

    def __str__(self) -> str:
        return f"{GAMES[self.game].__name__}{'' if self.possession else '*'}/{self.subtasks}"

    def create_game(self, num_envs: int = 1, seed: int = 0) -> VectorizedGame:
        """Create a vectorized game with `num_envs` new episodes."""
        return GAMES[self.game](self.subtasks, possession=self.possession, num_envs=num_envs, seed=seed)


@dataclass(frozen=True)
class RolloutResult:
    """Per-episode results. Each field has shape (episodes,)."""

    won: Array
    returns: Array
    steps: Array


def run_rollout(
    game: VectorizedGame, policy: Policy, on_step: Callable[[VectorizedGame], object] = lambda game: None
) -> RolloutResult:
    """Run each environment's episode to its end. `on_step` receives every state, including the first and the last."""
    returns = np.zeros(game.num_envs)
    on_step(game)
    while not game.episode_ended.all():
        returns += game.step(policy(game))
        on_step(game)
    return RolloutResult(game.won, returns, game.steps)


def record_rollout(game: VectorizedGame, policy: Policy) -> tuple[RolloutResult, list[Array]]:
    """Run a rollout, and also return the (states, atoms) bool trace of each episode."""
    states: list[Array] = []
    result = run_rollout(game, policy, lambda game: states.append(game.get_atoms()))
    traces = np.stack(states, axis=1)
    return result, [trace[: step_count + 1].copy() for trace, step_count in zip(traces, result.steps, strict=True)]


def make_rule_policy(playbook: Playbook, num_envs: int) -> Policy:
    """Create a stateful policy that executes `playbook` for one episode in each of `num_envs` environments."""
    rule_policy = RulePolicy(playbook, num_envs)
    return lambda game: rule_policy.select_actions(game.get_atoms(), game.rng)


def build_reference_playbook(game: VectorizedGame) -> Playbook:
    """Build rules that move directly to each object in order, and jump when the enemy is close.

    Not used in learning.
    """
    direction_predicates = {"left": "on_left", "right": "on_right", "up": "above", "down": "below"}
    lines = ["format: 1", f"domain: {game.name}"]
    for name in game.subtask_objects:
        lines.append(f"until not visible({name}):")
        lines += [
            f"{action} :- {direction_predicates[action]}({name})."
            for action in game.actions
            if action in direction_predicates
        ]
        lines += ["2 jump :- close(enemy), on_ground."] * ("jump" in game.actions)
    return parse_playbook("\n".join(lines), game.vocabulary)
