"""The shared implementation of the verbs `minigrid` and `pacman`."""

import argparse
import contextlib
import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

from mint_ros.cli._options import add_options
from mint_ros.games.settings import GameSettings


def add_game_arguments(parser: argparse.ArgumentParser, model: type[GameSettings]) -> None:
    """Add `--json` and the options of `model`."""
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    add_options(parser, model)


def run_game[Result](
    run_episodes: Callable[..., Result], node_name: str, settings: GameSettings, *, is_json: bool
) -> Result:
    """Call `run_episodes`, as the ROS node `node_name` if the operator is `ros`. If `is_json`, it prints to stderr."""

    def run_on_ros(game: Any) -> Any:
        from mint_ros.nodes.game import play_on_ros

        return play_on_ros(node_name, game, settings.namespace)

    with contextlib.redirect_stdout(sys.stderr if is_json else sys.stdout):
        return run_episodes(settings, run_on_ros=run_on_ros, progress=True)


def print_json(metrics: dict[str, Any], counts_by_task: Mapping[str, object]) -> None:
    """Print `metrics`, and the LLM's outcome counts if there are any, as one JSON object."""
    llm_counts = {task: vars(counts) for task, counts in counts_by_task.items()}
    print(json.dumps(metrics | ({"llm": llm_counts} if llm_counts else {})))


def print_llm_counts(counts_by_task: Mapping[str, object]) -> None:
    """Print one line of outcome counts for each LLM task."""
    for task, counts in counts_by_task.items():
        print(f"  {'model: ' + task:18}{counts}")
