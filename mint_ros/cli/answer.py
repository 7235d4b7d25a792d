"""Answer the questions of a mission that is flying, from another terminal.

example: ROS_DOMAIN_ID=1 mint-ros answer
"""

import argparse
import os


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="", help="the ROS namespace of the mission")


def run(arguments: argparse.Namespace) -> int:
    from mint_ros.elicit.terminal import TerminalOperator
    from mint_ros.nodes import environment, interfaces
    from mint_ros.nodes.shutdown_signal import ShutdownSignal

    namespace = environment.normalize_namespace(arguments.namespace)
    environment.check_domain_id()
    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    from mint_ros.nodes.process import run_attached_node

    shutdown_signal = ShutdownSignal()
    domain_id = os.environ.get("ROS_DOMAIN_ID") or 0
    print(
        f"Waiting for questions on ROS_DOMAIN_ID={domain_id}, in the namespace {namespace}. Ctrl-C leaves.", flush=True
    )
    run_attached_node(f"terminal_{os.getpid()}", TerminalOperator(settle_s=0.5), namespace, shutdown_signal)
    shutdown_signal.ignore_signals()
    return 0
