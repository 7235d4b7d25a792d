"""Play the maze with unknown objects, and report success, regret and questions.

example: mint-ros minigrid --layout five --strategy paper --operator fallible --episodes 500 --json
"""

import argparse

from mint_ros.cli._games import add_game_arguments, print_json, print_llm_counts, run_game
from mint_ros.cli._options import parse_options
from mint_ros.games.minigrid.settings import MiniGridSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_game_arguments(parser, MiniGridSettings)


def run(arguments: argparse.Namespace) -> int:
    settings = parse_options(arguments, MiniGridSettings)

    from mint_ros.games.minigrid.run import MEAN_FIELDS, run_episodes, summarize_episodes
    from mint_ros.games.results import estimate_field_mean

    episodes, counts_by_task = run_game(run_episodes, "minigrid", settings, is_json=arguments.json)
    metrics = summarize_episodes(episodes)
    if arguments.json:
        print_json(metrics, counts_by_task)
        return 0
    low, high = metrics["intervals"]["success_rate"]
    print(f"{len(episodes)} episodes of {settings.layout} by {settings.strategy}, with 95% intervals")
    print(f"  {'success':18}{metrics['success_rate']:.1%} ({low:.1%} to {high:.1%})")
    for name, field in MEAN_FIELDS.items():
        print(f"  {name.removeprefix('mean_').replace('_', ' '):18}{estimate_field_mean(episodes, field):.3f}")
    print_llm_counts(counts_by_task)
    return 0
