"""Replay a mission log: to a late or restarted node, to a resumed flight, and to the report."""

import math
import time
from pathlib import Path

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.errors import InputError
from mint_ros.mapping.grid import select_resolution
from mint_ros.messages import MapUpdate
from mint_ros.mission.resume_state import RESUMED_TYPES, build_resume_messages
from mint_ros.nodes.mission_log.reader import read_messages, read_metadata
from mint_ros.nodes.mission_log.schema import MISSION_LOG_FILE, LogMetadata
from mint_ros.nodes.mission_log.writer import MissionLogWriter
from mint_ros.reporting.record import MissionRecord
from mint_ros.settings import Settings


def restore_component(component: Component, output_directory: Path) -> None:
    """Pass the logged messages of the types in `component.recalls` to `component.recall`, oldest first."""
    if component.recalls and (output_directory / MISSION_LOG_FILE).exists():
        for _, message in read_messages(output_directory / MISSION_LOG_FILE, component.recalls):
            component.recall(message)


def resume_component(component: Component, brief: Brief, settings: Settings) -> None:
    """Restore a component of a lockstep mission. The first call creates the log from `settings.resume`."""
    if settings.resume and not (settings.out / MISSION_LOG_FILE).exists():
        ResumedLog(settings.resume, brief, settings.radius_m).write_log(settings.out)
    restore_component(component, settings.out)


def rebuild_record(output_directory: Path) -> MissionRecord:
    """Return the mission's record, rebuilt from its log."""
    metadata = read_metadata(output_directory / MISSION_LOG_FILE)
    record = MissionRecord(metadata.brief, metadata.start_time, metadata.flight)
    for _, message in read_messages(output_directory / MISSION_LOG_FILE):
        record.add_message(message)
    return record


class ResumedLog:
    """The initial contents of a resumed flight's log. The nodes restore their state from it, as after a restart."""

    def __init__(self, previous_directory: Path, brief: Brief, radius_m: float) -> None:
        """Read the log in `previous_directory`. Raise InputError if `brief` or `radius_m` is incompatible with it."""
        previous_metadata = read_metadata(previous_directory / MISSION_LOG_FILE)
        for field in ("name", "size", "home"):
            if (previous_value := getattr(previous_metadata.brief, field)) != (current_value := getattr(brief, field)):
                raise InputError(
                    f"resume: {previous_directory} has the {field} {previous_value!r}, "
                    f"but this mission has {current_value!r}, so its map would not "
                    "fit. Give the scenario that it was flown with"
                )
        self._metadata = LogMetadata(brief, time.time(), previous_metadata.flight + 1)
        messages = (message for _, message in read_messages(previous_directory / MISSION_LOG_FILE, RESUMED_TYPES))
        self._messages = build_resume_messages(messages, self._metadata.start_time - previous_metadata.start_time)
        resolution = select_resolution(radius_m)
        for message in self._messages:
            if isinstance(message, MapUpdate) and not math.isclose(message.resolution, resolution):
                raise InputError(
                    f"resume: {previous_directory} has a map resolution of {message.resolution:g} m, "
                    f"but radius_m {radius_m:g} "
                    f"needs {resolution:g} m. Set --radius-m to that flight's value"
                )

    def write_log(self, output_directory: Path) -> None:
        """Write the mission log into `output_directory`. Raise OSError on failure."""
        output_directory.mkdir(parents=True, exist_ok=True)
        t = max(self._messages[-1].t, 0.0)  # MCAP has no negative times
        MissionLogWriter(
            output_directory / MISSION_LOG_FILE, self._metadata, ((t, message) for message in self._messages)
        ).close()
