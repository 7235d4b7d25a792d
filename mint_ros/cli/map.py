"""Reconstruct a building, and find the people in it, from a ROS bag.

example: mint-ros map recordings/cellar --out runs/cellar
"""

import argparse
import sys
from pathlib import Path

from mint_ros.cli._options import add_options, parse_options
from mint_ros.errors import InputError
from mint_ros.recording.options import MapOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="a ROS 2 bag directory, or a .mcap, .db3 or .bag file")
    parser.add_argument("--out", type=Path, help="the output directory (default: a new one under runs/)")
    add_options(parser, MapOptions)


def run(arguments: argparse.Namespace) -> int:
    options = parse_options(arguments, MapOptions)

    from rich.console import Console
    from rich.progress import Progress

    from mint_ros.bringup.preflight import create_dated_directory, create_output_directory
    from mint_ros.recording.mapping import OfflineMapper

    if arguments.out and arguments.out.exists():
        create_output_directory(arguments.out)  # reject a non-empty directory before the slow read of the bag
    console = Console(stderr=True)
    with console.status("Checking the bag"):
        offline_mapper = OfflineMapper(arguments.bag, options)
    output_directory = (
        create_output_directory(arguments.out)
        if arguments.out
        else create_dated_directory(offline_mapper.recording.bag.path.stem)
    )
    for name, stream in offline_mapper.recording.streams.items():
        print(f"{name.capitalize() + ':':12}{stream.topic} ({len(stream.stamps)} images)")
    print(f"{'Poses:':12}{offline_mapper.recording.bag_index.pose_source}", flush=True)
    try:
        with Progress(console=console) as progress:
            summary = offline_mapper.run(output_directory, progress)
    except OSError as error:
        raise InputError(f"{output_directory}: cannot write there ({error}). Choose another --out directory") from None
    for warning in summary["warnings"]:
        print(f"mint-ros: warning: {warning}", file=sys.stderr)
    print(f"{summary['splats']} splats from {summary['keyframes']} keyframes.")
    if "people" in summary:
        print(f"People: {len(summary['people'])} confirmed, {len(summary['possible_people'])} possible.")
    print(f"Results: {output_directory}")
    return 0
