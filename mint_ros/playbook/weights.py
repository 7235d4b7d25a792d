"""Learn the weights of a playbook's rules by PPO."""

from collections.abc import Callable

import numpy as np
import torch

from mint_ros.core.geometry import Array
from mint_ros.games.quests.rollout import GameConfig
from mint_ros.games.quests.vectorized_game import VectorizedGame
from mint_ros.playbook import ppo
from mint_ros.playbook.playbook_format import Playbook
from mint_ros.playbook.policy import RulePolicy
from mint_ros.playbook.rules import Body, Rule

PPO_CONFIG = ppo.PpoConfig(
    num_envs=32,
    horizon=32,
    epochs=2,
    minibatches=2,
    actor_learning_rate=0.15,
    entropy_coefficient=0.03,
    critic_learning_rate=0.01,
)
MIN_ACTION_SCORE = 1e-6  # the score of an action with no rule
PER_RULE_SCALE = 0.2  # scale of a rule's own parameter, relative to the shared one


class WeightedRules(ppo.Actor):
    """NUDGE's policy: softmax weights over each stage's rules, and a soft `or` over the rules of each action.

    The `or` is a log-sum-exp of log weight plus log valuation, so an action's probability is its fraction of the total
    weight of the rules that hold.
    """

    def __init__(self, playbook: Playbook, num_envs: int) -> None:
        super().__init__()
        self._playbook, self._rule_policy = playbook, RulePolicy(playbook, num_envs)
        self._absent = torch.from_numpy(self._rule_policy.weights == 0)
        # Rules that differ only in their landmark's object share a parameter, so learning transfers between subtasks.
        shared_indices: dict[Body, int] = {}
        self._roles = torch.tensor(
            [
                [
                    shared_indices.setdefault(_abstract_body(body, stage.until), len(shared_indices))
                    for body in self._rule_policy.body_indices
                ]
                for stage in playbook.stages
            ]
        )
        self.own = torch.nn.Parameter(torch.zeros(self._absent.shape))
        self.shared = torch.nn.Parameter(torch.zeros(len(shared_indices), len(playbook.vocabulary.actions)))

    def get_observation(self, game: VectorizedGame) -> tuple[Array, Array]:
        atoms = game.get_atoms()
        self._rule_policy.reset_stages(game.steps == 0)
        stages = self._rule_policy.update_stages(atoms)
        return np.concatenate(
            [stages[:, None], self._rule_policy.evaluate_bodies(atoms)], axis=1, dtype=np.float32
        ), stages

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Compute (n, actions) logits.

        Each row of `observations` is the stage, then each body's valuation in [0, 1].
        """
        return (
            (observations[:, 1:] @ self._compute_weights())[observations[:, 0].long(), torch.arange(len(observations))]
            + MIN_ACTION_SCORE
        ).log()

    def to_playbook(self) -> Playbook:
        """Return the playbook with the current weights, rounded as in the file, and its rules in descending weight
        order.
        """
        weights, updated_playbook = self._compute_weights().detach().numpy(), self._playbook
        bodies, actions = self._rule_policy.body_indices, updated_playbook.vocabulary.actions
        for index, stage in enumerate(updated_playbook.stages):
            rules = [
                Rule(action, body, float(f"{weights[index, bodies[body], actions.index(action)]:.3g}"))
                for action, body in dict.fromkeys(rule[:2] for rule in stage.rules)
            ]
            updated_playbook = updated_playbook.replace_rules(index, sorted(rules, key=lambda rule: -rule.weight))
        return updated_playbook

    def _compute_weights(self) -> torch.Tensor:
        logits = (PER_RULE_SCALE * self.own + self.shared[self._roles]).masked_fill(self._absent, -1e4)
        return logits.flatten(1).softmax(1).view_as(logits).masked_fill(self._absent, 0)


def _abstract_body(body: Body, landmark: Body) -> Body:
    """Return `body` with the landmark's object replaced by a variable."""
    targets = {literal.terms for literal in landmark if literal.terms}
    return tuple(literal._replace(terms=("Target",)) if literal.terms in targets else literal for literal in body)


def learn_weights(
    playbook: Playbook,
    game_config: GameConfig,
    max_steps: int,
    seed: int,
    should_stop: Callable[[int, WeightedRules], bool] = lambda steps, policy: False,
) -> Playbook:
    """Train the weights for `max_steps` environment steps, or until `should_stop` returns True after an update."""
    torch.manual_seed(seed)
    policy = WeightedRules(playbook, PPO_CONFIG.num_envs)
    for step_count in ppo.train_actor(policy, game_config.create_game(PPO_CONFIG.num_envs, seed), PPO_CONFIG):
        if should_stop(step_count, policy) or step_count >= max_steps:
            break
    return policy.to_playbook()
