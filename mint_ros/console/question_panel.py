"""The open question, with its image, the consequence of each answer, and the remaining time."""

import functools
import math
import time
from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QFrame, QProgressBar, QScrollArea, QStackedWidget

from mint_ros.console.widgets import (
    MAX_TEXT_LENGTH,
    FittedText,
    ImageView,
    create_button,
    create_column,
    create_label,
    create_panel,
    create_row,
    set_state,
)
from mint_ros.elicit.messages import Answer, Query, Reply

# An earlier key press is ignored, because it was intended for the previous question.
MIN_READING_TIME_S = 0.4
MAX_TREE_LINES = 60
BUTTON_LABELS = {Reply.YES: "Yes  [Y]", Reply.NO: "No  [N]", Reply.UNSURE: "Can't tell  [C]"}
UNSURE_CONSEQUENCE = "I will decide by myself."


class QuestionPanel(QFrame):
    """The buttons keep their positions from one question to the next."""

    def __init__(self, send_answer: Callable[[Answer], object]) -> None:
        super().__init__(objectName="card")
        self.query: Query | None = None
        self._send_answer = send_answer
        self._displayed_wall_s = 0.0
        self.heading, self.countdown = create_label(object_name="dim"), create_label(object_name="title")
        self.text = FittedText(1.9, bold=True)
        self.image_view, self.rendered_view = ImageView(), ImageView()
        self.buttons = {
            reply: create_button(text, functools.partial(self.submit_reply, reply), reply.value)
            for reply, text in BUTTON_LABELS.items()
        }
        self.consequences = {reply: FittedText(1.1) for reply in BUTTON_LABELS}
        self.explanation_button = create_button(
            "Why are you asking?  [W]", self._update_explanation, "why", checkable=True
        )
        self.tree = QScrollArea(widgetResizable=True, focusPolicy=Qt.NoFocus)
        self._countdown_bar = QProgressBar(textVisible=False, maximum=200)
        self._content_stack = QStackedWidget()
        self._content_stack.addWidget(create_panel(create_row(self.image_view, self.rendered_view), "tree"))
        self._content_stack.addWidget(self.tree)
        answer_rows = (create_row(self.buttons[reply], (self.consequences[reply], 1)) for reply in BUTTON_LABELS)
        header_row = create_row(self.countdown, (self.heading, 1), self.explanation_button)
        layout = create_column(header_row, self._countdown_bar, (self.text, 3), (self._content_stack, 7), *answer_rows)
        layout.setContentsMargins(10, 10, 10, 10)
        self.setLayout(layout)
        self._set_query(None)

    def show_query(self, query: Query | None, now: float, idle_text: str) -> None:
        """Show the open `query` at mission time `now`, or `idle_text` if there is none."""
        if query is not self.query:
            self._set_query(query)
        self.text.show_text(query.proposition.text if query else idle_text)
        remaining_s = query.deadline_s - now if query else 0.0
        self.countdown.setText(f"{math.ceil(remaining_s)} s" if query else "")
        remaining_fraction = remaining_s / max(query.deadline_s - query.asked_s, remaining_s) if query else 0.0
        self._countdown_bar.setValue(round(remaining_fraction * self._countdown_bar.maximum()))

    def show_rendered_view(self, jpeg: bytes) -> None:
        """Show the image of the query's region that was rendered from the 3D map."""
        self.rendered_view.show_image(QImage.fromData(jpeg), "3D view")
        self.rendered_view.show()

    def submit_reply(self, reply: Reply) -> None:
        """Send `reply` to the displayed query, unless it appeared less than MIN_READING_TIME_S ago."""
        if self.query and time.monotonic() - self._displayed_wall_s >= MIN_READING_TIME_S:
            self._send_answer(Answer(self.query.id, reply))

    def _set_query(self, query: Query | None) -> None:
        self.query, self._displayed_wall_s = query, time.monotonic()
        set_state(self, "open" if query else "")
        self.heading.setText(f"for question {query.id}" if query else "")
        self.image_view.show_image(QImage.fromData(query.proposition.picture) if query else QImage())
        self.rendered_view.hide()
        consequences = (query.if_yes, query.if_no, UNSURE_CONSEQUENCE) if query else ("", "", "")
        for reply, consequence in zip(BUTTON_LABELS, consequences, strict=True):
            self.consequences[reply].show_text(consequence)
            self.buttons[reply].setEnabled(bool(query))
        self.explanation_button.setEnabled(bool(query and query.why))
        self.explanation_button.setChecked(False)
        self._update_explanation()

    def _update_explanation(self) -> None:
        self._content_stack.setCurrentIndex(int(self.explanation_button.isChecked()))
        if self.query and self.explanation_button.isChecked():
            branches = create_column()
            lines = self.query.why.splitlines()[:MAX_TREE_LINES]
            for line in lines[lines[0] == self.query.proposition.text :]:
                depth = min(len(line) - len(line.lstrip()), 12) // 2
                branch = create_row(
                    create_label(line.strip()[:MAX_TEXT_LENGTH], "branch" if depth else "dim", wrap=True)
                )
                branch.setContentsMargins(max(depth - 1, 0) * self.fontMetrics().height(), 0, 0, 0)
                branches.addLayout(branch)
            branches.addStretch()
            self.tree.setWidget(create_panel(branches, "tree"))
