"""Opens the one rclpy node of a process, and reads its parameters."""

import contextlib
from collections.abc import Iterator
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from mint_ros.component import Component
from mint_ros.nodes.component_node import ClockedNode
from mint_ros.nodes.logs import forward_logs
from mint_ros.nodes.shutdown_signal import ShutdownSignal


@contextlib.contextmanager
def open_ros_node(name: str, ros_arguments: list[str]) -> Iterator[Node]:
    """Yield a node that declares each parameter with the type of its override, so that 1 is accepted for 1.0."""
    rclpy.init(args=ros_arguments, signal_handler_options=SignalHandlerOptions.NO)
    # Parameters are read once, and their six services would slow every wait.
    node = Node(name, automatically_declare_parameters_from_overrides=True, start_parameter_services=False)
    forward_logs(node)
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown()


def run_attached_node(name: str, component: Component, namespace: str, shutdown: ShutdownSignal) -> None:
    """Attach a node to a running mission. The simulator never waits for this node."""
    with open_ros_node(name, ["--ros-args", "-r", f"__ns:={namespace}", "-p", "use_sim_time:=true"]) as node:
        ClockedNode(node, component, reports_progress=False).run(shutdown)


def get_parameter_values(node: Node, prefix: str = "") -> dict[str, Any]:
    """Return the values of the node's parameters under `prefix`."""
    parameters_by_name: dict[str, Any] = node.get_parameters_by_prefix(prefix)
    return {name: parameter.value for name, parameter in parameters_by_name.items()}
