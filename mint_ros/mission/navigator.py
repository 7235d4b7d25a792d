"""Keeps the roadmap current, turns paths into routes, and runs the recoveries when the drone makes no progress."""

import logging
import math
from collections import deque
from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Box, compute_arc_lengths, wrap_angle
from mint_ros.core.vehicle import load_mount
from mint_ros.flight.camera_heading import make_route
from mint_ros.mapping.grid import KNOWN, SEARCHED, SMOKE
from mint_ros.messages import MapUpdate, Obstruction, Odometry, Route
from mint_ros.mission.progress_checker import ProgressChecker
from mint_ros.planning.costmap import Costmap
from mint_ros.planning.path_refinement import find_nearest_passable, predict_cell, refine_path
from mint_ros.planning.roadmap import Roadmap
from mint_ros.planning.targets import TargetMap
from mint_ros.settings import Settings

log = logging.getLogger(__name__)

TAKE_OFF_HEIGHT_M, AIRBORNE_HEIGHT_M = 1.35, 1.1
MOMENTUM_S = 0.4  # planning from where this carries the drone keeps paths from flipping
GOAL_TOLERANCE_M = 0.4
PROGRESS_TIMEOUT_S = 2.7  # allows for a half turn and one observation of an obstacle
SAME_STALL_RADIUS_M = 1.5
HISTORY_SPACING_M = 0.2
BACK_UP_M, BACK_UP_S = 1.0, 1.6
BARRIER_AHEAD_M, BARRIER_RADIUS_M, BARRIER_GROWTH = 0.55, 0.3, 1.4
SMOKE_BARRIER_STEPS = 2  # of that growth


class Recovery(Enum):
    """What to do about a lack of progress."""

    BACK_UP = auto()  # which brings the space above, below and beside the obstruction into view
    BLOCK_PATH = auto()  # put a barrier in the costmap, larger each time
    ABANDON_GOAL = auto()  # left to the caller


# Each further stall at one position runs the next recovery; all but the first repeat.
RECOVERIES = (Recovery.BACK_UP, Recovery.BLOCK_PATH, Recovery.BLOCK_PATH, Recovery.ABANDON_GOAL)


class Guidance(NamedTuple):
    """The navigator's result for one step."""

    route: Route
    has_failed: bool = False  # the goal should be abandoned


