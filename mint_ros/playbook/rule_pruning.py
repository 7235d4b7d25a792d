"""Prune a trained playbook to a small, readable set of rules."""

from collections.abc import Iterator

import numpy as np

from mint_ros.games.quests.rollout import GameConfig, make_rule_policy, run_rollout
from mint_ros.games.quests.vectorized_game import VectorizedGame
from mint_ros.playbook.playbook_format import Playbook
from mint_ros.playbook.policy import RulePolicy
from mint_ros.playbook.rules import Rule

TRIAL_EPISODES = 200
MAX_RULES_TRIED = 20  # per stage, the rules with the highest weights
MAX_REPLACEMENTS = 6  # candidates tried per rule
RETURN_TOLERANCE = 2e-4  # a smaller relative change in the return is treated as noise


class RulePruner:
    """Evaluates each change by the return on a fixed set of episodes. `steps` counts the environment steps used."""

    def __init__(self, game_config: GameConfig, seed: int) -> None:
        self._game_config, self._seed, self.steps = game_config, seed, 0

    def prune_rules(self, trained: Playbook) -> Playbook:
        """Remove each rule that does not improve the return, and replace one by a similar template if
        that improves it.
        """
        playbook = self._remove_inactive_rules(trained)
        best_return = self._evaluate_return(playbook)
        for swapping in (False, True, False):
            for index, stage in enumerate(playbook.stages):
                for rule in reversed(stage.rules[:MAX_RULES_TRIED]):
                    rules = playbook.stages[index].rules
                    rule_index = rules.index(rule)
                    changes = _find_replacements(rule, trained.stages[index].rules, rules) if swapping else [()]
                    for change in changes:
                        trial = playbook.replace_rules(index, (*rules[:rule_index], *change, *rules[rule_index + 1 :]))
                        if (trial_return := self._evaluate_return(trial)) >= best_return + abs(best_return) * (
                            RETURN_TOLERANCE if swapping else -RETURN_TOLERANCE
                        ):
                            playbook, best_return = trial, trial_return
        return playbook

    def _evaluate_return(self, playbook: Playbook) -> float:
        if not any(stage.rules for stage in playbook.stages):
            return -np.inf
        result = run_rollout(
            self._game_config.create_game(TRIAL_EPISODES, self._seed), make_rule_policy(playbook, TRIAL_EPISODES)
        )
        self.steps += int(result.steps.sum())
        return result.returns.mean()

    def _remove_inactive_rules(self, playbook: Playbook) -> Playbook:
        """Remove, lowest weight first, the rules that change no action in the trial episodes. Uses a single rollout."""
        policy, game = RulePolicy(playbook, TRIAL_EPISODES), self._game_config.create_game(TRIAL_EPISODES, self._seed)
        visited_states: set[bytes] = set()

        def record_states(game: VectorizedGame) -> None:
            atoms = game.get_atoms()
            visited_states.update(
                map(bytes, np.column_stack([policy.update_stages(atoms), atoms]).astype(np.uint8)[~game.episode_ended])
            )

        self.steps += int(
            run_rollout(game, lambda game: policy.select_actions(game.get_atoms(), game.rng), record_states).steps.sum()
        )
        states = np.array([np.frombuffer(state_bytes, np.uint8) for state_bytes in sorted(visited_states)])
        for index, stage in enumerate(playbook.stages):
            holds = policy.evaluate_bodies(states[states[:, 0] == index, 1:])
            if not len(holds):  # the stage is never reached, so there are no states to evaluate
                continue
            weights = policy.weights[index].astype(float)
            scores, retained_rules = holds @ weights, []
            greedy_mask = scores == scores.max(axis=1, keepdims=True)
            for rule in reversed(stage.rules):
                weight_index = policy.body_indices[rule.body], game.actions.index(rule.action)
                weight, weights[weight_index] = weights[weight_index], 0
                scores = holds @ weights
                if (greedy_mask != (scores == scores.max(axis=1, keepdims=True))).any():
                    weights[weight_index] = weight
                    retained_rules.append(rule)
            playbook = playbook.replace_rules(index, retained_rules[::-1])
        return playbook


def _find_replacements(
    rule: Rule, templates: tuple[Rule, ...], retained_rules: tuple[Rule, ...]
) -> Iterator[tuple[Rule]]:
    """Return the highest-weight templates with the same action that differ from `rule` by one
    condition, at its weight.
    """
    used = {candidate[:2] for candidate in retained_rules}
    objects = {candidate.terms for candidate in rule.body} | {()}
    similar_templates = [
        candidate
        for candidate in templates
        if candidate.action == rule.action
        and candidate[:2] not in used
        and {literal.terms for literal in candidate.body} <= objects
        and max(len({*candidate.body} - {*rule.body}), len({*rule.body} - {*candidate.body})) == 1
    ]
    return ((candidate._replace(weight=rule.weight),) for candidate in similar_templates[:MAX_REPLACEMENTS])
