"""Learn a game's playbook from past runs: landmarks, then rule templates, then weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mint_ros.errors import InputError
from mint_ros.games.quests.rollout import GameConfig, make_rule_policy, record_rollout
from mint_ros.playbook.landmarks import find_landmarks
from mint_ros.playbook.llm_rule_generator import LlmRuleGenerator
from mint_ros.playbook.playbook_format import MAX_STAGES, Playbook, Stage
from mint_ros.playbook.policy import RuleBodyEvaluator
from mint_ros.playbook.rules import Body, RuleError, Vocabulary, parse_body
from mint_ros.playbook.templates import enumerate_rules
from mint_ros.playbook.traces import Traces
from mint_ros.playbook.weights import learn_weights

TEST_STEPS, TEST_EPISODES = 30_000, 100  # to evaluate an LLM's templates
MIN_COMPLETION_RATE = 0.9  # fraction of the episodes starting a subtask that must complete it
MAX_STATES = 10_000
ENUMERATED_NOTE = "Templates: enumerated from the predicates."
LLM_NOTE = "Templates: written by a language model."
FALLBACK_NOTE = "Templates: a language model's did not reach this landmark, so enumerated ones were added."


def build_enumerated_playbook(traces: Traces, vocabulary: Vocabulary) -> Playbook:
    """Build one stage per landmark of `traces`, with all enumerated templates at equal weight."""
    landmarks = [_parse_landmark(landmark.atoms, vocabulary) for landmark in find_landmarks(traces)]
    if not 0 < len(landmarks) <= MAX_STAGES:
        raise InputError(f"runs: they have {len(landmarks)} landmarks. Give runs of this game, or more of them")
    states = traces.select_atoms(vocabulary.atoms).states[:: 1 + traces.starts[-1] // MAX_STATES].toarray()
    stages = (
        Stage(landmark, tuple(enumerate_rules(vocabulary, landmark, landmarks, states)), ENUMERATED_NOTE)
        for landmark in landmarks
    )
    return Playbook(vocabulary, tuple(stages))


@dataclass(frozen=True)
class _Failure:
    stage: int
    state: list[str]


def build_llm_playbook(
    fallback: Playbook,
    rule_generator: LlmRuleGenerator,
    game_config: GameConfig,
    seed: int,
    max_refinements: int,
    log_progress: Callable[[str], object],
) -> Playbook:
    """Build the stages of `fallback` with LLM templates, refining a failing stage up to `max_refinements` times.

    A stage that still fails also gets the fallback's templates, which its note records.
    """
    stages = [
        Stage(stage.until, tuple(rule_generator.generate_rules(stage.until)), LLM_NOTE) for stage in fallback.stages
    ]
    remaining_refinements = [max_refinements] * len(stages)
    while failure := _find_first_failure(replace(fallback, stages=tuple(stages)), game_config, seed):
        index, stage = failure.stage, stages[failure.stage]
        if remaining_refinements[index]:
            log_progress(f"Subtask {index + 1} fails with {len(stage.rules)} templates. Asking for better ones")
            stages[index] = replace(
                stage, rules=tuple(rule_generator.refine_rules(stage.until, stage.rules, failure.state))
            )
            remaining_refinements[index] -= 1
        else:
            log_progress(f"Subtask {index + 1} still fails. Adding enumerated templates")
            stages[index] = Stage(stage.until, (*stage.rules, *fallback.stages[index].rules), FALLBACK_NOTE)
    return replace(fallback, stages=tuple(stages))


def _find_first_failure(templates: Playbook, game_config: GameConfig, seed: int) -> _Failure | None:
    """Train briefly, and return the first failing LLM stage with the final state of its lowest-return episode."""
    if all(stage.note == FALLBACK_NOTE for stage in templates.stages):
        return None
    has_rules = any(stage.rules for stage in templates.stages)
    playbook = learn_weights(templates, game_config, TEST_STEPS, seed) if has_rules else templates
    result, traces = record_rollout(
        game_config.create_game(TEST_EPISODES, seed), make_rule_policy(playbook, TEST_EPISODES)
    )
    evaluate_landmarks = RuleBodyEvaluator([stage.until for stage in playbook.stages], playbook.vocabulary)
    reached, started = (
        np.array([evaluate_landmarks(trace).any(axis=0) for trace in traces]),
        np.ones(TEST_EPISODES, bool),
    )
    for index, stage in enumerate(playbook.stages):
        failed = started & ~reached[:, index]
        if stage.note != FALLBACK_NOTE and (
            not stage.rules or failed.sum() >= (1 - MIN_COMPLETION_RATE) * started.sum()
        ):
            worst_final_state = traces[np.where(failed, result.returns, np.inf).argmin()][-1]
            return _Failure(index, playbook.vocabulary.get_true_atoms(worst_final_state))
        started &= reached[:, index]
    return None


def _parse_landmark(atoms: tuple[str, ...], vocabulary: Vocabulary) -> Body:
    try:
        return parse_body(", ".join(atoms), vocabulary)
    except RuleError as error:
        raise InputError(f"runs: a landmark of theirs is not of this game: {error}") from None
