"""Compute our versions of the MINT paper's Tables 1, 2 and 6. The same command resumes a stopped run.

example: mint-ros tables --game minigrid --methods mint,paper,never --out runs/tables
"""

import argparse
import sys
from datetime import datetime
from pathlib import Path

from mint_ros.cli._options import add_options, parse_options
from mint_ros.games.tables.settings import TablesSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, help="the directory for tables.md and the episodes (default: under runs/)")
    parser.add_argument(
        "--workers", type=int, metavar="N", help="the number of worker processes (default: one per core)"
    )
    add_options(parser, TablesSettings)


def run(arguments: argparse.Namespace) -> int:
    settings = parse_options(arguments, TablesSettings)

    from mint_ros.games.tables.markdown_report import make_tables

    output_directory = arguments.out or Path("runs") / f"tables-{datetime.now():%Y%m%d-%H%M%S}"
    print(f"Playing into {output_directory}", file=sys.stderr)
    markdown, errors = make_tables(settings, output_directory, arguments.workers)
    print(markdown, end="")
    for name, error in errors.items():
        print(f"mint-ros: {name} failed: {error.strip().splitlines()[-1]}", file=sys.stderr)
    return int(bool(errors))
