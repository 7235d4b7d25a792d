"""Follows a planner plugin's paths while they remain valid in the updated map."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array
from mint_ros.messages import Floor, Proposals, Track
from mint_ros.planning.path_refinement import find_nearest_passable, refine_path
from mint_ros.planning.path_validation import MAX_WAYPOINT_OFFSET_M, find_obstruction, is_long_detour
from mint_ros.planning.planner_client import PlannerClient, PlanningContext, ValidatedPath
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.planners import Planner
from mint_ros.settings import Settings

WAYPOINT_TOLERANCE_M = 0.7
TIMEOUT_FACTOR, TIMEOUT_MARGIN_S = 2.0, 4.0  # a segment's timeout, relative to its planned duration
MIN_COVERAGE_RATE_M2_PER_S = 2.0  # a path with a lower coverage rate consumes the waste budget
WASTE_BUDGET_FRACTION = 0.1  # of the battery; the planner is not queried once this is spent
MAX_STEP_S = 1.0  # a longer interval between two plans was a hold, and is not charged to the path

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Waypoint:
    position: Array  # (3,) m
    path: ValidatedPath


class ProposalFollower:
    """Provides waypoints while it has a validated path. Otherwise the geometric planner's path is used."""

    def __init__(self, planner: Planner, brief: Brief, settings: Settings) -> None:
        self._client = PlannerClient(planner, settings)
        self._waypoints: list[Waypoint] = []
        self._target_track_id: int | None = None
        self._reason = ""
        self._segment_timeout_s: float | None = None
        self._max_waste_budget_s = self._waste_budget_s = WASTE_BUDGET_FRACTION * brief.battery_s
        self._last_sample = (0.0, 0.0)  # the time of the last plan, and the square metres searched by then

    def get_proposals(self, *, is_searching: bool) -> Proposals:
        """Return the proposal counts and the current path's reason, for Status."""
        return Proposals(self._reason if is_searching else "", **self._client.counts)

    def select_inspection_tracks(self, unconfirmed: list[Track]) -> list[Track]:
        """Return the tracks to inspect now. The proposal's target has priority, once its path has been completed."""
        selected = [track for track in unconfirmed if track.id == self._target_track_id]
        if selected and self._waypoints and self._waypoints[0].path.finding_id == self._target_track_id:
            return []
        return selected or unconfirmed

    def get_path(self, context: PlanningContext, start_cell: Array, *, is_inspecting: bool) -> Array | None:
        """Return the (n, 3) waypoints to fly now from the drone's passable cell, if a proposed path is active."""
        planner_state = context.planner_state
        elapsed_s = self._update_waste_budget(context)
        if validated_path := self._client.collect_path(context):
            self._waypoints += [Waypoint(point, validated_path) for point in validated_path.waypoints]
            self._target_track_id = (
                validated_path.finding_id if validated_path.finding_id is not None else self._target_track_id
            )
        position = planner_state.position
        while self._waypoints and math.dist(self._waypoints[0].position, position) < WAYPOINT_TOLERANCE_M:
            del self._waypoints[0]
            self._segment_timeout_s = None
        if self._waste_budget_s <= 0:
            self._waypoints.clear()
        if is_inspecting:
            self._segment_timeout_s = None
        points = (
            self._follow_waypoints(planner_state, start_cell, elapsed_s)
            if self._waypoints and not is_inspecting
            else None
        )
        self._reason = "" if points is None else self._waypoints[0].path.reason
        # Request the next path during the last segment of this one, so that valid paths follow without a gap.
        if len(self._waypoints) <= 1 and self._waste_budget_s > 0:
            self._client.request_path(context, self._waypoints[0].position if self._waypoints else position)
        return points

    def close(self) -> None:
        """Cancel any pending request."""
        self._client.close()

    def _update_waste_budget(self, context: PlanningContext) -> float:
        """Update the waste budget, and return the time (s) spent on the proposed path since the last plan."""
        floor_map, planner_state = context.floor_map, context.planner_state
        searched_m2 = np.count_nonzero(floor_map.floor == Floor.SEEN) * floor_map.resolution**2
        (previous_s, previous_m2), self._last_sample = self._last_sample, (planner_state.now, searched_m2)
        if not self._reason:
            return 0.0
        elapsed_s = min(planner_state.now - previous_s, MAX_STEP_S)
        credit_s = (searched_m2 - previous_m2) / MIN_COVERAGE_RATE_M2_PER_S
        self._waste_budget_s = min(self._waste_budget_s - elapsed_s + credit_s, self._max_waste_budget_s)
        if self._waste_budget_s <= 0:
            log.warning("The proposed paths have searched too little. The geometric planner flies from here on.")
        return elapsed_s

    def _follow_waypoints(self, planner_state: PlannerState, start_cell: Array, elapsed_s: float) -> Array | None:
        roadmap, costmap, target = planner_state.roadmap, planner_state.roadmap.costmap, self._waypoints[0].position
        cell = find_nearest_passable(costmap, target)
        node, cell_centre = roadmap.get_node(cell), roadmap.grid.get_centres(cell)
        travel_time_s = float(planner_state.cost_field.times[node])
        if math.dist(cell_centre, target) > MAX_WAYPOINT_OFFSET_M or math.isinf(travel_time_s):
            return self._abandon_path("it turned out to be blocked")
        if not planner_state.is_within_battery_budget(node):
            return self._abandon_path("the battery would not last")
        if (cell != roadmap.grid.get_indices(target)).any():
            self._waypoints[0] = Waypoint(target := cell_centre, self._waypoints[0].path)
        points = np.array([[*planner_state.position[:2], max(planner_state.position[2], target[2] - 0.2)], target])
        if find_obstruction(costmap, *points) is not None:
            nodes = planner_state.cost_field.trace_path(node)[::-1]
            points = np.vstack([refine_path(roadmap, planner_state.position, start_cell, nodes), target])
            if is_long_detour(points) and not self._waypoints[0].path.allows_detours:
                return self._abandon_path("the way there turned out to be a long detour")
        self._segment_timeout_s = (
            TIMEOUT_FACTOR * travel_time_s + TIMEOUT_MARGIN_S
            if self._segment_timeout_s is None
            else self._segment_timeout_s - elapsed_s
        )
        if self._segment_timeout_s < 0:
            return self._abandon_path("the drone made no headway")
        for waypoint in self._waypoints[1:]:
            if find_obstruction(costmap, points[-1], waypoint.position) is not None:
                break
            points = np.vstack([points, waypoint.position])
        return points

    def _abandon_path(self, reason: str) -> Array | None:
        x, y, _ = self._waypoints[0].position
        self._client.report_abandoned_path(f"on the way to ({x:.1f}, {y:.1f}), {reason}")
        self._waypoints, self._segment_timeout_s = [], None
        return None
