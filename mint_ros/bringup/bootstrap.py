"""The start-up of every node's process. Quick to import, so that an early Ctrl-C prints no traceback."""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass

from mint_ros.core import node_names
from mint_ros.nodes import environment
from mint_ros.nodes.shutdown_signal import ShutdownSignal


@dataclass(frozen=True)
class NodeProcess:
    """The command line and the shutdown signal of a node's process."""

    name: str
    ros_arguments: list[str]
    shutdown: ShutdownSignal
    stopped_code: int  # the exit code when stopped before the landing


def bootstrap_node(run_node: Callable[[NodeProcess], int]) -> int:
    """Install the signal handlers, set the DDS variables, load mint_msgs, and return the exit code of `run_node`.

    `run_node` does its own slow imports. A signal exits the process until it calls `shutdown.disable_immediate_exit`.
    """
    shutdown = ShutdownSignal()
    parser = argparse.ArgumentParser(description="Run one node of a mission.", allow_abbrev=False)
    parser.add_argument("name", choices=node_names.ALL)
    parser.add_argument("--stopped-code", type=int, default=0, help="the exit code when stopped before the landing")
    arguments, ros_arguments = parser.parse_known_args()
    if arguments.name not in node_names.OUTPUT_WRITERS:
        shutdown.enable_immediate_exit(arguments.stopped_code)
    if supervisor_pid := os.environ.get(environment.SUPERVISOR):
        shutdown.watch_parent(int(supervisor_pid))
    os.environ.update(environment.get_middleware_variables())

    from mint_ros.nodes import interfaces

    interfaces.load_messages()
    exit_code = run_node(NodeProcess(arguments.name, ros_arguments, shutdown, arguments.stopped_code))
    shutdown.ignore_signals()
    return exit_code
