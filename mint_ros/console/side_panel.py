"""The side panel: people to confirm or reject, openings not passed, answers to correct, the briefing and the nodes."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QTabWidget, QWidget

from mint_ros.console.dialogue_model import REPLY_LABELS
from mint_ros.console.mission_model import MissionViewModel
from mint_ros.console.widgets import (
    MAX_TEXT_LENGTH,
    ImageView,
    create_button,
    create_column,
    create_label,
    create_panel,
    create_row,
)
from mint_ros.elicit.messages import Answer, QueryState, Reply
from mint_ros.messages import Command, CommandType, Finding
from mint_ros.nodes.console_interface import NodeHealth
from mint_ros.reporting.formatting import format_location, format_opening, format_outcome

THUMBNAIL_PX = 64


class ListItem(NamedTuple):
    """One row of an ActionList."""

    id: int
    text: str
    jpeg: bytes = b""


class ActionList(QWidget):
    """A list, and buttons that act on the selected row. The selection is tracked by id when the list changes."""

    def __init__(self, hint: str, actions: Mapping[str, Callable[[int], object]]) -> None:
        super().__init__()
        self.list = QListWidget(wordWrap=True, focusPolicy=Qt.NoFocus, iconSize=QSize(THUMBNAIL_PX, THUMBNAIL_PX))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.ElideNone)
        self.list.setVerticalScrollMode(QListWidget.ScrollPerPixel)
        self.list.itemSelectionChanged.connect(self._sync_with_selection)
        self.buttons = {
            text: create_button(text, functools.partial(self._apply_action, action)) for text, action in actions.items()
        }
        self._preview = ImageView()
        self._entries: dict[int, ListItem] = {}
        self._items: dict[int, QListWidgetItem] = {}
        hints = [create_label(hint, "dim", wrap=True)] if hint else []
        self.setLayout(create_column((self.list, 3), (self._preview, 2), *hints, create_row(*self.buttons.values())))
        self._sync_with_selection()

    def show_entries(self, entries: Sequence[ListItem]) -> None:
        """Update the list to `entries`. New rows are appended, so that no row moves during a click."""
        new_entries = {entry.id: entry for entry in entries}
        if new_entries == self._entries:
            return
        old_entries, self._entries = self._entries, new_entries
        for removed_id in old_entries.keys() - new_entries.keys():
            item = self._items.pop(removed_id)
            if item.isSelected():
                self.list.setCurrentRow(-1)
            self.list.takeItem(self.list.row(item))
        for entry in entries:
            if entry.id not in old_entries:
                self._items[entry.id] = QListWidgetItem(self.list)
            self._items[entry.id].setText(entry.text[:MAX_TEXT_LENGTH])
            if entry.jpeg and entry.jpeg != old_entries.get(entry.id, ListItem(0, "")).jpeg:
                self._items[entry.id].setIcon(QIcon(QPixmap.fromImage(QImage.fromData(entry.jpeg))))
        if self.buttons and new_entries.keys() - old_entries.keys() and not self.list.selectedItems():
            self.list.scrollToBottom()
        self._sync_with_selection()

    def _get_selected_entry(self) -> ListItem | None:
        return next((self._entries.get(key) for key, item in self._items.items() if item.isSelected()), None)

    def _sync_with_selection(self) -> None:
        selected = self._get_selected_entry()
        for action_button in self.buttons.values():
            action_button.setEnabled(selected is not None)
        self._preview.setVisible(bool(selected and selected.jpeg))
        self._preview.show_image(QImage.fromData(selected.jpeg) if selected else QImage())

    def _apply_action(self, action: Callable[[int], object]) -> None:
        if selected := self._get_selected_entry():
            action(selected.id)


class SidePanel(QTabWidget):
    """Three tabs. The openings are listed under the people, while there are any."""

    def __init__(self, send_message: Callable[[Any], object]) -> None:
        super().__init__(focusPolicy=Qt.NoFocus)

        def send_track_label(command_type: CommandType, track_id: int) -> None:
            send_message(Command(command_type, track=track_id))

        def send_correction(reply: Reply, query_id: int) -> None:
            send_message(Answer(query_id, reply))

        label_actions = {
            command_type.value.capitalize(): functools.partial(send_track_label, command_type)
            for command_type in (CommandType.CONFIRM, CommandType.REJECT)
        }
        self.people = ActionList("Choose one to judge it.", label_actions)
        self.answers = ActionList(
            "Choose one to correct it.", {REPLY_LABELS[r]: functools.partial(send_correction, r) for r in Reply}
        )
        self.briefing, self.nodes = ActionList("", {}), ActionList("", {})
        self.instruction_field = QLineEdit(
            maxLength=300, placeholderText="Type a hint, then Enter", focusPolicy=Qt.ClickFocus
        )
        self.openings = ActionList("", {})
        self.openings.hide()
        self.findings = create_panel(create_column((self.people, 3), (self.openings, 2)))
        self.addTab(self.findings, "People")
        self.addTab(self.answers, "Answers")
        self.addTab(create_panel(create_column((self.briefing, 1), (self.nodes, 2), self.instruction_field)), "Mission")
        self.tabBar().setFocusPolicy(Qt.NoFocus)

    def refresh_view(self, model: MissionViewModel, health: list[NodeHealth]) -> None:
        """Update the lists from `model` and `health`."""
        status, brief = model.status, model.brief
        categories = (("Person", status.people), ("Doubtful", status.possible_people)) if status else ()
        self.people.show_entries(
            [_build_finding_item(category, item, model) for category, findings in categories for item in findings]
        )
        openings = (
            [format_opening(item, model.region_namer, model.floor_map) for item in status.openings] if status else []
        )
        self.openings.show_entries([ListItem(index, f"Not passed\n{text}") for index, text in enumerate(openings)])
        self.openings.setVisible(bool(openings))
        closed_queries = (query for query in model.dialogue.queries.values() if query.state is not QueryState.OPEN)
        self.answers.show_entries(
            [ListItem(q.id, f"{q.id}. {REPLY_LABELS[q.reply].upper()}\n{q.proposition.text}") for q in closed_queries]
        )
        lines = [brief.name, brief.briefing.text] if brief else []
        lines += [f"{format_outcome(status.outcome, status).capitalize()}."] if status and status.outcome else []
        lines += [f"The model's reason: {status.proposals.reason}"] if status and status.proposals.reason else []
        self.briefing.show_entries([ListItem(index, line) for index, line in enumerate(lines) if line])
        self.nodes.show_entries([ListItem(index, f"{item.name}: {item.text}") for index, item in enumerate(health)])


def _build_finding_item(category: str, finding: Finding, model: MissionViewModel) -> ListItem:
    location = format_location(finding.position, model.region_namer, model.floor_map)
    return ListItem(finding.id, f"{category} {finding.id}, {finding.confidence:.0%}\n{location}", finding.picture)
