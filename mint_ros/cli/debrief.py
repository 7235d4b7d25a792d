"""Report the landmarks of successful missions and where each failure deviated from them, and write a playbook.

example: mint-ros debrief runs/study --scenarios scenarios/ --out site.playbook
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mint_ros.campaign.mission_traces import MissionTrace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, help="run directories, or their parent directories")
    parser.add_argument(
        "--out", type=Path, help="a new file for the playbook (default: in a new directory under runs/)"
    )
    add_scenarios_option(parser)


def add_scenarios_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scenarios",
        nargs="+",
        type=Path,
        default=[],
        help="scenario files or directories, for runs without brief.yaml",
    )


def load_missions(run_directories: list[Path], scenario_paths: list[Path]) -> "list[MissionTrace]":
    """Load the missions in `run_directories`. Only the briefs of the scenarios at `scenario_paths` are used."""
    from mint_ros.campaign.mission_traces import read_missions
    from mint_ros.campaign.sweep import build_sweep

    return read_missions(
        run_directories, {scenario.name: scenario.brief for scenario in build_sweep(scenario_paths, {}).scenarios}
    )


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.bringup.preflight import create_dated_directory
    from mint_ros.campaign.debrief import format_summary, learn_playbook
    from mint_ros.games.results import check_output_path

    if arguments.out:
        check_output_path(arguments.out, "--out")
    missions = load_missions(arguments.runs, arguments.scenarios)
    print(*format_summary(missions), sep="\n", flush=True)
    playbook = learn_playbook(missions)
    playbook.write(output_path := arguments.out or create_dated_directory("debrief") / "drone.playbook")
    print(f"\n{playbook.stages[0].note}\n\nTo fly by this: mint-ros fly --playbook {output_path}")
    return 0
