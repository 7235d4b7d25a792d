"""The row of command buttons, and above it the smoke order with its risk."""

import functools
from collections.abc import Callable, Sequence

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from mint_ros.console.live_map import AREA_STYLES, LiveMap
from mint_ros.console.widgets import create_button, create_column, create_label, create_panel, create_row, set_state
from mint_ros.messages import Command, CommandType, Fault
from mint_ros.reporting.formatting import SMOKE_ALARM_TEXTS

BUTTON_LABELS = {
    CommandType.HOLD: "Hold  [H]",
    CommandType.RESUME: "Resume  [G]",
    CommandType.RETURN: "Return  [R]",
    CommandType.LAND: "Land here  [L]",
    CommandType.SEARCH_HERE: "Search here  [S]",
    CommandType.KEEP_OUT: "Keep out  [K]",
    CommandType.CLEAR_AREAS: "Clear areas",
    CommandType.ENTER_SMOKE: "Enter smoke",
    CommandType.AVOID_SMOKE: "Avoid smoke",
}
# Each is shown only during its alarm, beside that alarm's statement of the risk.
SMOKE_COMMANDS = {Fault.SMOKE_NOT_ENTERED: CommandType.ENTER_SMOKE, Fault.SMOKE_ENTRY_ORDERED: CommandType.AVOID_SMOKE}
# Irreversible or hazardous commands need a second press.
CONFIRMATION_LABELS = {
    CommandType.LAND: "Again to land",
    CommandType.CLEAR_AREAS: "Again to clear",
    CommandType.ENTER_SMOKE: "Again to accept the risk",
}
CONFIRMATION_TIMEOUT_MS = 3000


class CommandToolbar(QWidget):
    """A button stays checked while its command waits for an area on the map, or for a second press."""

    def __init__(self, live_map: LiveMap, send_command: Callable[[Command], object]) -> None:
        super().__init__()
        self._map, self._send_command = live_map, send_command
        self._pending_command: CommandType | None = None
        self._confirmation_timer = QTimer(self, singleShot=True, interval=CONFIRMATION_TIMEOUT_MS)
        self._confirmation_timer.timeout.connect(self.cancel_pending_command)
        self.buttons = {
            command_type: create_button(text, functools.partial(self.handle_press, command_type), checkable=True)
            for command_type, text in BUTTON_LABELS.items()
        }
        self.smoke_label = create_label(object_name="chip", wrap=True)
        set_state(self.smoke_label, "warning")
        smoke_buttons = [self.buttons[command_type] for command_type in SMOKE_COMMANDS.values()]
        self._smoke_panel = create_panel(create_row((self.smoke_label, 4), *((button, 1) for button in smoke_buttons)))
        self._smoke_panel.hide()
        button_row = create_row(*((button, 1) for button in self.buttons.values() if button not in smoke_buttons))
        self.setLayout(create_column(self._smoke_panel, button_row))

    def refresh_view(self, alarms: Sequence[str]) -> None:
        """Show the smoke order that applies during the active `alarms`, if any."""
        smoke_alarm = next((alarm for alarm in alarms if alarm in SMOKE_COMMANDS), "")
        self.smoke_label.setText(SMOKE_ALARM_TEXTS.get(smoke_alarm, ""))
        self._smoke_panel.setVisible(bool(smoke_alarm))
        for alarm, command_type in SMOKE_COMMANDS.items():
            self.buttons[command_type].setVisible(alarm == smoke_alarm)

    def handle_press(self, command_type: CommandType) -> None:
        """Send a command, or make it pending if it needs an area or a confirmation."""
        is_second_press = self._pending_command is command_type
        needs_input = command_type in AREA_STYLES or command_type in CONFIRMATION_LABELS
        self._set_pending_command(command_type if needs_input and not is_second_press else None)
        if not needs_input or (is_second_press and command_type in CONFIRMATION_LABELS):
            self._send_command(Command(command_type))

    def cancel_pending_command(self) -> None:
        """Cancel the command that waits for an area or a confirmation."""
        self._set_pending_command(None)

    def _set_pending_command(self, command_type: CommandType | None) -> None:
        self._pending_command = command_type
        self._map.set_area_command(command_type if command_type in AREA_STYLES else None)
        (self._confirmation_timer.start if command_type in CONFIRMATION_LABELS else self._confirmation_timer.stop)()
        for button_type, command_button in self.buttons.items():
            command_button.setChecked(button_type is command_type)
            command_button.setText(
                CONFIRMATION_LABELS.get(button_type, "Draw on the map")
                if button_type is command_type
                else BUTTON_LABELS[button_type]
            )
