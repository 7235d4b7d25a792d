"""Find the landmarks of a task, in order, from runs that are labelled only success or failure.

A file holds one run a line: {"success": true, "states": [["at(start)"], ["have(key)"]]}

example: mint-ros landmarks runs.jsonl --json
"""

import argparse
import json
from itertools import chain
from pathlib import Path

from mint_ros.cli.debrief import add_scenarios_option, load_missions
from mint_ros.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, help="JSON Lines files, or the drone's run directories")
    parser.add_argument("--method", choices=("exact", "paper"), default="exact", help="(default: exact)")
    parser.add_argument(
        "--tolerance", type=float, default=0.1, help="the fraction of successes that may be mislabelled (default: 0.1)"
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed of the paper's method (default: 0)")
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    add_scenarios_option(parser)


def run(arguments: argparse.Namespace) -> int:
    if not 0 <= arguments.tolerance < 0.5:
        raise InputError(f"--tolerance: is {arguments.tolerance}. Give a fraction in [0, 0.5), such as 0.1")
    if not 0 <= arguments.seed < 2**31:
        raise InputError(f"--seed: is {arguments.seed}. Give 0 to {2**31 - 1}")

    import numpy as np

    from mint_ros.playbook.landmarks import SIGNIFICANCE_LEVEL, compute_fisher_p_value, find_landmarks
    from mint_ros.playbook.traces import Traces, read_runs

    run_directories = [path for path in arguments.runs if path.is_dir()]
    mission_runs = (
        [mission.run for mission in load_missions(run_directories, arguments.scenarios)] if run_directories else []
    )
    traces = Traces.from_runs(chain(mission_runs, *(read_runs(path) for path in arguments.runs if not path.is_dir())))
    try:
        if arguments.method == "paper":
            from mint_ros.playbook.paper_method import find_paper_landmarks

            landmarks = find_paper_landmarks(traces, arguments.seed)
        else:
            landmarks = find_landmarks(traces, arguments.tolerance)
    except InputError as error:
        raise InputError(f"{', '.join(map(str, arguments.runs))}: {error}") from None

    success, rows = traces.success, []
    lines = [f"{len(landmarks)} landmarks, from {success.sum()} successes and {(~success).sum()} failures"]
    for number, landmark in enumerate(landmarks, 1):
        is_reached = np.isfinite(landmark.steps)
        success_fraction, failure_fraction, p_value = (
            is_reached[success].mean(),
            is_reached[~success].mean(),
            compute_fisher_p_value(is_reached, success),
        )
        rows.append(
            {
                "atoms": landmark.atoms,
                "in_successes": success_fraction,
                "in_failures": failure_fraction,
                "p_value": p_value,
            }
        )
        atoms = ", ".join(atom if atom.isprintable() else ascii(atom) for atom in landmark.atoms)
        significance_note = "; too few runs to be sure" * (p_value > SIGNIFICANCE_LEVEL)
        lines.append(
            f"  {number}. {atoms}  (in {success_fraction:.0%} of successes and {failure_fraction:.0%} of "
            f"failures{significance_note})"
        )
    print(json.dumps({"landmarks": rows}) if arguments.json else "\n".join(lines))
    return 0
