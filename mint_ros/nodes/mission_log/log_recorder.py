"""The recorder that also writes the mission log and `report.html`."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

from mint_ros.core.brief import Brief
from mint_ros.elicit.messages import Answer, Query
from mint_ros.mapping.grid import merge_updates
from mint_ros.messages import MapUpdate, Odometry, Status
from mint_ros.mission.recorder import Recorder
from mint_ros.nodes.mission_log.reader import read_messages, read_metadata
from mint_ros.nodes.mission_log.schema import LOGGED_TYPES, MISSION_LOG_FILE, STATE_PERIODS_S, LogMetadata
from mint_ros.nodes.mission_log.writer import MissionLogWriter
from mint_ros.perception.splats.component import wait_for_last_save
from mint_ros.reporting.page import PAGE_FILE, write_page
from mint_ros.reporting.record import MissionRecord
from mint_ros.settings import Settings

SAVE_PERIOD_S = 1.0
PAGE_PERIOD_S = 2.0  # minimum interval; the page is written only after a change
SPLATS_WAIT_S = 15.0  # on the wall clock: half of a node's shutdown grace period


class MissionLogRecorder(Recorder):
    """Writes each query and finding to disk before announcing it. It continues an existing mission log."""

    listens = LOGGED_TYPES

    def __init__(self, brief: Brief, settings: Settings) -> None:
        path = settings.out / MISSION_LOG_FILE
        log_exists = path.exists()
        metadata = read_metadata(path) if log_exists else LogMetadata(brief, time.time())
        record = MissionRecord(brief, metadata.start_time, metadata.flight)
        self._now = 0.0

        def replay_existing_messages() -> Iterator[tuple[float, object]]:
            for t, message in read_messages(path) if log_exists else ():
                record.add_message(message)
                self._now = t
                yield t, message

        # A truncated file has no index and may end in a partial record, so it is copied instead of appended to.
        self._log_writer = MissionLogWriter(path, metadata, replay_existing_messages())
        self._pending_states: dict[type, Any] = {}  # the latest state of each type that is not in the log yet
        self._due_s = dict.fromkeys(STATE_PERIODS_S, -math.inf)
        self._save_due_s = self._answers_due_s = self._page_due_s = -math.inf
        self._page_stale, self._has_splats = True, settings.splats
        self._pending_answers: dict[int, Answer] = {}
        super().__init__(brief, settings, record)
        self._write_file(MISSION_LOG_FILE, self._log_writer.flush_to_disk)

    def receive(self, message: Any) -> None:
        if isinstance(message, Odometry | Status):
            self._now = max(self._now, message.t)
        if type(message) in STATE_PERIODS_S:
            is_increment = isinstance(message, MapUpdate) and MapUpdate in self._pending_states
            self._pending_states[type(message)] = (
                merge_updates(self._pending_states[MapUpdate], message) if is_increment else message
            )
            if isinstance(message, Status) and _get_urgent_fields(message) != _get_urgent_fields(self.record.status):
                self._save_event()
            elif self._now >= self._due_s[type(message)] - 1e-6:
                self._write_pending_state(type(message))
        elif isinstance(message, Answer):
            # Keep only the latest answer to each known query, so that a flood of answers is not logged.
            if message.id in self.record.queries:
                self._pending_answers[message.id] = message
        elif isinstance(message, Query):
            if self.record.is_new_revision(message):
                self._save_event(message)
        else:
            self._log_writer.add_message(self._now, message)
            self._save_due_s = -math.inf
        super().receive(message)

    def step(self, now: float) -> Iterable[object]:
        if self._pending_answers and now >= self._answers_due_s:
            self._answers_due_s = now + self.period_s / 2
            self._save_event()
        elif now >= self._save_due_s:
            self._save_due_s = now + SAVE_PERIOD_S
            self._write_file(MISSION_LOG_FILE, lambda: self._log_writer.flush_to_disk(sync=False))
        super().step(now)
        if self._page_stale and now >= self._page_due_s:
            self._page_stale, self._page_due_s = False, now + PAGE_PERIOD_S
            self._write_file(PAGE_FILE, lambda: write_page(self.record, self.output_directory))
        return ()

    def close(self) -> None:
        self._save_event()
        self._write_file(MISSION_LOG_FILE, self._log_writer.close)
        self._write_file(PAGE_FILE, lambda: write_page(self.record, self.output_directory))
        # Only the rendered views wait for the splats, which are saved some seconds after the landing.
        if self._has_splats and (self.record.status.people or self.record.status.possible_people):
            wait_for_last_save(self.output_directory, SPLATS_WAIT_S)
            self._write_file(PAGE_FILE, lambda: write_page(self.record, self.output_directory, with_views=True))
        super().close()

    def _write_reports(self) -> None:
        super()._write_reports()
        self._page_stale = True

    def _save_event(self, *messages: object) -> None:
        """Write the pending states and answers, then `messages`, and sync the log to disk."""
        for message_type in STATE_PERIODS_S:
            self._write_pending_state(message_type)
        for message in (*self._pending_answers.values(), *messages):
            self._log_writer.add_message(self._now, message)
        self._pending_answers.clear()
        self._write_file(MISSION_LOG_FILE, self._log_writer.flush_to_disk)

    def _write_pending_state(self, message_type: type) -> None:
        if message_type in self._pending_states:
            self._log_writer.add_message(self._now, self._pending_states.pop(message_type))
            self._due_s[message_type] = self._now + STATE_PERIODS_S[message_type]


def _get_urgent_fields(status: Status) -> object:
    """Return the fields of `status` whose changes are saved immediately instead of in the next period."""
    ids = [[finding.id for finding in findings] for findings in (status.people, status.possible_people)]
    obstructions = [opening.reason for opening in status.openings]
    return status.outcome, ids, status.keep_out, status.search_here, status.alarms, obstructions, status.search_complete
