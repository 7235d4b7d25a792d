"""Arm the drone of a mission that is waiting. The motors start, and it takes off.

example: ROS_DOMAIN_ID=7 mint-ros arm
"""

import argparse
import os
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="", help="the ROS namespace of the mission")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.nodes import environment, interfaces, network
    from mint_ros.nodes.shutdown_signal import ShutdownSignal

    namespace = environment.normalize_namespace(arguments.namespace)
    environment.check_domain_id()
    network.check_network()
    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    from mint_ros.nodes.onboard.arming import arm_vehicle
    from mint_ros.nodes.process import open_ros_node

    with open_ros_node(f"arm_{os.getpid()}", ["--ros-args", "-r", f"__ns:={namespace}"]) as node:
        error_message = arm_vehicle(node, ShutdownSignal())
    print(
        f"mint-ros: {error_message}" if error_message else "Armed, and taking off.",
        file=sys.stderr if error_message else sys.stdout,
    )
    return 1 if error_message else 0