class Navigator:
    """Owns the planner's copy of the map."""

    def __init__(self, brief: Brief, settings: Settings) -> None:
        self.costmap = Costmap(brief, settings.radius_m, has_thermal=settings.thermal)
        self.roadmap = Roadmap(self.costmap, camera_tilts=load_mount(settings.vehicle).tilts)
        self.target_map = TargetMap(self.costmap.grid, self.costmap.geofence_m)
        self.map_update: MapUpdate | None = None  # the newest
        self.start_cell = np.zeros(3, int)  # the passable cell at or nearest to the drone
        self._known_cell_count = 0
        self._progress = ProgressChecker()
        self._position_history: deque[Array] = deque(maxlen=32)  # recent positions, which are known to be free
        self._barriers = np.empty((0, 7))  # capsules
        self._stall: tuple[Array, int] | None = None  # the position of the last one, and how many there were before it
        self._back_up: tuple[Route, float] | None = None  # and when it ends
        self._is_airborne = False
        while not self.costmap.is_current:
            self.roadmap.update(self.costmap.refresh_costs(np.zeros(3)))
        self.target_map.refresh_patches()

    @property
    def hazards(self) -> list[tuple[str, Array]]:
        """Pairs of an Obstruction and the (n, 7) capsules that represent it."""
        assert self.map_update
        fires, people = np.split(self.map_update.keep_out, [len(self.map_update.fires)])
        return [(Obstruction.FIRE, fires), (Obstruction.PERSON, people), (Obstruction.BLOCKED, self._barriers)]

    def apply_map_update(self, update: MapUpdate) -> None:
        """Apply an incremental map update."""
        previous_flags = self.costmap.grid.make_update(update.t, update.blocks).cells[:, 0] & (KNOWN | SEARCHED)
        self._known_cell_count += int(
            np.count_nonzero((update.cells[:, 0] & (KNOWN | SEARCHED) != 0) & (previous_flags == 0))
        )
        self.costmap.apply_update(update)
        self.target_map.mark_stale(update.blocks)
        self.map_update = update

    def refresh_roadmap(self, position: Array, keep_out_areas: Sequence[Box], *, ignore_transient: bool = False) -> int:
        """Bring the roadmap up to date for a drone at the (3,) position, and return its node.

        Args:
            ignore_transient: Leave out the people and the barriers, which may have gone when the drone gets there.
        """
        hazards = [capsules for reason, capsules in self.hazards if reason == Obstruction.FIRE or not ignore_transient]
        self.costmap.set_capsules(np.concatenate(hazards))
        self.costmap.set_keep_out_areas(keep_out_areas, position)
        self.roadmap.update(self.costmap.refresh_costs(position))
        self._is_airborne |= position[2] > AIRBORNE_HEIGHT_M
        start = position if self._is_airborne else np.array([*position[:2], TAKE_OFF_HEIGHT_M])
        self.start_cell = find_nearest_passable(self.costmap, start)
        return self.roadmap.get_node(self.start_cell)

    def predict_node(self, velocity: Array) -> int:
        """Return the node that momentum is carrying the drone to."""
        node = self.roadmap.get_node(predict_cell(self.costmap, self.start_cell, velocity * MOMENTUM_S))
        return node or self.roadmap.get_node(self.start_cell)

    def plan_path(self, position: Array, nodes: Array) -> Array:
        """Return the (n, 3) waypoints from the (3,) position along roadmap nodes."""
        return refine_path(self.roadmap, position, self.start_cell, nodes)

    def reset_progress(self, now: float) -> None:
        """Reset the progress checker. Call this while the drone is intentionally stationary."""
        self._progress.reset(now)

    def clear_barriers(self) -> bool:
        """Remove the barriers that are not in smoke. Returns whether there were any."""
        is_in_smoke = self._is_in_smoke(self._barriers[:, :3])
        self._barriers, self._stall = self._barriers[is_in_smoke], None
        return not is_in_smoke.all()

    def follow_path(
        self,
        now: float,
        odometry: Odometry,
        waypoints: Array,
        goal: Hashable,
        target: Array | None = None,
        dwell_s: float = math.inf,
    ) -> Guidance:
        """Return the route through the (n, 3) waypoints, unless the take-off or a recovery comes first.

        Args:
            goal: Identifies the destination, for the progress checker.
            target: The (3,) point to look at from the last waypoint.
            dwell_s: How long to face the target there, without progress, before the goal has failed.
        """
        position = odometry.position
        if not self._is_airborne:
            # Straight up: from the pad's rim the camera could not see the space that the drone needs next.
            self._progress.reset(now)
            take_off_point = np.array([*position[:2], TAKE_OFF_HEIGHT_M])
            yaw = make_route(now, np.vstack([take_off_point, waypoints[1:]]), odometry.yaw, target).yaws[0]
            return Guidance(Route(now, np.array([position, take_off_point]), np.full(2, yaw)))
        if self._back_up and now < self._back_up[1]:
            self._progress.reset(now)
            return Guidance(self._back_up[0])
        if not self._position_history or math.dist(self._position_history[-1], position) > HISTORY_SPACING_M:
            self._position_history.append(position)
        route, arc_lengths = make_route(now, waypoints, odometry.yaw, target), compute_arc_lengths(waypoints)
        # Turning to the target is progress too, at one metre for each radian.
        yaw_error = abs(wrap_angle(route.yaws[0] - odometry.yaw)) * (arc_lengths[-1] < GOAL_TOLERANCE_M)
        stalled_s = self._progress.update(now, goal, arc_lengths[-1] + yaw_error, self._known_cell_count)
        if stalled_s <= (dwell_s if arc_lengths[-1] < GOAL_TOLERANCE_M else PROGRESS_TIMEOUT_S):
            return Guidance(route)
        self._progress.reset(now)
        if arc_lengths[-1] < GOAL_TOLERANCE_M:
            return Guidance(route, has_failed=True)
        point_ahead = np.array([np.interp(BARRIER_AHEAD_M, arc_lengths, axis) for axis in waypoints.T])
        return Guidance(route, self._run_recovery(now, position, point_ahead) is Recovery.ABANDON_GOAL)

    def _is_in_smoke(self, points: Array) -> Array:
        grid = self.costmap.grid
        return grid.flags[tuple(grid.get_indices(points).T)] & SMOKE > 0

    def _run_recovery(self, now: float, position: Array, point_ahead: Array) -> Recovery:
        """Run the next recovery for a drone that cannot move from `position` to `point_ahead`, both (3,) in m."""
        stall_count = (
            self._stall[1] + 1 if self._stall and math.dist(self._stall[0], position) < SAME_STALL_RADIUS_M else 0
        )
        self._stall = position, stall_count
        recovery = RECOVERIES[stall_count and 1 + (stall_count - 1) % (len(RECOVERIES) - 1)]
        log.debug(
            "No progress at %.1f s from %s to %s: %s", now, position.round(2), point_ahead.round(2), recovery.name
        )
        if recovery is Recovery.BACK_UP:
            points = [position]
            while self._position_history and math.dist(points[-1], position) < BACK_UP_M:
                points.append(self._position_history.pop())
            yaw = math.atan2(point_ahead[1] - position[1], point_ahead[0] - position[0])
            self._back_up = Route(now, np.array(points), np.full(len(points), yaw)), now + BACK_UP_S
        elif recovery is Recovery.BLOCK_PATH:
            nearby_count = int(
                (np.linalg.norm(self._barriers[:, :3] - point_ahead, axis=1) < SAME_STALL_RADIUS_M).sum()
            )
            # Smoke that stops the drone is never as narrow as a door frame.
            nearby_count += SMOKE_BARRIER_STEPS * bool(self._is_in_smoke(point_ahead))
            radius_m = BARRIER_RADIUS_M * BARRIER_GROWTH ** min(nearby_count, 5)
            centre = point_ahead + (point_ahead - position) * (radius_m - BARRIER_RADIUS_M) / BARRIER_AHEAD_M
            self._barriers = np.vstack([self._barriers, [*centre, *centre, radius_m]])
        return recovery
