"""The status bar: the mission phase, the battery, the link and the nodes."""

import math

from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QLabel, QSizePolicy, QWidget

from mint_ros.console import style
from mint_ros.console.mission_model import LINK_TIMEOUT_S, MissionViewModel
from mint_ros.console.widgets import create_label, create_row, format_duration, set_state
from mint_ros.nodes.console_interface import DiagnosticLevel, NodeHealth
from mint_ros.reporting.formatting import is_search_complete

LINK_WARNING_AGE_S = 1.0
BATTERY_WARNING_MARGIN_S = 30.0  # the gauge is amber when the flight time beyond the return to home is less


class BatteryGauge(QWidget):
    """The remaining battery as a bar, with the part needed to return home shaded."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self._remaining_fraction = self._return_fraction = 0.0  # of a full battery
        self._colour = style.SUCCESS

    def refresh_view(self, model: MissionViewModel) -> None:
        """Update the gauge from `model`."""
        battery, brief, status = model.battery, model.brief, model.status
        self._remaining_fraction, self._return_fraction, self._colour = (
            battery.fraction if battery else 0.0,
            0.0,
            style.SUCCESS,
        )
        text = f"Battery {self._remaining_fraction:.0%}" if battery else "Battery unknown"
        if battery and brief and status and math.isfinite(status.home_s):
            remaining_s, self._return_fraction = (
                self._remaining_fraction * brief.battery_s,
                status.home_s / brief.battery_s,
            )
            text = f"Battery {format_duration(remaining_s)}, home needs {format_duration(status.home_s)}"
            if remaining_s < status.home_s + BATTERY_WARNING_MARGIN_S:
                self._colour = style.ERROR if remaining_s < status.home_s else "#a86a00"
        if text != self.text:
            self.text = text
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        width, height = self.width(), self.height()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(style.PANEL))
            painter.fillRect(QRectF(0, 0, self._remaining_fraction * width, height), QColor(self._colour))
            if self._return_fraction:
                painter.fillRect(QRectF(0, 0, self._return_fraction * width, height), QColor(0, 0, 0, 110))
                painter.fillRect(QRectF(self._return_fraction * width - 1, 0, 3, height), QColor(style.TEXT))
            painter.setPen(QColor(style.TEXT))
            painter.drawText(QRectF(self.rect()), int(Qt.AlignCenter), self.text)


class StatusBar(QWidget):
    """A warning is amber and an error is red, and each names its cause."""

    def __init__(self) -> None:
        super().__init__()
        self.phase_label, self.link_label, self.nodes_label = (
            create_label(object_name="title"),
            create_label(object_name="chip"),
            create_label(object_name="chip"),
        )
        self.battery_gauge = BatteryGauge()
        for status_label in (self.phase_label, self.link_label, self.nodes_label):
            status_label.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
        self.setLayout(
            create_row((self.phase_label, 9), (self.battery_gauge, 8), (self.link_label, 3), (self.nodes_label, 5))
        )

    def refresh_view(self, model: MissionViewModel, health: list[NodeHealth], wall_time_s: float) -> None:
        """Update the labels from `model`. `health` has the most severe report first."""
        self.phase_label.setText(_format_phase_text(model))
        self.battery_gauge.refresh_view(model)
        age_s = model.get_link_age_s(wall_time_s)
        if model.landed or math.isinf(age_s):
            _update_chip(self.link_label, "No link", "" if model.landed else "warning")
        elif age_s > LINK_TIMEOUT_S:
            _update_chip(self.link_label, f"Link lost {format_duration(age_s)}", "bad")
        else:
            _update_chip(self.link_label, f"Link {age_s:.1f} s", "warning" if age_s > LINK_WARNING_AGE_S else "")
        if health and health[0].level is not DiagnosticLevel.OK:
            _update_chip(
                self.nodes_label,
                f"Check {health[0].name}",
                "warning" if health[0].level is DiagnosticLevel.WARN else "bad",
            )
        else:
            _update_chip(self.nodes_label, f"Nodes running: {len(health)}", "")


def _update_chip(chip: QLabel, text: str, state: str) -> None:
    chip.setText(text)
    set_state(chip, state)


def _format_phase_text(model: MissionViewModel) -> str:
    if (status := model.status) is None:
        return "Connected" if model.dialogue.queries else "Waiting for a mission"
    missing_count = model.brief.briefing.missing if model.brief else None
    found_text = (
        f"{len(status.people)} found" if missing_count is None else f"{len(status.people)} of {missing_count} found"
    )
    suffix = ", incomplete" if (status.outcome or model.landed) and not is_search_complete(status) else ""
    return f"{status.phase.value.capitalize()}, {found_text}{suffix}"
