"""Validates an externally proposed path against the map, the hazards and the battery."""

import math
from dataclasses import dataclass
from enum import Enum

import cv2
import numpy as np

from mint_ros.core.capsules import compute_min_gaps
from mint_ros.core.geometry import Array, compute_arc_lengths
from mint_ros.mapping.storeys import get_storey_index
from mint_ros.messages import Floor, FloorMap
from mint_ros.planning.costmap import COST_UNIT, KEEP_OUT_INFLATION_M, Costmap
from mint_ros.planning.graph_search import find_path
from mint_ros.planning.path_refinement import find_nearest_passable, refine_path
from mint_ros.planning.planner_state import PlannerState

MAX_COST = 2.0  # s/m; a proposed segment must avoid costlier cells, so narrow openings are passed only by a repair
MAX_WAYPOINT_OFFSET_M = 1.0  # how far a repair may move a waypoint
# A repaired segment's maximum length is factor * straight length + tolerance
MAX_DETOUR_FACTOR, DETOUR_TOLERANCE_M = 1.5, 2.0
VIEW_RANGE_M = 3.0
MIN_UNSEARCHED_M2 = 2.0  # of unsearched floor within VIEW_RANGE_M of the path


class ValidationStatus(str, Enum):
    """The outcome of validating a proposal."""

    ACCEPTED = "accepted"
    REPAIRED = "repaired"
    REJECTED = "rejected"


@dataclass(frozen=True)
class ValidationResult:
    """A status, an explanation for the proposer, and the (n, 3) waypoints (m) to fly."""

    status: ValidationStatus
    explanation: str
    waypoints: Array


class _InfeasiblePathError(Exception):
    pass


def validate_path(
    planner_state: PlannerState,
    floor_map: FloorMap,
    origin: Array,
    path: Array,
    *,
    target_position: Array | None = None,
    allows_detours: bool = False,
) -> ValidationResult:
    """Validate and repair (n, 2) waypoints (m), flown from the (3,) `origin` at the cruise height of its storey.

    Unmapped space is passable, as for any route. The path must pass unsearched floor, or end near `target_position`.
    With `allows_detours`, an obstructed segment is replaced by a route of any length.
    """
    costmap = planner_state.roadmap.costmap
    repairs: list[str] = []
    z = costmap.get_cruise_z(origin[2])
    points = [np.array([*origin[:2], z])]
    segments, elapsed_s = (
        [points[0][None]],
        float(planner_state.cost_field.times[get_nearest_node(planner_state, points[0])]),
    )
    try:
        for x, y in path:
            point = _repair_waypoint(planner_state, np.array([x, y, z]), repairs)
            segment, segment_s = _repair_segment(planner_state, points[-1], point, repairs, allows_detours)
            if (elapsed_s := elapsed_s + segment_s) > planner_state.deadlines[get_nearest_node(planner_state, point)]:
                raise _InfeasiblePathError(f"the battery would not last to {_format_point((x, y))} and home again")
            points.append(point)
            segments.append(segment)
        reaches_target = (
            target_position is not None
            and math.dist(points[-1], target_position) <= VIEW_RANGE_M + MAX_WAYPOINT_OFFSET_M
        )
        if not reaches_target and _compute_unsearched_m2(floor_map, np.vstack(segments)) < MIN_UNSEARCHED_M2:
            raise _InfeasiblePathError("it passes no unsearched floor and ends at no doubtful sighting")
    except _InfeasiblePathError as error:
        return ValidationResult(ValidationStatus.REJECTED, str(error), np.empty((0, 3)))
    return ValidationResult(
        ValidationStatus.REPAIRED if repairs else ValidationStatus.ACCEPTED, "; ".join(repairs), np.array(points[1:])
    )


def get_nearest_node(planner_state: PlannerState, point: Array) -> int:
    """Return the roadmap node of the passable cell nearest to a (3,) point."""
    return planner_state.roadmap.get_node(find_nearest_passable(planner_state.roadmap.costmap, point))


def find_obstruction(costmap: Costmap, start: Array, end: Array) -> Array | None:
    """Return the first point that cannot be flown on the straight line between two (3,) points."""
    line = _sample_line(costmap, start, end)
    blocked_indices = np.flatnonzero(_get_costs(costmap, line[1:]) >= MAX_COST)
    return line[blocked_indices[0] + 1] if len(blocked_indices) else None


