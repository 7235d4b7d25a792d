"""Draw an incident round the take-off point, and save it as a brief.

example: mint-ros incident --out depot.yaml && mint-ros fly --brief depot.yaml --operator console
"""

import argparse
import sys
from pathlib import Path

from mint_ros.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("incident.yaml"), help="a new file (default: incident.yaml)")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.bringup.display import check_display
    from mint_ros.nodes.shutdown_signal import ShutdownSignal

    if arguments.out.exists():
        raise InputError(f"{arguments.out}: this file exists, and is never overwritten. Choose a new `--out` file")
    check_display()
    shutdown_signal = ShutdownSignal()
    from mint_ros.console.app import run_incident

    saved_path = run_incident(arguments.out, shutdown_signal)
    shutdown_signal.ignore_signals()
    if saved_path is None:
        print("mint-ros: the window was closed with no brief saved", file=sys.stderr)
        return 1
    print(f"Saved {saved_path}")
    return 0
