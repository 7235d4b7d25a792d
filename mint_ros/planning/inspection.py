"""Selects the unconfirmed track to inspect at close range, and its viewpoint."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.messages import Track
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.roadmap import NO_NODE
from mint_ros.planning.viewpoints import ViewGoal, make_view_limits

RANGE_M = (1.2, 2.6)  # to the body's centre: outside the keep-out, and inside the 3 m within which it counts as seen
MAX_VIEW_HEIGHT_M = 2.4
MAX_ATTEMPTS = 3
MIN_VIEWPOINT_SPACING_M = 1.2  # between attempts
BODY_RADIUS_M = 0.45  # of the cells that a body may occupy round its axis


class InspectionPlanner:
    """Selects inspection goals, and records the viewpoints of each track's inconclusive inspections."""

    def __init__(self, pitch_range_rad: tuple[float, float]) -> None:
        self._limits = make_view_limits(pitch_range_rad, RANGE_M, MAX_VIEW_HEIGHT_M)
        self._attempts: dict[int, list[Array]] = defaultdict(list)

    def select_goal(self, tracks: Iterable[Track], planner_state: PlannerState) -> tuple[ViewGoal | None, set[int]]:
        """Return the nearest goal in time within the battery budget, and the ids of the tracks with no
        attempts left.
        """
        goals, exhausted_ids = [], set()
        for track in tracks:
            attempts = self._attempts[track.id]
            node = self._find_viewpoint(track, attempts, planner_state) if len(attempts) < MAX_ATTEMPTS else NO_NODE
            if planner_state.is_within_battery_budget(node):
                goals.append(ViewGoal(np.array(track.position), node, track.id))
            elif attempts:
                exhausted_ids.add(track.id)
        return min(goals, key=lambda goal: planner_state.cost_field.times[goal.node], default=None), exhausted_ids

    def record_attempt(self, track_id: int, position: Array) -> None:
        """Record an inconclusive inspection of `track_id` from the (3,) position (m)."""
        self._attempts[track_id].append(position)

    def _find_viewpoint(self, track: Track, attempts: list[Array], planner_state: PlannerState) -> int:
        roadmap, times = planner_state.roadmap, planner_state.get_times_excluding(attempts, MIN_VIEWPOINT_SPACING_M)
        cell = roadmap.grid.get_indices(track.position)
        # The body's own cells are not an occlusion. Seen end on they reach half its length, but so might a wall.
        for ignored_m in (BODY_RADIUS_M, min(max(math.hypot(*track.size[:2]) / 2, BODY_RADIUS_M) + 0.2, RANGE_M[0])):
            limits = self._limits._replace(ignored_range=ignored_m)
            if (node := planner_state.find_viewpoint(cell, limits, times=times)) != NO_NODE:
                break
        return node
