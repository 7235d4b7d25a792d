"""Drive real consoles with Qt events."""

import contextlib
import time

import pytest
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from mint_ros.console.question_panel import MIN_READING_TIME_S
from mint_ros.console.window import Console
from mint_ros.nodes.console_link import ConsoleLink

APPLICATION = QApplication.instance() or QApplication(["test", "-platform", "offscreen"])


def wait_until(condition, timeout_s=60.0):
    """Process Qt events until `condition()` is truthy, and return its value."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        APPLICATION.processEvents()
        time.sleep(0.005)
    return result


def process_events_for(duration_s):
    deadline = time.monotonic() + duration_s
    wait_until(lambda: time.monotonic() > deadline)


class ConsoleDriver:
    """Simulates an operator's input to one console."""

    def __init__(self):
        self.link = ConsoleLink()
        self.console = Console(self.link)
        self.page = self.console.flight_page
        self.console.show()

    def wait_for_query(self, query_id):
        """Wait until query `query_id` is displayed, and then for the minimum reading time."""
        wait_until(lambda: self.page.question_panel.query and self.page.question_panel.query.id == query_id)
        process_events_for(MIN_READING_TIME_S)

    def press_key(self, key):
        QTest.keyClick(self.console.focusWidget(), key)

    def apply_list_action(self, action_list, index, action):
        """Select row `index` of a list in the side panel, and click the button of `action`."""
        side_panel = self.page.side_panel
        side_panel.setCurrentWidget(side_panel.findings if action_list is side_panel.people else action_list)
        item = wait_until(lambda: action_list.list.item(index))
        action_list.list.scrollToItem(item)
        QTest.mouseClick(action_list.list.viewport(), Qt.LeftButton, pos=action_list.list.visualItemRect(item).center())
        click_button(action_list.buttons[action])

    def close(self):
        self.link.close()
        self.console.close()
        self.console.deleteLater()
        APPLICATION.sendPostedEvents(None, QEvent.DeferredDelete)


def click_button(button):
    QTest.mouseClick(button, Qt.LeftButton)


def drag_mouse(canvas, start, end=None):
    """Drag from `start` to `end`, in metres. Click at `start` if `end` is None."""
    QTest.mousePress(canvas, Qt.LeftButton, pos=canvas.world_to_screen(start).toPoint())
    QTest.mouseRelease(canvas, Qt.LeftButton, pos=canvas.world_to_screen(end or start).toPoint())


def get_item_texts(action_list):
    return [action_list.list.item(index).text() for index in range(action_list.list.count())]


@pytest.fixture
def open_console(ros_domain):
    """A factory that opens consoles in this test's ROS domain. They are closed at teardown."""
    operators = []
    yield lambda: operators.append(ConsoleDriver()) or operators[-1]
    for operator in operators:
        with contextlib.suppress(RuntimeError):  # its window is already deleted
            operator.close()
