"""The accumulated state of a mission, built from its messages."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Point
from mint_ros.elicit.messages import Query
from mint_ros.mapping.grid import CellGrid
from mint_ros.messages import Finding, Floor, FloorMap, MapUpdate, Odometry, Opening, Outcome, Phase, Status
from mint_ros.planning.region_names import RegionNamer
from mint_ros.reporting.coverage import SEARCHED, classify_floor
from mint_ros.reporting.formatting import is_search_complete
from mint_ros.reporting.map_image import render_floor_map
from mint_ros.reporting.searched_points import SEARCHED_FILE, encode_ply, exclude_unconfirmed_findings
from mint_ros.reporting.storeys import get_airborne_storeys, get_point_storey, get_storey_heights

FORMAT = 1
REPORT_FILE = "report.json"
TRAJECTORY_PERIOD_S = 0.2
MIN_UNIX_TIME_S = 1e8  # a real drone's clock is the wall clock; a simulation's starts at zero
SAME_STOREY_TOLERANCE_M = 0.5  # between two maps' estimates of one storey's height


@dataclass
class AlarmInterval:
    """The interval during which one alarm was active."""

    reason: str
    raised_s: float
    cleared_s: float | None = None

    def mark_cleared(self, t: float) -> None:
        """End the interval at mission time `t` (s)."""
        self.cleared_s = t


class MissionRecord:
    """The latest status, map and queries, the alarm history and the trajectory."""

    def __init__(self, brief: Brief, start_unix_s: float | None = None, flight_number: int = 1) -> None:
        """Create an empty record. `flight_number` starts at 1, and increments with each battery change."""
        self.brief = brief
        self.places = RegionNamer(brief)
        self.start_unix_s = time.time() if start_unix_s is None else start_unix_s
        self.flight_number = flight_number
        self.status = Status(0.0, Phase.WAITING, "", 0.0, (), ())
        self.queries: dict[int, Query] = {}
        self.corrected_query_ids: set[int] = set()
        self.alarms: list[AlarmInterval] = []
        self.map: FloorMap | None = None
        self.grid: CellGrid | None = None
        self.trajectory_samples: list[tuple[float, Array]] = []  # time (s) and (3,) position (m)
        # (storeys, x, y): lower bound on each cell's first observation time
        self._first_observed_s: Array = np.empty(0)

    def add_message(self, message: object) -> None:
        """Update the record from a message of any type."""
        match message:
            case Status():
                self.status = message
                self._update_alarms(message)
            case Query() if self.is_new_revision(message):
                if message.id in self.queries and self.queries[message.id].reply:
                    self.corrected_query_ids.add(message.id)
                self.queries[message.id] = message
            case FloorMap():
                self._update_observation_times(message)
                self.map = message
            case MapUpdate():
                if self.grid is None:
                    self.grid = CellGrid(self.brief.size, message.resolution)
                self.grid.apply_update(message)
            case Odometry() if (
                not self.trajectory_samples or message.t >= self.trajectory_samples[-1][0] + TRAJECTORY_PERIOD_S - 1e-6
            ):
                self.trajectory_samples.append((message.t, message.position + (self.map.shift if self.map else 0.0)))

    def is_new_revision(self, query: Query) -> bool:
        """Return whether this revision of `query` is new. A restarted node receives or republishes all old ones."""
        return query.id not in self.queries or query.revision > self.queries[query.id].revision

    @property
    def end_s(self) -> float:
        """The time of the last Status, but no earlier than the first odometry sample."""
        return max(self.status.t, self.trajectory_samples[0][0]) if self.trajectory_samples else max(self.status.t, 0.0)

    @property
    def proposal_counts(self) -> dict[str, int]:
        """The number of the language model's paths with each validation result."""
        return {result: count for result, count in asdict(self.status.proposals).items() if result != "reason"}

    def format_time(self, t: float, time_format: str = "%H:%M:%S") -> str:
        """Format the mission time `t` (s) as a local time of day."""
        return time.strftime(time_format, time.localtime(t if t > MIN_UNIX_TIME_S else self.start_unix_s + t))

    def get_observation_interval(self, cells: tuple[Array, ...]) -> tuple[float, float]:
        """Return the time interval (s) in which `cells` (storey, x and y index arrays) were observed."""
        assert self.map
        return float(self._first_observed_s[cells].min()), self.map.t

    def get_trajectory(self) -> Array:
        """Return the (n, 3) positions of the drone in m."""
        return np.reshape([position for _, position in self.trajectory_samples], (-1, 3))

    def compute_floor_states(self) -> dict[str, Array]:
        """Return a (storeys, x, y) bool mask for each coverage state; an empty dict without a map."""
        if self.map is None:
            return {}
        trajectory = self.get_trajectory()
        storeys = [
            classify_floor(self.map, index, self.queries.values(), self.status.possible_people, self.status, trajectory)
            for index in range(len(self.map.floor))
        ]
        return {state: np.stack([masks[state] for masks in storeys]) for state in storeys[0]}

    def compute_storey_areas_m2(self) -> dict[str, Array]:
        """Return the (storeys,) area in m² for each state of `compute_floor_states`."""
        cell_m2 = self.map.resolution**2 if self.map else 0.0
        return {
            state: np.count_nonzero(cells, (1, 2)) * cell_m2 for state, cells in self.compute_floor_states().items()
        }

    def render_storey(self, storey_index: int) -> Array:
        """Return the (h, w, 3) RGB image of one storey of the map."""
        assert self.map
        queries, sightings = self.queries.values(), self.status.possible_people
        return render_floor_map(
            self.map, queries, sightings, storey_index, status=self.status, trajectory=self.get_trajectory()
        )

    @property
    def outcome(self) -> str:
        """Why the search ended, if the drone has landed."""
        return self.status.outcome if self.status.phase is Phase.LANDED else Outcome.INTERRUPTED

    def build_report(self) -> dict[str, Any]:
        """Return the contents of `report.json`."""
        areas_m2 = self.compute_storey_areas_m2()
        return {
            "format": FORMAT,
            "name": self.brief.name,
            "flight": self.flight_number,
            "outcome": self.outcome,
            "duration_s": round(self.end_s - self.trajectory_samples[0][0], 1) if self.trajectory_samples else 0.0,
            "search_complete": is_search_complete(self.status),
            **_encode_areas({state: areas.sum() for state, areas in areas_m2.items()}),
            "storeys": [
                {"height_m": round(height_m, 2), **_encode_areas({state: areas_m2[state][index] for state in areas_m2})}
                for index, height_m in enumerate(get_storey_heights(self.map).tolist())
            ],
            "openings": [self._encode_opening(item) for item in self.status.openings],
            "people": [self._encode_finding(item) for item in self.status.people],
            "possible_people": [self._encode_finding(item) for item in self.status.possible_people],
            "questions": [_encode_query(item) for item in self.queries.values()],
            "alarms": [_encode_alarm(item) for item in self.alarms],
            "proposals": self.proposal_counts,
        }

    def write_report(self, output_directory: Path) -> None:
        """Write `report.json`."""
        write_file_atomically(
            output_directory / REPORT_FILE, json.dumps(self.build_report(), indent=2, ensure_ascii=False) + "\n"
        )

    def write_searched_points(self, output_directory: Path) -> None:
        """Write `searched.ply`."""
        points = np.empty((0, 3)) if self.grid is None else self.grid.get_searched_points()
        write_file_atomically(
            output_directory / SEARCHED_FILE,
            encode_ply(exclude_unconfirmed_findings(points, self.status.possible_people)),
        )

    def _update_observation_times(self, new_map: FloorMap) -> None:
        if self.map is None:
            self._first_observed_s = np.full(new_map.floor.shape, new_map.t)
            return
        self._first_observed_s[self.map.floor == Floor.UNSEEN] = self.map.t
        # A new storey may be inserted between two known ones.
        differences_m = np.abs(new_map.storey_heights[:, None] - self.map.storey_heights)
        self._first_observed_s = self._first_observed_s[differences_m.argmin(axis=1)]
        self._first_observed_s[differences_m.min(axis=1) > SAME_STOREY_TOLERANCE_M] = self.map.t

    def _update_alarms(self, status: Status) -> None:
        active_alarms = {alarm.reason: alarm for alarm in self.alarms if alarm.cleared_s is None}
        for reason in active_alarms.keys() - status.alarms:
            active_alarms[reason].mark_cleared(status.t)
        self.alarms += [AlarmInterval(reason, status.t) for reason in status.alarms if reason not in active_alarms]

    def _encode_finding(self, finding: Finding) -> dict[str, Any]:
        return {
            "id": int(finding.id),
            "position": _round_point(finding.position),
            "storey": get_point_storey(self.map, finding.position),
            "place": self.places.get_name(finding.position),
            "confidence": round(finding.confidence, 3),
            "time_s": round(finding.time_s, 2),
        }

    def _encode_opening(self, opening: Opening) -> dict[str, Any]:
        return {
            "position": _round_point(opening.position),
            "storey": int(get_airborne_storeys(self.map, opening.position)[0]),
            "place": self.places.get_name(opening.position),
            "reason": opening.reason,
            "width_m": round(float(opening.width_m), 2),
            "is_stair": bool(opening.is_stair),
        }


def write_file_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` atomically, so that an interruption never leaves a partial file."""
    temporary_path = path.with_name(f"{path.name}.new")
    try:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _round_point(point: Point) -> list[float]:
    return [round(float(coordinate), 2) for coordinate in point]


def _encode_areas(areas_m2: dict[str, float]) -> dict[str, Any]:
    rounded = {state.replace(" ", "_"): round(float(area), 1) for state, area in areas_m2.items()}
    return {"searched_m2": rounded.pop(SEARCHED, 0.0), "unsearched_m2": rounded}


def _encode_alarm(alarm: AlarmInterval) -> dict[str, Any]:
    cleared_s = None if alarm.cleared_s is None else round(alarm.cleared_s, 2)
    return {"reason": alarm.reason, "raised_s": round(alarm.raised_s, 2), "cleared_s": cleared_s}


def _encode_query(query: Query) -> dict[str, Any]:
    return {
        "text": query.proposition.text,
        "kind": query.proposition.kind,
        "regions": [{"min": _round_point(box.min), "max": _round_point(box.max)} for box in query.proposition.regions],
        "asked_s": round(query.asked_s, 2),
        "answer": query.reply.value if query.reply else "timeout",
        "if_yes": query.if_yes,
        "if_no": query.if_no,
    }
