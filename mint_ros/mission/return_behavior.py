"""The returning and landing states of a mission, and the battery reserve that they need."""

import math
from collections.abc import Sequence

import numpy as np

from mint_ros.core.geometry import Array, Box, compute_arc_lengths
from mint_ros.messages import Odometry, Route
from mint_ros.mission.navigator import Navigator
from mint_ros.planning.return_to_home import ReturnPlan, find_landing_site

SITE_TOLERANCE_M = 0.6
REPLAN_PERIOD_S, REPLAN_MARGIN_S = 3.0, 20.0  # with this battery margin, a plan is reused for this period
NO_ROUTE_ALARM_S = 2.0  # the map often corrects itself sooner
NO_ROUTE_TIMEOUT_S = 40.0  # allows for flying to the obstruction and observing it again
LANDING_RESERVE_S = 15.0


class ReturnBehavior:
    """Plans the path to the pad or, when the drone must land where it is, to the nearest clear floor."""

    def __init__(self, home: tuple[float, float], navigator: Navigator) -> None:
        self.return_time_s = 0.0  # the flight time needed to get home and land, as of the last path found
        self.is_stranded = False  # if true, it lands at the nearest landing site
        self.site = self._home = np.array([*home, 0.0])  # (3,) m, where the last route leads
        self._navigator = navigator
        self._plan: tuple[ReturnPlan, float] | None = None  # and when it was made
        self._landing_site: Array | None = None
        self._unreachable_since_s = math.inf

    @property
    def is_home_unreachable(self) -> bool:
        """Whether there is no path home at this moment."""
        return math.isfinite(self._unreachable_since_s)

    def has_no_route(self, now: float) -> bool:
        """Return whether home has been unreachable for NO_ROUTE_ALARM_S, or the drone is stranded."""
        return self.is_stranded or now - self._unreachable_since_s > NO_ROUTE_ALARM_S

    def reset(self, *, forget_landing_site: bool) -> None:
        """Discard the plan, because a command may have blocked a path or changed the landing site."""
        self._plan = None
        self._landing_site = None if forget_landing_site else self._landing_site

    def clear_stranded(self) -> None:
        """Try to reach home again, instead of the nearest landing site."""
        self.is_stranded = False

    def reset_unreachable_timer(self) -> None:
        """Stop timing the lack of a path home. Call this while no route is followed: the pose may be wrong."""
        self._unreachable_since_s = math.inf

    def update(self, now: float, start_node: int, remaining_s: float, *, is_returning: bool) -> ReturnPlan:
        """Return the return plan. It is recomputed unless it is recent and the search has a large battery margin."""
        plan, planned_s = self._plan or (None, -math.inf)
        is_recent = not is_returning and now < planned_s + REPLAN_PERIOD_S
        if not (plan and is_recent and remaining_s > plan.get_return_time_s(start_node) + REPLAN_MARGIN_S):
            plan = ReturnPlan(self._navigator.roadmap, self._home)
            self._plan = plan, now
        if math.isfinite(return_time_s := plan.get_return_time_s(start_node)):
            self.return_time_s, self._unreachable_since_s = return_time_s, math.inf
        else:
            self._unreachable_since_s = min(self._unreachable_since_s, now)
            self.is_stranded |= now - self._unreachable_since_s > NO_ROUTE_TIMEOUT_S or remaining_s < LANDING_RESERVE_S
        return plan

    def plan_route(
        self, now: float, odometry: Odometry, keep_out_areas: Sequence[Box], *, land_nearby: bool
    ) -> tuple[Route, bool]:
        """Return the route to above the landing site, and whether the drone is there."""
        navigator, roadmap, position = self._navigator, self._navigator.roadmap, odometry.position
        start_node, plan = roadmap.get_node(navigator.start_cell), None
        if land_nearby or self.is_stranded:
            if self._landing_site is None and (site_result := find_landing_site(roadmap, start_node)):
                self._landing_site = site_result[0]
            plan = None if self._landing_site is None else ReturnPlan(roadmap, self._landing_site)
        elif self.has_no_route(now):
            # Check whether the path is still blocked. If it is, the collision monitor stops the drone before it.
            start_node = navigator.refresh_roadmap(position, keep_out_areas, ignore_transient=True)
            plan = ReturnPlan(roadmap, self._home)
        plan = plan or (self._plan[0] if self._plan and self._plan[1] == now else ReturnPlan(roadmap, self._home))
        if math.isinf(plan.get_return_time_s(start_node)):
            # Rotating updates the map, which may open a path. The flight node lands at critical battery.
            self._landing_site = None
            navigator.reset_progress(now)
            return Route(now, position[None], np.array([odometry.yaw + 1.0])), False
        self.site, waypoints = plan.site, plan.plan_path(position, navigator.start_cell)
        is_over_site = compute_arc_lengths(waypoints)[-1] < SITE_TOLERANCE_M
        return navigator.follow_path(now, odometry, waypoints, "site").route, is_over_site

    def plan_descent(self, now: float, odometry: Odometry) -> Route:
        """Return the route from above the landing site down onto it."""
        points = np.vstack([odometry.position, [*self.site[:2], odometry.position[2]], self.site])
        return Route(now, points, np.full(3, odometry.yaw))
