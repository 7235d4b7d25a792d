"""The experiments of `mint-ros playbook-tables`. Each `run_*_experiment` function is one batch, and returns rows."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.games.quests.rollout import GameConfig, Policy, build_reference_playbook, make_rule_policy, run_rollout
from mint_ros.playbook import paper_method
from mint_ros.playbook.landmarks import Landmark, find_landmarks
from mint_ros.playbook.learning import build_enumerated_playbook
from mint_ros.playbook.neural_agent import NeuralAgent, collect_early_runs
from mint_ros.playbook.playbook_format import Playbook, parse_playbook
from mint_ros.playbook.rule_pruning import RulePruner
from mint_ros.playbook.settings import TRAINING_STEPS
from mint_ros.playbook.traces import Traces
from mint_ros.playbook.weights import WeightedRules, learn_weights

# The win rate is checked each time the steps grow by 15%
TARGET_WIN_RATE, CHECK_EPISODES, CHECK_GROWTH = 0.9, 200, 1.15
MAX_TRAINING_STEPS = 1_500_000
EVALUATION_SEED_OFFSET = 2**30  # added to a seed, for episodes that are held out from training


@dataclass
class DiscoveryResult:
    """The result of one method on one set of runs. The network's counts are of states, and the others' of landmarks."""

    method: str
    proposed: int
    right: int
    wanted: int
    cpu_s: float


@dataclass
class LearningResult:
    """A learned playbook, and the environment steps that learning it took."""

    text: str
    past_steps: int
    steps_to_target: list[int | None]  # of training, for each seed; None if it was never met
    tidying_steps: int
    neural_steps_to_target: list[int | None]


class TargetWinRateCheck:
    """Records the first check at which a learner reaches TARGET_WIN_RATE.

    Evaluation steps are not counted as training.
    """

    def __init__(self, game_config: GameConfig, seed: int) -> None:
        self._game_config, self._seed, self._last_check_step = game_config, seed, 0
        self.steps_to_target: int | None = None

    def check_target(self, steps: int, make_policies: Callable[[], Sequence[Policy]]) -> bool:
        """Return whether any policy from `make_policies` has reached the target win rate by training step `steps`."""
        if self.steps_to_target is None and steps >= CHECK_GROWTH * self._last_check_step:
            self._last_check_step = steps
            for policy in make_policies():
                if (
                    run_rollout(
                        self._game_config.create_game(CHECK_EPISODES, self._seed + EVALUATION_SEED_OFFSET), policy
                    ).won.mean()
                    >= TARGET_WIN_RATE
                ):
                    self.steps_to_target = steps
        return self.steps_to_target is not None


def get_true_completion_steps(game_config: GameConfig, traces: Traces) -> Array:
    """Return the (subtasks, runs) index of the state at which each run completed each subtask; inf for never."""
    columns = [traces.atoms.index(f"visible({name})") for name in game_config.create_game().subtask_objects]
    steps = np.add.reduceat(traces.states[:, columns].toarray().astype(float), traces.starts[:-1]).T
    return np.where(steps < traces.lengths, steps, np.inf)


def count_found_subtasks(landmarks: Sequence[Landmark], ground_truth: Array, success: Array) -> int:
    """Count the subtasks that have a landmark reached at their completion step in every run of the (runs,) `success`
    mask.
    """
    return sum(any((landmark.steps == steps)[success].all() for landmark in landmarks) for steps in ground_truth)


def run_discovery_experiment(game_config: GameConfig, seed: int) -> list[DiscoveryResult]:
    """Evaluate the paper's network, its subsequent search, and the exact method on the same runs."""
    traces, _ = collect_early_runs(game_config, seed)
    ground_truth, cpu_times_s = get_true_completion_steps(game_config, traces), [time.process_time()]
    candidates = paper_method.detect_candidate_states(traces, seed)
    cpu_times_s.append(time.process_time())
    paper_result = paper_method.search_atom_subsets(traces, candidates, seed)
    cpu_times_s.append(time.process_time())
    exact_result = find_landmarks(traces)
    cpu_times_s.append(time.process_time())
    rows = [(traces.starts[:-1] + steps)[np.isfinite(steps)].astype(int) for steps in ground_truth]
    candidate_count, hit_counts = (
        int(candidates.sum()),
        [int(candidates[completion_rows].sum()) for completion_rows in rows],
    )
    names = game_config.create_game().subtask_objects
    return [
        DiscoveryResult(
            "network", candidate_count, sum(hit_counts), sum(map(len, rows)), cpu_times_s[1] - cpu_times_s[0]
        ),
        *(
            DiscoveryResult(f"network: {name}", candidate_count, hit_count, len(subtask_rows), 0.0)
            for name, hit_count, subtask_rows in zip(names, hit_counts, rows, strict=True)
        ),
        DiscoveryResult(
            "paper",
            len(paper_result),
            count_found_subtasks(paper_result, ground_truth, traces.success),
            len(ground_truth),
            cpu_times_s[2] - cpu_times_s[0],
        ),
        DiscoveryResult(
            "exact",
            len(exact_result),
            count_found_subtasks(exact_result, ground_truth, traces.success),
            len(ground_truth),
            cpu_times_s[3] - cpu_times_s[2],
        ),
    ]


