"""Standalone entry points of the console, without rqt."""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QWidget

from mint_ros.console.incident_page import IncidentPage
from mint_ros.console.window import Console, StyledWindow
from mint_ros.nodes import environment, interfaces

POLL_MS = 100  # Python runs signal handlers only while it executes bytecode


def run_console(
    ros_arguments: Sequence[str], is_stop_requested: Callable[[], bool], *, as_operator: bool = False
) -> None:
    """Show the console until it is closed or `is_stop_requested()`. The simulator waits for its operator node."""
    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    from mint_ros.nodes.console_link import ConsoleLink

    application = QApplication(sys.argv[:1])
    with contextlib.closing(ConsoleLink(ros_arguments, as_operator=as_operator)) as link:
        _run_event_loop(application, Console(link), is_stop_requested)


def run_incident(output_path: Path, is_stop_requested: Callable[[], bool]) -> Path | None:
    """Show the incident page until it is closed or `is_stop_requested()`. Return the path of the saved brief."""
    application = QApplication(sys.argv[:1])
    page = IncidentPage(output_path)
    window = StyledWindow("New incident", page)
    _run_event_loop(application, window, is_stop_requested)
    return page.saved_path


def _run_event_loop(application: QApplication, window: QWidget, is_stop_requested: Callable[[], bool]) -> None:
    poll_timer = QTimer(window, interval=POLL_MS)
    poll_timer.timeout.connect(lambda: is_stop_requested() and application.quit())
    poll_timer.start()
    window.setGeometry(application.primaryScreen().availableGeometry())
    window.showMaximized()
    window.activateWindow()
    application.exec_()
