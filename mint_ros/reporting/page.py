"""Renders the report page. It has no scripts or external resources, and the template escapes all text."""

import base64
import functools
import io
import itertools
import logging
import math
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined, Template
from PIL import Image

from mint_ros.core.geometry import Array, Box
from mint_ros.elicit.messages import Query, QueryState, Reply
from mint_ros.errors import InputError
from mint_ros.messages import Finding, Outcome
from mint_ros.reporting import storeys
from mint_ros.reporting.access_routes import AccessRoute, AccessRoutePlanner
from mint_ros.reporting.coverage_summary import compute_smoke_areas, list_unsearched_regions
from mint_ros.reporting.formatting import DETECTOR_ALARM_TEXTS, format_location, format_opening, is_search_complete
from mint_ros.reporting.map_image import COLOURS
from mint_ros.reporting.record import MissionRecord, write_file_atomically
from mint_ros.reporting.walk_graph import MAX_STEP_M

PAGE_FILE = "report.html"
MAP_PX = 1000
WALKING_MPS = 0.8  # in breathing apparatus
COMPASS_DIRECTIONS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")
MIN_SEGMENT_M = 1.0  # a shorter segment is merged with its neighbour
MAX_MERGE_ANGLE_RAD = math.radians(20)
MIN_STAIR_SLOPE = 0.2  # of a segment that is described as a stair
# Why the search ended. Each follows the sentence that says whether it is complete.
OUTCOME_TEXTS = {
    Outcome.FOUND_EVERYONE: "The drone stopped at the briefing's count, and did not look for anyone else.",
    Outcome.LOW_BATTERY: "The battery ran low.",
    Outcome.RECALLED: "The operator called the drone back.",
    Outcome.ORDERED_TO_LAND: "The operator told the drone to land.",
    Outcome.FORCED_LANDING: "The drone came down unplanned.",
    Outcome.FAILSAFE: "A fault ended the flight. The alarms below say which.",
    Outcome.INTERRUPTED: "This record ends before the drone landed.",
}
REPLY_TEXTS = {Reply.YES: "Yes", Reply.NO: "No", Reply.UNSURE: "Can't tell", None: "No answer"}

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ReportEntry:
    """A confirmed or unconfirmed person, and the access route to them."""

    label: str  # on the map
    finding: Finding
    route: AccessRoute | None
    is_blocked_by_hazard: bool
    view_jpeg: bytes | None  # JPEG of the surroundings
    storey_index: int


def write_page(record: MissionRecord, run_directory: Path, *, with_views: bool = False) -> None:
    """Write `report.html`. `with_views` adds images rendered from the run's splats, which takes seconds."""
    write_file_atomically(
        run_directory / PAGE_FILE, render_page(record, _render_views(record, run_directory) if with_views else {})
    )


def render_page(record: MissionRecord, views: dict[int, bytes | None]) -> str:
    """Return the page's HTML. `views` maps a finding's id to a JPEG."""
    brief, status, floor_map = record.brief, record.status, record.map
    entrance = brief.entrance or brief.home.at
    route_planner = (
        AccessRoutePlanner(floor_map, entrance) if floor_map and (status.people or status.possible_people) else None
    )

    def build_entries(findings: tuple[Finding, ...], prefix: str) -> list[ReportEntry]:
        report_entries = []
        for number, finding in enumerate(sorted(findings, key=lambda finding: finding.time_s), 1):
            route = route_planner.plan_route(finding.position) if route_planner else None
            is_blocked_by_hazard = bool(
                route_planner and not route and route_planner.is_reachable_ignoring_hazards(finding.position)
            )
            storey_index = storeys.get_point_storey(floor_map, finding.position)
            report_entries.append(
                ReportEntry(
                    f"{prefix}{number}", finding, route, is_blocked_by_hazard, views.get(finding.id), storey_index
                )
            )
        return report_entries

    return _load_template().render(
        record=record,
        brief=brief,
        entrance=entrance,
        is_complete=is_search_complete(status),
        ending=_format_outcome_text(record),
        people=build_entries(status.people, ""),
        doubtful=build_entries(status.possible_people, "?"),
        storeys=[_describe_storey(record, index) for index in range(len(storeys.get_storey_heights(floor_map)))],
        floor_size=np.multiply(floor_map.floor.shape[1:], floor_map.resolution) if floor_map else brief.size,
        areas={state: areas_m2.sum() for state, areas_m2 in record.compute_storey_areas_m2().items()},
        format_location=lambda position: format_location(position, record.places, floor_map),
        format_opening=lambda opening: format_opening(opening, record.places, floor_map),
        gaps=list_unsearched_regions(record),
        smoky_places=compute_smoke_areas(record),
        bearing=lambda point: _format_segment(np.subtract(point[:2], entrance)),
    )


def _format_outcome_text(record: MissionRecord) -> str:
    reason = OUTCOME_TEXTS.get(record.outcome, f"Outcome: {record.outcome.replace('_', ' ')}.")
    is_exhausted = record.outcome == Outcome.SEARCHED_ALL_IT_COULD
    if is_search_complete(record.status):
        return "The search is complete." if is_exhausted else f"The search is complete. {reason}"
    raised = {alarm.reason for alarm in record.alarms}
    limits = [text for fault, text in DETECTOR_ALARM_TEXTS.items() if fault in raised]
    reason = "The drone could not reach or see the rest." if is_exhausted else reason
    return " ".join(["The search is not finished.", reason, *limits])


