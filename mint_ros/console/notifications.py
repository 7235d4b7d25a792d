"""The bar that shows alarms, and the status of the operator's answers and commands."""

import math
import time

from mint_ros.console.dialogue_model import REPLY_LABELS
from mint_ros.console.mission_model import MissionViewModel
from mint_ros.console.widgets import MAX_TEXT_LENGTH, create_label, set_state
from mint_ros.elicit.messages import Answer, Query
from mint_ros.nodes.console_interface import DiagnosticLevel, NodeHealth

ACK_TIMEOUT_S = 2.0  # for a query with the operator's reply to be published
NOTIFICATION_DURATION_S = 6.0


class NotificationBar:
    """An alarm is shown while it is active; any other notification expires."""

    def __init__(self, model: MissionViewModel) -> None:
        self.label = create_label(object_name="chip")
        self._model = model
        self._pending_answer: tuple[Answer, float] | None = None
        self._text, self._is_error, self._expiry_wall_s = "", False, -math.inf

    def show_notification(self, text: str, *, is_error: bool = False) -> None:
        """Show `text` for NOTIFICATION_DURATION_S."""
        self._text, self._is_error, self._expiry_wall_s = text, is_error, time.monotonic() + NOTIFICATION_DURATION_S

    def expect_acknowledgement(self, answer: Answer) -> None:
        """Show an error unless `answer` is acknowledged within ACK_TIMEOUT_S."""
        self._pending_answer = (answer, time.monotonic())

    def announce_reply(self, query: Query) -> None:
        """Show the reply to `query`, from any console. Call this before the model receives the query."""
        previous = self._model.dialogue.queries.get(query.id)
        if query.reply and previous and previous.reply and previous.reply is not query.reply:
            self.show_notification(
                f"Question {query.id}: changed from {REPLY_LABELS[previous.reply]} to {REPLY_LABELS[query.reply]}."
            )
        elif query.reply:
            self.show_notification(f"Question {query.id}: answered {REPLY_LABELS[query.reply]}.")

    def refresh_view(self, health: list[NodeHealth], wall_time_s: float) -> None:
        """Show the active alarms and the unexpired notification."""
        self._check_pending_answer(wall_time_s)
        faults = [f"{report.name}: {report.text}" for report in health if report.level >= DiagnosticLevel.ERROR]
        # The recorder repeats the drone's alarms as its own.
        faults += [alarm for alarm in self._model.alarms if not any(alarm in fault for fault in faults)]
        notifications = [self._text] if wall_time_s < self._expiry_wall_s else []
        text = " ".join([*notifications, *(f"{fault}." for fault in faults)])
        self.label.setText(" ".join(text.split())[:MAX_TEXT_LENGTH])
        set_state(
            self.label, "bad" if faults or (notifications and self._is_error) else "" if notifications else "empty"
        )

    def _check_pending_answer(self, wall_time_s: float) -> None:
        if self._pending_answer:
            answer, sent_wall_s = self._pending_answer
            query = self._model.dialogue.queries.get(answer.id)
            if query and query.reply is answer.reply:
                self._pending_answer = None
            elif wall_time_s - sent_wall_s > ACK_TIMEOUT_S:
                self._pending_answer = None
                self.show_notification(
                    f"Question {answer.id}: your {REPLY_LABELS[answer.reply]} has not been taken.", is_error=True
                )