def run_learning_experiment(game_config: GameConfig, seeds: range) -> list[LearningResult]:
    """Learn playbooks without and with the possession predicates, from the first seed's past runs and training.

    The steps to the target vary tenfold with the seed, so they are measured for each seed.
    """
    traces, past_steps = collect_early_runs(game_config, seeds[0])
    # It sees no predicates, so it serves for both
    neural_step_counts, rows = [measure_neural_steps(game_config, seed) for seed in seeds], []
    for predicate_config in (replace(game_config, possession=False), game_config):
        vocabulary, pruner = predicate_config.create_game().vocabulary, RulePruner(predicate_config, seeds[0] + 1)
        templates = build_enumerated_playbook(traces.select_atoms(vocabulary.atoms), vocabulary)
        playbook = pruner.prune_rules(learn_weights(templates, predicate_config, TRAINING_STEPS, seeds[0]))
        steps = [measure_rule_steps(templates, predicate_config, seed) for seed in seeds]
        rows.append(LearningResult(str(playbook), past_steps, steps, pruner.steps, neural_step_counts))
    return rows


def measure_rule_steps(templates: Playbook, game_config: GameConfig, seed: int) -> int | None:
    """Return the training steps until the weighted rules reach the target win rate, or None if they do not."""
    target_check = TargetWinRateCheck(game_config, seed)

    def is_target_met(steps: int, policy: WeightedRules) -> bool:
        return target_check.check_target(steps, lambda: [make_rule_policy(policy.to_playbook(), CHECK_EPISODES)])

    learn_weights(templates, game_config, MAX_TRAINING_STEPS, seed, is_target_met)
    return target_check.steps_to_target


def measure_neural_steps(game_config: GameConfig, seed: int) -> int | None:
    """Return the training steps until the network, sampling or greedy, reaches the target win rate, or None."""
    agent, target_check = NeuralAgent(game_config, seed), TargetWinRateCheck(game_config, seed)
    for steps in agent.run_training():
        if (
            target_check.check_target(steps, lambda: [agent.make_policy(), agent.make_policy(greedy=True)])
            or steps > MAX_TRAINING_STEPS
        ):
            break
    return target_check.steps_to_target


def parse_playbook_or_reference(game_config: GameConfig, text: str | None) -> Playbook:
    """Parse the playbook in `text`, or build the reference playbook if `text` is None."""
    game = game_config.create_game()
    return build_reference_playbook(game) if text is None else parse_playbook(text, game.vocabulary)