def is_long_detour(path: Array) -> bool:
    """Return whether the (n, 3) `path` (m) is too long to be a repair of the straight line between its ends."""
    return bool(compute_arc_lengths(path)[-1] > MAX_DETOUR_FACTOR * math.dist(path[0], path[-1]) + DETOUR_TOLERANCE_M)


def _sample_line(costmap: Costmap, start: Array, end: Array) -> Array:
    return np.linspace(start, end, int(2 * math.dist(start, end) / costmap.grid.resolution) + 2)


def _get_costs(costmap: Costmap, points: Array) -> Array:
    """Return the (n,) s/m at (n, 3) points; inf where they are impassable."""
    costs = costmap.costs[tuple(costmap.grid.get_indices(points).T)]
    return np.where(costs, costs * COST_UNIT, np.inf)


def _repair_waypoint(planner_state: PlannerState, point: Array, repairs: list[str]) -> Array:
    costmap, grid = planner_state.roadmap.costmap, planner_state.roadmap.grid
    if not ((point[:2] >= 0) & (point[:2] <= grid.size[:2])).all():
        raise _InfeasiblePathError(f"{_format_point(point)} is outside the search area")
    if _get_costs(costmap, point) < MAX_COST:
        return point
    violation, radius = (
        f"{_format_point(point)} is in or too near {_describe_obstacle(planner_state, point)}",
        int(MAX_WAYPOINT_OFFSET_M / grid.resolution),
    )
    offsets = np.argwhere(np.ones((2 * radius + 1, 2 * radius + 1, 1))) - (radius, radius, 0)
    candidates = grid.get_centres(grid.get_indices(point) + offsets)
    distances = np.where(_get_costs(costmap, candidates) < MAX_COST, np.linalg.norm(candidates - point, axis=1), np.inf)
    if distances.min() > MAX_WAYPOINT_OFFSET_M:
        raise _InfeasiblePathError(violation)
    repairs.append(violation)
    return candidates[distances.argmin()]


def _repair_segment(
    planner_state: PlannerState, start: Array, end: Array, repairs: list[str], allows_detours: bool
) -> tuple[Array, float]:
    """Return the (n, 3) points (m) of a feasible segment from `start` to `end`, and its flight time in s."""
    roadmap, costmap = planner_state.roadmap, planner_state.roadmap.costmap
    if (obstruction := find_obstruction(costmap, start, end)) is None:
        line = _sample_line(costmap, start, end)
        return line, float(_get_costs(costmap, line[1:]).mean()) * math.dist(start, end)
    violation = (
        f"the leg from {_format_point(start)} to {_format_point(end)} "
        f"meets {_describe_obstacle(planner_state, obstruction)}"
    )
    violation += f" at {_format_point(obstruction)}"
    nodes, duration_s = find_path(roadmap, get_nearest_node(planner_state, start), get_nearest_node(planner_state, end))
    path = None if math.isinf(duration_s) else refine_path(roadmap, start, find_nearest_passable(costmap, start), nodes)
    if path is None or (is_long_detour(path) and not allows_detours):
        raise _InfeasiblePathError(f"{violation}, with no short way round")
    if not allows_detours:
        repairs.append(violation)
    return path, duration_s


def _compute_unsearched_m2(floor_map: FloorMap, points: Array) -> float:
    floor = floor_map.floor[get_storey_index(floor_map.storey_heights, points[0, 2])]
    in_range_mask = np.zeros(floor.shape, np.uint8)
    line = (points[:, 1::-1] / floor_map.resolution).astype(np.int32)
    cv2.polylines(in_range_mask, [line], False, (1,), round(2 * VIEW_RANGE_M / floor_map.resolution))
    return (
        np.count_nonzero(in_range_mask & ((floor == Floor.UNSEEN) | (floor == Floor.GLIMPSED)))
        * floor_map.resolution**2
    )


def _describe_obstacle(planner_state: PlannerState, point: Array) -> str:
    fires, people = np.split(planner_state.keep_out, [len(planner_state.fires)])
    for name, capsules in (("a fire", fires), ("a person", people)):
        if compute_min_gaps(capsules, point)[0] < KEEP_OUT_INFLATION_M:
            return name
    return "a wall, an obstacle or a keep-out area"


def _format_point(point: Array | tuple[float, float]) -> str:
    return f"({point[0]:.4g}, {point[1]:.4g})"
