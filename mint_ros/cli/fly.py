"""Fly one mission on the ROS graph.

example: mint-ros fly config/warehouse.yaml --operator terminal --out runs/first
"""

import argparse
import contextlib
import os
from pathlib import Path

from mint_ros.cli._options import add_options, get_option_values
from mint_ros.settings import Settings, parse_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", nargs="?", type=Path, help="a scenario file (default: the paper's warehouse)")
    parser.add_argument(
        "--brief", type=Path, help="a file from `mint-ros incident`, which replaces the scenario's brief"
    )
    add_options(parser, Settings, negatable=True)
    parser.add_argument("--namespace", default="", help="the ROS namespace of the nodes")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros import console
    from mint_ros.bringup.preflight import prepare_launch
    from mint_ros.bringup.supervisor import supervise_nodes
    from mint_ros.nodes.shutdown_signal import ShutdownSignal

    launch_config = prepare_launch(
        arguments.scenario,
        parse_settings(get_option_values(arguments, Settings), "the command line"),
        arguments.namespace,
        brief_file=arguments.brief,
        console_module=console.__name__,
    )

    # Imported late: it is part of ROS 2, and the validation above reports a missing ROS 2 installation.
    import domain_coordinator

    shutdown_signal = ShutdownSignal()
    # `closing` does not pass exceptions to domain_id(), which would suppress some of them.
    with contextlib.closing(contextlib.ExitStack()) as exit_stack:
        if launch_config.settings.sim == "none":  # the vehicle's drivers use the shell's ROS domain
            os.environ["ROS_DOMAIN_ID"] = os.environ.get("ROS_DOMAIN_ID") or "0"
        if not os.environ.get("ROS_DOMAIN_ID"):
            os.environ["ROS_DOMAIN_ID"] = str(exit_stack.enter_context(domain_coordinator.domain_id()))
        print(
            f"Starting the nodes on ROS_DOMAIN_ID={os.environ['ROS_DOMAIN_ID']}. Run directory: "
            f"{launch_config.settings.out}",
            flush=True,
        )
        exit_code = supervise_nodes(launch_config, shutdown_signal)
    shutdown_signal.ignore_signals()
    return exit_code
