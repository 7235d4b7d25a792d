"""Open the operator's console on a mission or a game that is running, or is about to.

example: ROS_DOMAIN_ID=1 mint-ros console
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="", help="the ROS namespace of the mission")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.bringup.display import check_display
    from mint_ros.nodes import environment
    from mint_ros.nodes.shutdown_signal import ShutdownSignal

    namespace = environment.normalize_namespace(arguments.namespace)
    environment.check_domain_id()
    check_display()
    shutdown_signal = ShutdownSignal()
    from mint_ros.console.app import run_console

    run_console(["--ros-args", "-r", f"__ns:={namespace}"], shutdown_signal)
    shutdown_signal.ignore_signals()
    return 0
