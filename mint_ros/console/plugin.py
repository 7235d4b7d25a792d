"""The console as an rqt plugin: rqt --standalone mint_ros --args --namespace drone_2"""

import argparse
import os
from typing import Any

from rqt_gui_py.plugin import Plugin

from mint_ros.nodes import environment, interfaces


class ConsolePlugin(Plugin):
    """It has a node and a thread of its own, so that other plugins' callbacks cannot delay a question."""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.setObjectName("MintConsole")
        parser = argparse.ArgumentParser(prog="mint_ros", description=__doc__)
        parser.add_argument("--namespace", default=context.node.get_namespace(), help="the mission's ROS namespace")
        namespace = environment.normalize_namespace(parser.parse_known_args(context.argv())[0].namespace)
        os.environ.update(environment.get_middleware_variables())
        interfaces.load_messages()
        # rqt sets this to `pyqt`, which QtPy rejects. Without it, QtPy uses the binding that is already loaded.
        os.environ.pop("QT_API", None)
        from mint_ros.console.window import Console
        from mint_ros.nodes.console_link import ConsoleLink

        self._link = ConsoleLink(["--ros-args", "-r", f"__ns:={namespace}"])
        self.console = Console(self._link)
        if context.serial_number() > 1:
            self.console.setWindowTitle(f"{self.console.windowTitle()} ({context.serial_number()})")
        context.add_widget(self.console)

    def shutdown_plugin(self) -> None:
        """Close the ROS connection."""
        self._link.close()
