"""Compute our versions of the landmark paper's Tables 1 and 2 and its figure. The same command resumes a stopped run.

example: mint-ros playbook-tables --out runs/playbooks
"""

import argparse
import sys
from pathlib import Path

from mint_ros.cli._options import add_options, parse_options
from mint_ros.playbook.settings import StudySettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, help="the directory for tables.md, landmarks.png and the playbooks (default: under runs/)"
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="the number of worker processes (default: one per core)"
    )
    add_options(parser, StudySettings)


def run(arguments: argparse.Namespace) -> int:
    settings = parse_options(arguments, StudySettings)

    from mint_ros.bringup.preflight import create_dated_directory
    from mint_ros.playbook.tables import make_tables

    output_directory = arguments.out or create_dated_directory("playbooks")
    print(f"Learning into {output_directory}", file=sys.stderr)
    markdown, errors = make_tables(settings, output_directory, arguments.workers)
    print(markdown, end="")
    sys.stderr.writelines(f"mint-ros: {name} failed:\n{error}" for name, error in errors.items())
    return int(bool(errors))
