"""The shared implementation of the verbs `getout` and `loot`."""

import argparse
import json

from mint_ros.cli._options import add_options, parse_options
from mint_ros.errors import InputError
from mint_ros.games.quests.settings import QuestSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    add_options(parser, QuestSettings)


def run_game(game_name: str, arguments: argparse.Namespace) -> int:
    """Run `game_name` in the mode that `arguments` selects, and print its metrics."""
    settings = parse_options(arguments, QuestSettings)
    modes = settings.past_runs, settings.ros or settings.remote, settings.animation or settings.watch
    if sum(map(bool, modes)) > 1 or (settings.playbook and (settings.past_runs or settings.remote)):
        raise InputError("--past-runs, --ros and --animation are mutually exclusive, and --remote excludes --playbook")

    from mint_ros.games.quests.rollout import GameConfig
    from mint_ros.games.quests.run import run_episodes
    from mint_ros.games.results import check_output_path

    game_config = GameConfig(game_name, settings.subtasks, not settings.no_possession)
    if settings.past_runs:
        check_output_path(settings.past_runs, "--past-runs")
        from mint_ros.playbook.neural_agent import collect_early_runs

        traces, steps = collect_early_runs(game_config, settings.seed)
        traces.write(settings.past_runs)
        metrics = {"runs": len(traces.success), "environment_steps": steps}
    elif settings.ros or settings.remote:
        from mint_ros.nodes.quest import run_quest_node

        metrics = {"episodes": run_quest_node(game_config, settings)}
    else:
        metrics = run_episodes(game_config, settings)
    lines = (f"  {name.replace('_', ' '):19}{round(value, 3)}" for name, value in metrics.items())
    print(json.dumps(metrics) if arguments.json else "\n".join([str(game_config), *lines]))
    return 0
