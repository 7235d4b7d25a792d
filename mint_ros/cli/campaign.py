"""Fly many simulated missions, and compare strategies and operators.

Values separated by commas are swept, and seeds may be ranges. The same command with the same --out resumes.

example: mint-ros campaign scenarios/ --strategy mint,never --seed 0-2 --detector thermal --out runs/study
"""

import argparse
import sys
from pathlib import Path

from mint_ros.cli._options import add_options, get_option_values
from mint_ros.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scenarios", nargs="*", type=Path, help="scenario files or directories (default: the paper's warehouse)"
    )
    add_options(parser, Settings, negatable=True)
    parser.add_argument("--workers", type=int, help="the number of worker processes (default: one per core)")
    parser.add_argument("--address", help="a Ray cluster's HOST:PORT, or auto (default: this machine's cores)")
    parser.add_argument("--json", action="store_true", help="print the summary as one JSON object")


def run(arguments: argparse.Namespace) -> int:
    from rich.console import Console

    from mint_ros.bringup.preflight import create_dated_directory
    from mint_ros.campaign import store
    from mint_ros.campaign.runner import run_campaign
    from mint_ros.campaign.summary import summarise_results
    from mint_ros.campaign.sweep import build_sweep
    from mint_ros.campaign.tables import build_terminal_table, format_summary_json
    from mint_ros.core.share import get_share_directory
    from mint_ros.jobs import check_workers

    check_workers(arguments.workers)
    options = get_option_values(arguments, Settings)
    requested_directory = options.pop("out", None)
    plan = build_sweep(arguments.scenarios or [get_share_directory() / "config" / "warehouse.yaml"], options)
    output_directory = Path(requested_directory) if requested_directory else create_dated_directory("campaign")
    try:
        results = run_campaign(plan, output_directory, workers=arguments.workers, address=arguments.address)
    except KeyboardInterrupt:
        print(f"\nInterrupted. To resume, repeat the command with --out {output_directory}", file=sys.stderr)
        raise
    rows = summarise_results(results)
    if arguments.json:
        print(format_summary_json(rows, results))
    else:
        Console().print(build_terminal_table(rows))
        print(f"Page: {output_directory / store.PAGE_FILE}")
    if error_count := sum(row.errors for row in rows):
        print(f"{error_count} missions ended in an error. The same command flies them again.", file=sys.stderr)
    return int(error_count > 0)