def _describe_storey(record: MissionRecord, index: int) -> dict[str, Any]:
    """Return what the template draws on the plan of one storey."""
    floor_map, status = record.map, record.status
    opening_storeys = storeys.get_airborne_storeys(floor_map, [opening.position for opening in status.openings])
    return {
        "index": index,
        "name": storeys.format_storey_name(floor_map, index),
        "png": _encode_png(record.render_storey(index)) if floor_map else b"",
        "areas": storeys.list_storey_areas(record.brief, floor_map, index),
        "fires": storeys.get_storey_fires(floor_map, index) if floor_map else (),
        "keep_out": [box for box in status.keep_out if storeys.covers_storey(floor_map, box, index)],
        "openings": [(i + 1, status.openings[i]) for i in np.flatnonzero(opening_storeys == index)],
    }


@functools.cache
def _load_template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.globals.update(
        colours={name: "#{:02x}{:02x}{:02x}".format(*colour) for name, colour in COLOURS.items()},
        replies=REPLY_TEXTS,
        directions=_format_directions,
        list_polylines=_list_polylines,
        effect=_format_reply_effect,
        walking_s=lambda route: 5 * math.ceil(route.length_m / WALKING_MPS / 5),
    )
    return environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))


def _list_polylines(route: AccessRoute, storey_index: int) -> list[Array]:
    """Return the (n, 3) waypoints (m) of each part of `route` on one storey, with its segments to other storeys."""
    boundaries = [0, *np.flatnonzero(np.diff(route.storey_indices)) + 1, len(route.waypoints)]
    return [
        route.waypoints[max(start - 1, 0) : stop + 1]
        for start, stop in itertools.pairwise(boundaries)
        if route.storey_indices[start] == storey_index
    ]


def _format_directions(route: AccessRoute) -> list[str]:
    """Return directions such as "12 m north" or "4 m east up the stair". Short or collinear segments are merged."""
    segments: list[Array] = []
    for displacement in np.diff(route.waypoints, axis=0):
        while segments and _can_merge_segments(segments[-1], displacement):
            displacement = segments.pop() + displacement
        segments.append(displacement)
    return [
        _format_segment(segment[:2]) + {-1: " down the stair", 0: "", 1: " up the stair"}[_get_stair_sign(segment)]
        for segment in segments
    ]


def _get_stair_sign(segment: Array) -> int:
    """Return 1 if the (3,) `segment` (m) climbs a stair, -1 if it descends one, and otherwise 0."""
    return (
        int(np.sign(segment[2])) if abs(segment[2]) > max(MAX_STEP_M, MIN_STAIR_SLOPE * math.hypot(*segment[:2])) else 0
    )


def _can_merge_segments(first: Array, second: Array) -> bool:
    lengths = math.hypot(*first[:2]), math.hypot(*second[:2])
    is_straight = float(first[:2] @ second[:2]) > math.prod(lengths) * math.cos(MAX_MERGE_ANGLE_RAD)
    return min(lengths) < MIN_SEGMENT_M or (is_straight and _get_stair_sign(first) == _get_stair_sign(second))


def _format_compass_direction(displacement: Array) -> str:
    return COMPASS_DIRECTIONS[
        round(math.atan2(displacement[1], displacement[0]) / (math.pi / 4)) % len(COMPASS_DIRECTIONS)
    ]


def _format_segment(displacement: Array) -> str:
    return f"{max(math.hypot(*displacement), 1):.0f}\N{NO-BREAK SPACE}m {_format_compass_direction(displacement)}"


def _format_reply_effect(query: Query) -> str:
    if query.reply in (Reply.YES, Reply.NO):
        return f"“{query.if_yes if query.reply is Reply.YES else query.if_no}”"
    return "The question was still open." if query.state is QueryState.OPEN else "It kept to its plan."


def _encode_png(pixels: Array) -> bytes:
    """Return the (h, w, 3) RGB `pixels` as a PNG, upscaled because viewers and printers would blur the cells."""
    scale = max(1, MAP_PX // max(pixels.shape))
    Image.fromarray(pixels.repeat(scale, 0).repeat(scale, 1)).save(file := io.BytesIO(), "png", compress_level=3)
    return file.getvalue()


def _render_views(record: MissionRecord, run_directory: Path) -> dict[int, bytes | None]:
    from mint_ros.perception.splats import files

    findings = (*record.status.people, *record.status.possible_people)
    if not findings or not (run_directory / files.SPLATS_FILE).exists():
        return {}
    from mint_ros.perception.splats.pictures import place_jpeg  # loads the rasteriser

    try:
        splats, camera_positions = files.load(run_directory)
    except InputError as error:
        log.warning("The report has no views of the surroundings. %s", error)
        return {}
    return {finding.id: place_jpeg(splats, camera_positions, _get_view_box(finding, record)) for finding in findings}


def _get_view_box(finding: Finding, record: MissionRecord) -> Box:
    """Return a box around `finding` with enough of the floor to recognise the location."""
    x, y, _ = finding.position
    floor_z = float(storeys.get_storey_heights(record.map)[storeys.get_point_storey(record.map, finding.position)])
    return Box((x - 2.5, y - 2.5, floor_z), (x + 2.5, y + 2.5, floor_z + 1.5))
