"""The recorder node's component: prints the mission's events, and keeps the run directory up to date."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterable
from typing import ClassVar

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.elicit.messages import Query, QueryState
from mint_ros.messages import FloorMap, MapUpdate, Odometry, Opening, Phase, Status
from mint_ros.reporting.flight_plot import FLIGHT_PLOT_FILE, draw_flight, format_summary
from mint_ros.reporting.formatting import SMOKE_ALARM_TEXTS, format_location, format_opening, format_outcome
from mint_ros.reporting.record import REPORT_FILE, MissionRecord
from mint_ros.reporting.searched_points import SEARCHED_FILE
from mint_ros.reporting.storeys import format_storey_name
from mint_ros.settings import Settings

RETRY_PERIOD_S = 5.0
SAME_OPENING_TOLERANCE_M = 1.0  # an opening's position changes as the map grows

log = logging.getLogger(__name__)


class Recorder(Component):
    """Rewrites `report.json` after each event, and writes `searched.ply` and `flight.png` at the end.

    A failed write raises an alarm and is retried.
    """

    listens: ClassVar[tuple[type, ...]] = (Odometry, FloorMap, MapUpdate, Query, Status)
    period_s = 0.2

    def __init__(self, brief: Brief, settings: Settings, record: MissionRecord | None = None) -> None:
        self.record = record or MissionRecord(brief)
        self.output_directory = settings.out
        self.output_directory.mkdir(parents=True, exist_ok=True)
        self._write_errors: dict[str, str] = {}  # by file name
        self._is_report_stale = False
        self._retry_s = 0.0
        self._announced_openings = list(self.record.status.openings)
        self._write_reports()

    @property
    def alarms(self) -> tuple[str, ...]:
        """The mission's active alarms and this node's write errors, for /diagnostics."""
        return (
            *(alarm.reason for alarm in self.record.alarms if alarm.cleared_s is None),
            *self._write_errors.values(),
        )

    def receive(self, message: object) -> None:
        for t, line in self._generate_event_lines(message):
            _print_line(f"{t:6.1f} s  {line}")
            self._is_report_stale = True
        if isinstance(message, Status):
            previous_status = self.record.status
            self._is_report_stale |= (message.search_complete, len(message.openings)) != (
                previous_status.search_complete,
                len(previous_status.openings),
            )
        self.record.add_message(message)

    def step(self, now: float) -> Iterable[object]:
        if self._is_report_stale or (self._write_errors and now >= self._retry_s):
            self._is_report_stale, self._retry_s = False, now + RETRY_PERIOD_S
            self._write_reports()
        return ()

    def close(self) -> None:
        self._write_file(REPORT_FILE, lambda: self.record.write_report(self.output_directory))
        self._write_file(SEARCHED_FILE, lambda: self.record.write_searched_points(self.output_directory))
        self._write_file(
            FLIGHT_PLOT_FILE, lambda: draw_flight(self.record).save(self.output_directory / FLIGHT_PLOT_FILE)
        )
        _print_line(f"\n{format_summary(self.record)}")
        report_path = next(iter(self.output_directory.glob("report.html")), self.output_directory / REPORT_FILE)
        _print_line(
            "\n".join(self._write_errors.values())
            or f"Report:  {report_path}\nPicture: {self.output_directory / FLIGHT_PLOT_FILE}"
        )

    def _write_reports(self) -> None:
        self._write_file(REPORT_FILE, lambda: self.record.write_report(self.output_directory))

    def _write_file(self, file_name: str, write_function: Callable[[], None]) -> None:
        try:
            write_function()
        except OSError as error:
            error_message = f"Cannot write {file_name} ({error.strerror})"
            if self._write_errors.get(file_name) != error_message:
                log.error(
                    "%s. The flight goes on. Make room in %s before it ends.", error_message, self.output_directory
                )
            self._write_errors[file_name] = error_message
        else:
            if self._write_errors.pop(file_name, None):
                log.warning("%s has been written after all, with nothing lost.", file_name)

    def _generate_event_lines(self, message: object) -> Iterable[tuple[float, str]]:
        previous_status, places, floor_map = self.record.status, self.record.places, self.record.map
        match message:
            case Query() if not self.record.is_new_revision(message):
                return
            case Query(state=QueryState.OPEN):
                effects = "".join(f"\n{'':21}{item}" for item in (f"yes: {message.if_yes}", f"no:  {message.if_no}"))
                yield message.asked_s, f"Drone:     {message.proposition.text}{effects}"
            case Query():
                reply = message.reply.value if message.reply else "(no answer)"
                query_suffix = "" if message.id == len(self.record.queries) else f", to question {message.id}"
                yield max(message.closed_s, previous_status.t), f"Operator:  {reply}{query_suffix}"
            case FloorMap() if floor_map and len(message.floor) > len(floor_map.floor):
                index = int(abs(message.storey_heights[:, None] - floor_map.storey_heights).min(axis=1).argmax())
                yield message.t, f"Found {format_storey_name(message, index)}."
            case Status():
                for label, findings, previous_findings in (
                    ("Found a person", message.people, previous_status.people),
                    ("Something to check", message.possible_people, previous_status.possible_people),
                ):
                    for item in findings:
                        if item.id not in {previous_finding.id for previous_finding in previous_findings}:
                            (x, y, _), location = item.position, format_location(item.position, places, floor_map)
                            yield message.t, f"{label} {location}, at ({x:.1f}, {y:.1f})."
                for opening in message.openings:
                    if not any(_is_same_opening(opening, item) for item in self._announced_openings):
                        self._announced_openings.append(opening)
                        yield message.t, f"Cannot pass. {format_opening(opening, places, floor_map)}."
                for reason in message.alarms:
                    if reason not in previous_status.alarms:
                        yield (
                            message.t,
                            f"Alarm: {reason.replace('_', ' ')}. {SMOKE_ALARM_TEXTS.get(reason, '')}".rstrip(),
                        )
                if previous_status.phase is Phase.WAITING and message.phase in (Phase.SEARCHING, Phase.INSPECTING):
                    yield message.t, "Taking off."
                if message.phase is not previous_status.phase and message.phase is Phase.RETURNING:
                    yield message.t, f"Returning: {format_outcome(message.outcome, message)}."
                if message.phase is not previous_status.phase and message.phase is Phase.LANDED:
                    yield message.t, "Landed."


def _is_same_opening(first: Opening, second: Opening) -> bool:
    return first.reason == second.reason and math.dist(first.position, second.position) < SAME_OPENING_TOLERANCE_M


def _print_line(text: str) -> None:
    with contextlib.suppress(OSError):  # the output may go to the same full disk
        print(text, flush=True)
