"""A planner of your own: nearest-frontier exploration (Yamauchi, 1997), the usual baseline for a search.

    PYTHONPATH=examples mint-ros fly --planner new_planner:NearestFrontierPlanner
    PYTHONPATH=examples mint-ros campaign --planner geometric,new_planner:NearestFrontierPlanner

To select it as `--planner nearest-frontier`, register it in your package's pyproject.toml:

    [project.entry-points."mint_ros.planners"]
    nearest-frontier = "new_planner:NearestFrontierPlanner"
"""

import math

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array
from mint_ros.planning.planners import PathProposal, PathRequest, Planner
from mint_ros.settings import Settings

MIN_AREA_M2 = 2.0  # smaller frontiers are left to the geometric planner
MIN_SPACING_M = 2.0  # between goals: the camera searches the floor round a goal during the approach


class NearestFrontierPlanner(Planner):
    """The run directory's proposals.jsonl lists each proposal, and why it was accepted, repaired or rejected."""

    def __init__(self, brief: Brief, settings: Settings) -> None:
        self._previous_goals: list[Array] = []  # each (3,) m; never proposed again, even if it was rejected

    def propose_path(self, request: PathRequest) -> PathProposal | None:
        """Return the frontier with the shortest travel time as the next goal, or None if there is none."""
        visited = [request.start, *self._previous_goals]
        candidates = [
            frontier
            for frontier in request.frontiers
            if frontier.area_m2 >= MIN_AREA_M2
            and all(math.dist(frontier.centre, point) >= MIN_SPACING_M for point in visited)
        ]
        if not candidates:
            return None
        nearest = min(candidates, key=lambda frontier: frontier.travel_time_s)
        self._previous_goals.append(nearest.centre)
        reason = f"Nearest frontier: {nearest.area_m2:.0f} m2 of unsearched floor."
        return PathProposal([nearest.centre[:2]], reason, allows_detours=True)
