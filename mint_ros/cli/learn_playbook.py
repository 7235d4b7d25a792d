"""Learn a playbook for GetOut or Loot: landmarks from past runs, rule templates, then their weights.

example: mint-ros learn-playbook getout --subtasks 3 --out getout.playbook
"""

import argparse
import functools
import logging
import sys

from mint_ros.cli._options import add_options, parse_options
from mint_ros.playbook.settings import LearningSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("game", nargs="?", choices=("getout", "loot"), default="getout", help="(default: getout)")
    add_options(parser, LearningSettings)


def run(arguments: argparse.Namespace) -> int:
    settings = parse_options(arguments, LearningSettings)

    from threadpoolctl import threadpool_limits

    from mint_ros.games.quests.rollout import GameConfig, make_rule_policy, run_rollout
    from mint_ros.games.results import check_output_path
    from mint_ros.llm.client import connect
    from mint_ros.playbook import learning, llm_rule_generator, neural_agent, rule_pruning, rules, traces, weights

    print_progress, seed = functools.partial(print, file=sys.stderr), settings.seed
    game_config = GameConfig(arguments.game, settings.subtasks, not settings.no_possession)
    vocabulary, client = game_config.create_game().vocabulary, connect(settings)
    if settings.out:
        check_output_path(settings.out, "--out")
    with threadpool_limits(1):  # the networks are small, so more threads only add synchronisation overhead
        print_progress(
            f"Reading {settings.runs}" if settings.runs else "Training a neural agent until it has won 50 times"
        )
        runs = (
            traces.Traces.from_runs(traces.read_runs(settings.runs))
            if settings.runs
            else neural_agent.collect_early_runs(game_config, seed)[0]
        )
        playbook = learning.build_enumerated_playbook(runs, vocabulary)
        print_progress("Landmarks:", "; ".join(rules.format_body(stage.until) for stage in playbook.stages))
        if client:
            llm_rule_generator.log.addHandler(logging.StreamHandler())
            llm_rule_generator.log.setLevel(logging.INFO)
            with client:
                llm_generator = llm_rule_generator.LlmRuleGenerator(client, vocabulary)
                playbook = learning.build_llm_playbook(
                    playbook, llm_generator, game_config, seed, settings.refinements, print_progress
                )
            print_progress(f"The model: {llm_generator.stats}")
        print_progress(f"Weighing {sum(len(stage.rules) for stage in playbook.stages)} templates")
        playbook = rule_pruning.RulePruner(game_config, seed + 1).prune_rules(
            weights.learn_weights(playbook, game_config, settings.steps, seed)
        )
    if settings.out:
        playbook.write(settings.out)
    print(playbook, end="")
    rollout_result = run_rollout(game_config.create_game(500, seed + 2), make_rule_policy(playbook, 500))
    print_progress(
        f"It wins {rollout_result.won.mean():.1%} of 500 new episodes, in {rollout_result.steps.mean():.1f} steps"
    )
    return 0
