"""The console as a mission's operator node: python -m mint_ros.console operator --ros-args -r __ns:=/drone"""

import sys

from mint_ros.bringup.bootstrap import NodeProcess, bootstrap_node


def run_console_node(process: NodeProcess) -> int:
    """Show the console. Closing it is not a failure: the mission continues, and `mint-ros console` opens another."""
    from mint_ros.console.app import run_console  # slow

    process.shutdown.disable_immediate_exit()
    run_console(process.ros_arguments, process.shutdown, as_operator=True)
    return 0


if __name__ == "__main__":
    sys.exit(bootstrap_node(run_console_node))
