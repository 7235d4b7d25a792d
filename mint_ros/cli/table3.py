"""Compute our version of the MINT paper's Table 3 with any LLM. The same command resumes a stopped run.

Several models, separated by commas, get rows of their own. Seeds are 0-9 unless given.

example: mint-ros table3 --llm-model local --llm-url http://127.0.0.1:8080/v1 --out runs/table3
"""

import argparse
from pathlib import Path

from mint_ros.cli._options import add_options, get_option_values
from mint_ros.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scenarios", nargs="*", type=Path, help="scenario files or directories (default: the paper's warehouse)"
    )
    add_options(parser, Settings, negatable=True)
    parser.add_argument("--workers", type=int, help="the number of worker processes (default: one per core)")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.bringup.preflight import create_dated_directory
    from mint_ros.campaign.runner import run_campaign
    from mint_ros.campaign.table3 import TABLE_FILE, build_table_sweep, render_table
    from mint_ros.core.share import get_share_directory
    from mint_ros.jobs import check_workers
    from mint_ros.reporting.record import write_file_atomically

    check_workers(arguments.workers)
    options = get_option_values(arguments, Settings)
    requested_directory = options.pop("out", None)
    plan = build_table_sweep(
        arguments.scenarios or [get_share_directory() / "config" / "warehouse.yaml"], {"seed": "0-9"} | options
    )
    output_directory = Path(requested_directory) if requested_directory else create_dated_directory("table3")
    results = run_campaign(plan, output_directory, workers=arguments.workers)
    write_file_atomically(output_directory / TABLE_FILE, markdown := render_table(results, output_directory))
    print(markdown, end="")
    return int(any(result.error for result in results))
