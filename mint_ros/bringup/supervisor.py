"""Start, restart and stop the processes of a mission's nodes, for `mint-ros fly`."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from enum import Enum, auto

from mint_ros import graph
from mint_ros.bringup.preflight import LaunchConfig
from mint_ros.nodes.shutdown_signal import BAD_INPUT, FAILED_TO_START, INTERRUPTED, SHUTDOWN_GRACE_S

POLL_S = 0.1
MAX_RESTARTS = 3  # of each node


class ExitAction(Enum):
    """The action to take when a node has exited."""

    END_MISSION = auto()
    RESTART = auto()
    CONTINUE = auto()


class RestartPolicy:
    """The restart policy of `mint-ros fly` and of `ros2 launch`."""

    def __init__(self) -> None:
        self._restart_counts: Counter[str] = Counter()

    def select_action(self, node: graph.NodeSpec, exit_code: int) -> ExitAction:
        """Return the action for a node's exit. A start-up failure ends the mission only before the first restart.

        At that point the drone has not taken off.
        """
        if node.essential or (exit_code in (BAD_INPUT, FAILED_TO_START) and not self._restart_counts[node.name]):
            return ExitAction.END_MISSION
        if exit_code == 0 or self._restart_counts[node.name] >= MAX_RESTARTS:
            return ExitAction.CONTINUE
        self._restart_counts[node.name] += 1
        return ExitAction.RESTART


def supervise_nodes(launch_config: LaunchConfig, is_stopped: Callable[[], bool]) -> int:
    """Run the nodes until the mission ends or `is_stopped()`. Return the command's exit code."""
    processes: dict[graph.NodeSpec, subprocess.Popen[bytes]] = {}
    try:
        for node in launch_config.nodes:
            processes[node] = _start_node(launch_config, node)
        _monitor_nodes(launch_config, processes, is_stopped)
    finally:
        _stop_nodes(processes)
    exit_codes = {node: process.returncode for node, process in processes.items()}
    if is_stopped():
        return INTERRUPTED
    if BAD_INPUT in exit_codes.values():
        return BAD_INPUT
    if 0 in (exit_codes[graph.PLANNER], exit_codes[graph.FLIGHT]) and set(exit_codes.values()) <= {0, INTERRUPTED}:
        return 0
    print("mint-ros: the mission did not run to its end with all its nodes", file=sys.stderr)
    return 1


def _start_node(launch_config: LaunchConfig, node: graph.NodeSpec) -> "subprocess.Popen[bytes]":
    ros_arguments = [
        "--ros-args",
        "-r",
        f"__ns:={launch_config.namespace}",
        "--params-file",
        str(launch_config.parameter_file),
    ]
    logging_variables = {
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}",
        "ROS_LOG_DIR": str(launch_config.settings.out / "log"),
    }
    return subprocess.Popen(
        [*launch_config.build_command(node), f"--stopped-code={INTERRUPTED}", *ros_arguments],
        env=logging_variables | os.environ | launch_config.build_environment(node),
        stdin=None if node is graph.TERMINAL_OPERATOR else subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C reaches only this process, which forwards it once
    )


def _monitor_nodes(
    launch_config: LaunchConfig,
    processes: dict[graph.NodeSpec, "subprocess.Popen[bytes]"],
    is_stopped: Callable[[], bool],
) -> None:
    running, restart_policy = dict(processes), RestartPolicy()
    while not is_stopped():
        for node, process in list(running.items()):
            if (exit_code := process.poll()) is not None:
                del running[node]
                exit_action = restart_policy.select_action(node, exit_code)
                if exit_code not in (0, BAD_INPUT):
                    restart_notice = ". Starting it again" if exit_action is ExitAction.RESTART else ""
                    print(
                        f"mint-ros: the {node.name} node has stopped, with code {exit_code}{restart_notice}",
                        file=sys.stderr,
                    )
                if exit_action is ExitAction.END_MISSION:
                    return
                if exit_action is ExitAction.RESTART:
                    processes[node] = running[node] = _start_node(launch_config, node)
        time.sleep(POLL_S)


def _stop_nodes(processes: Mapping[graph.NodeSpec, "subprocess.Popen[bytes]"]) -> None:
    for process in processes.values():
        process.terminate()
    deadline = time.monotonic() + SHUTDOWN_GRACE_S
    for node, process in processes.items():
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            print(
                f"mint-ros: the {node.name} node did not stop within {SHUTDOWN_GRACE_S} s, and is killed",
                file=sys.stderr,
            )
            process.kill()
            process.wait()
