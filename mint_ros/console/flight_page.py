"""The console page that monitors and commands a flight."""

import functools
import math
import time
import uuid
from collections.abc import Callable

import numpy as np
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QKeyEvent, QShowEvent
from qtpy.QtWidgets import QSizePolicy, QTabWidget, QWidget

from mint_ros.console.cameras import SplatViewport, VideoView
from mint_ros.console.command_toolbar import CommandToolbar
from mint_ros.console.live_map import Legend, LiveMap
from mint_ros.console.mission_model import LINK_TIMEOUT_S, MissionViewModel
from mint_ros.console.notifications import NotificationBar
from mint_ros.console.question_panel import QuestionPanel
from mint_ros.console.side_panel import SidePanel
from mint_ros.console.status_bar import StatusBar
from mint_ros.console.storey_selector import StoreySelector
from mint_ros.console.widgets import create_column, create_panel, create_row
from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Answer, Query, Reply
from mint_ros.messages import Command, CommandType, Heartbeat, Instruction, Stage
from mint_ros.nodes.console_interface import ConsoleConnection
from mint_ros.perception.splats.messages import PlaceRequest, SplatView
from mint_ros.reporting.formatting import format_outcome

REFRESH_PERIOD_MS = 100
HEARTBEAT_PERIOD_MS = 1000
REGION_VIEW_PERIOD_S = 2.0  # a query's region may enter the 3D map while the query is open
REPLY_KEYS = {"y": Reply.YES, "n": Reply.NO, "c": Reply.UNSURE, "?": Reply.UNSURE}
COMMAND_KEYS = {
    "h": CommandType.HOLD,
    "g": CommandType.RESUME,
    "r": CommandType.RETURN,
    "l": CommandType.LAND,
    "s": CommandType.SEARCH_HERE,
    "k": CommandType.KEEP_OUT,
}


