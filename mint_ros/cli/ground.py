"""Open the console on another machine than the drone's, with compressed video. See docs/network.md.

example: ROS_DOMAIN_ID=7 MINT_ROS_DISCOVERY_RANGE=SUBNET mint-ros ground
"""

import argparse
import os


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="", help="the ROS namespace of the mission")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.bringup.display import check_display
    from mint_ros.nodes import environment, interfaces, network
    from mint_ros.nodes.shutdown_signal import ShutdownSignal

    namespace = environment.normalize_namespace(arguments.namespace)
    environment.check_domain_id()
    network.check_network()
    check_display()
    shutdown_signal = ShutdownSignal()
    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    from mint_ros.console.app import run_console
    from mint_ros.nodes.ground_station import decompress_streams

    with decompress_streams(namespace) as ros_arguments:
        run_console(ros_arguments, shutdown_signal)
    shutdown_signal.ignore_signals()
    return 0
