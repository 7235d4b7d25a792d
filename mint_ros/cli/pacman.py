"""Play Pacman with an unknown rectangle, and report return and questions.

example: mint-ros pacman --strategy mint --episodes 10 --csv games.csv --animation game.gif
"""

import argparse

from mint_ros.cli._games import add_game_arguments, print_json, print_llm_counts, run_game
from mint_ros.cli._options import parse_options
from mint_ros.games.pacman.settings import PacmanSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_game_arguments(parser, PacmanSettings)


def run(arguments: argparse.Namespace) -> int:
    settings = parse_options(arguments, PacmanSettings)

    from mint_ros.games.pacman.run import MEAN_FIELDS, run_episodes, summarize_episodes
    from mint_ros.games.results import estimate_field_mean

    episodes, counts_by_task = run_game(run_episodes, "pacman", settings, is_json=arguments.json)
    metrics = summarize_episodes(episodes)
    if arguments.json:
        print_json(metrics, counts_by_task)
        return 0
    print(f"{len(episodes)} game(s) by {settings.strategy}, {metrics['out_of_time']} cut short, with 95% intervals")
    for name, field in MEAN_FIELDS.items():
        print(f"  {name.removeprefix('mean_').replace('_', ' '):18}{estimate_field_mean(episodes, field):.2f}")
    print_llm_counts(counts_by_task)
    return 0
