"""Rebuild a mission's report from its mission log, after a crash too.

example: mint-ros report runs/first
"""

import argparse
import contextlib
import json
from pathlib import Path

from mint_ros.errors import InputError

DURATION_TOLERANCE_S = 3.0  # the log of a killed mission may end this much earlier than its report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_directory", type=Path, metavar="DIR", help="a run directory, with its mission.mcap")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.nodes.mission_log.replay import rebuild_record
    from mint_ros.reporting.flight_plot import FLIGHT_PLOT_FILE, draw_flight, format_summary
    from mint_ros.reporting.page import PAGE_FILE, write_page

    run_directory = arguments.run_directory
    record = rebuild_record(run_directory)
    try:
        _back_up_longer_report(run_directory, record.build_report()["duration_s"])
        record.write_report(run_directory)
        record.write_searched_points(run_directory)
        write_page(record, run_directory, with_views=True)
        draw_flight(record).save(run_directory / FLIGHT_PLOT_FILE)
    except OSError as error:
        raise InputError(
            f"{run_directory}: cannot write there ({error.strerror}). Copy the directory to a writable path"
        ) from None
    print(f"{format_summary(record)}\nReport:  {run_directory / PAGE_FILE}")
    return 0


def _back_up_longer_report(run_directory: Path, duration_s: float) -> None:
    """Rename the existing report if it covers more than `duration_s`, as it may when the mission log is truncated."""
    with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        if json.loads((run_directory / "report.json").read_bytes())["duration_s"] > duration_s + DURATION_TOLERANCE_S:
            print("The mission log ends before the old report, which is kept as fuller.report.html and .json.")
            for name in ("report.json", "report.html"):
                (run_directory / name).replace(run_directory / f"fuller.{name}")
