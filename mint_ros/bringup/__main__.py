"""Runs one node of the graph: python -m mint_ros.bringup NAME --ros-args --params-file FILE"""

import sys

from mint_ros.bringup.bootstrap import NodeProcess, bootstrap_node


def run_component_node(process: NodeProcess) -> int:
    """Run the node's component, and return the exit code."""
    from mint_ros.bringup.node_factory import run_node  # slow, and needs mint_msgs

    return run_node(process)


if __name__ == "__main__":
    sys.exit(bootstrap_node(run_component_node))