class FlightPage(QWidget):
    """Widgets are accessed only on Qt's thread; the link's thread may only emit `_refresh_requested`."""

    query_changed = Signal(bool)
    _refresh_requested = Signal()

    def __init__(self, link: ConsoleConnection) -> None:
        super().__init__(focusPolicy=Qt.StrongFocus)
        self.model = MissionViewModel()
        self._link = link
        self._console_id = uuid.uuid4().hex  # distinguishes this console's view requests from those of other consoles
        self._notifications = NotificationBar(self.model)
        self._next_region_view_wall_s = 0.0

        self.status_bar, self.question_panel, self.side_panel = (
            StatusBar(),
            QuestionPanel(self._send_answer),
            SidePanel(self._send_message),
        )
        self.map = LiveMap(self.model, self._send_command)
        self.storey_selector = StoreySelector()
        self.command_toolbar = CommandToolbar(self.map, self._send_command)
        self.video_views = (VideoView("colour"), VideoView("thermal"))
        self.splat_viewport = SplatViewport(self._console_id, link.send_message)
        # The window adds it to its own layout, so that it is visible on every page
        self.notification_label = self._notifications.label
        self.view_tabs = QTabWidget(focusPolicy=Qt.NoFocus)
        self.view_tabs.addTab(create_panel(create_column(self.storey_selector, (self.map, 1), Legend())), "Map")
        self.view_tabs.addTab(self.splat_viewport, "3D view")
        self.view_tabs.tabBar().setFocusPolicy(Qt.NoFocus)
        self._centre_panel = create_panel(create_column((self.view_tabs, 3), (create_row(*self.video_views), 1)))
        for widget in (self.question_panel, self._centre_panel, self.side_panel, self.notification_label):
            widget.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
        columns = create_row((self.question_panel, 37), (self._centre_panel, 42), (self.side_panel, 21))
        self.setLayout(create_column(self.status_bar, (columns, 1), self.command_toolbar))

        self._key_actions: dict[str, Callable[[], object]] = {
            **{key: functools.partial(self.question_panel.submit_reply, reply) for key, reply in REPLY_KEYS.items()},
            **{
                key: functools.partial(self.command_toolbar.handle_press, command_type)
                for key, command_type in COMMAND_KEYS.items()
            },
            "w": self.question_panel.explanation_button.click,
            "\x1b": self.command_toolbar.cancel_pending_command,
        }
        self._refresh_timer = QTimer(self, interval=REFRESH_PERIOD_MS)
        self._refresh_timer.timeout.connect(self.refresh_view)
        self._refresh_requested.connect(self.refresh_view, Qt.QueuedConnection)
        self._refresh_timer.start()
        # Sent from Qt's thread, so that an unresponsive window counts as a lost link.
        self._heartbeat_timer = QTimer(self, interval=HEARTBEAT_PERIOD_MS)
        self._heartbeat_timer.timeout.connect(lambda: link.send_message(Heartbeat()))
        self._heartbeat_timer.start()
        self.side_panel.instruction_field.returnPressed.connect(self._send_instruction)
        link.start_receiving(self._refresh_requested.emit)

    def refresh_view(self) -> None:
        """Process the received messages and update the widgets."""
        model, wall_time_s = self.model, time.monotonic()
        for message in self._link.drain_messages():
            self._dispatch_message(message, wall_time_s)
        query, health = model.get_open_query(wall_time_s), model.get_node_health(wall_time_s)
        is_new = query is not self.question_panel.query
        self.question_panel.show_query(
            query, model.get_mission_time(wall_time_s), _format_idle_text(model, wall_time_s)
        )
        if is_new:
            self.question_panel.repaint()  # before the map and the video, for low latency
            self.query_changed.emit(query is not None)
        if is_new or wall_time_s >= self._next_region_view_wall_s:
            self._next_region_view_wall_s = wall_time_s + REGION_VIEW_PERIOD_S
            self._request_region_view(query)
        self.storey_selector.refresh_view(model, query)
        self.map.refresh_view(query, self.storey_selector.storey_index)
        self.status_bar.refresh_view(model, health, wall_time_s)
        self.side_panel.refresh_view(model, health)
        self.command_toolbar.refresh_view([] if model.landed else model.alarms)
        for view in (*self.video_views, self.splat_viewport):
            view.refresh_view(model, wall_time_s)
        self._notifications.refresh_view(health, wall_time_s)
        # A game publishes queries too, but has no drone.
        has_drone = bool(model.odometry or model.status or not model.dialogue.queries)
        if has_drone == self._centre_panel.isHidden():
            for widget in (self._centre_panel, self.command_toolbar, self.status_bar.battery_gauge):
                widget.setVisible(has_drone)
            self.side_panel.setCurrentWidget(self.side_panel.findings if has_drone else self.side_panel.answers)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        action = self._key_actions.get(event.text().lower())
        if action is None or event.modifiers() & (Qt.ControlModifier | Qt.AltModifier | Qt.MetaModifier):
            event.ignore()
        elif not event.isAutoRepeat():
            action()

    def showEvent(self, event: QShowEvent) -> None:
        self.setFocus()

    def _dispatch_message(self, message: object, wall_time_s: float) -> None:
        if isinstance(message, SplatView):
            if message.id == self._console_id:
                self.splat_viewport.show_view(message)
            elif (
                message.picture
                and self.question_panel.query
                and message.id == f"{self._console_id}/{self.question_panel.query.id}"
            ):
                self.question_panel.show_rendered_view(message.picture)
            return
        if isinstance(message, Query):
            self._notifications.announce_reply(message)
        self.model.receive_message(message, wall_time_s)

    def _request_region_view(self, query: Query | None) -> None:
        if query and (regions := query.proposition.regions):
            largest_region: Box = max(regions, key=lambda box: float(np.prod(np.subtract(box.max, box.min)[:2])))
            self._link.send_message(PlaceRequest(f"{self._console_id}/{query.id}", largest_region))

    def _send_message(self, message: Answer | Command) -> None:
        if isinstance(message, Answer):
            self._send_answer(message)
        else:
            self._send_command(message)

    def _send_answer(self, answer: Answer) -> None:
        self._link.send_message(answer)
        self._notifications.expect_acknowledgement(answer)

    def _send_instruction(self) -> None:
        if text := self.side_panel.instruction_field.text().strip():
            if self._link.send_message(Instruction(text)):
                self.side_panel.instruction_field.clear()
                self._notifications.show_notification(
                    "Sent your hint. The drone reads it only if it flies with a language model."
                )
            else:
                self._notifications.show_notification("Not sent: your hint. No drone is listening.", is_error=True)
        self.setFocus()

    def _send_command(self, command: Command) -> None:
        self.command_toolbar.cancel_pending_command()
        command_name, model = command.order.value.replace("_", " "), self.model
        if not self._link.send_message(command):
            self._notifications.show_notification(f"Not sent: {command_name}. No drone is listening.", is_error=True)
        elif model.get_link_age_s(time.monotonic()) > LINK_TIMEOUT_S:
            self._notifications.show_notification(
                f"Sent: {command_name}. The link is down, so it may not arrive.", is_error=True
            )
        else:
            self._notifications.show_notification(f"Sent: {command_name}.")


def _format_idle_text(model: MissionViewModel, wall_time_s: float) -> str:
    if model.landed:
        status = model.status
        return f"Landed: {format_outcome(status.outcome, status)}." if status else "Landed."
    if math.isinf(age_s := model.get_link_age_s(wall_time_s)):
        return "Nothing heard yet."
    if age_s > LINK_TIMEOUT_S:
        return "The link is lost."
    if (vehicle := model.vehicle) and vehicle.stage is not Stage.FLYING:
        hint = "To take off, run: mint-ros arm" if vehicle.stage is Stage.READY else vehicle.reason
        return f"Autopilot: {vehicle.stage.value.replace('_', ' ')}. {hint}"
    return "No question now."
