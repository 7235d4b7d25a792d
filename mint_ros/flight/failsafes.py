"""The flight node's failsafes for faults of a sensor, the battery or the planner."""

import math
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, compute_arc_lengths, is_inside_boxes
from mint_ros.flight.camera_heading import make_route
from mint_ros.flight.collision_monitor import LOCAL_MAP_TIMEOUT_S, TOUCHDOWN_MPS, compute_max_descent_speed
from mint_ros.flight.local_map_cache import LocalMapCache
from mint_ros.flight.odometry_monitor import AIRBORNE_HEIGHT_M, OdometryMonitor
from mint_ros.flight.path_follower import PathFollower
from mint_ros.flight.path_history import PathHistory
from mint_ros.messages import Battery, Fault, Odometry, Route, Status, Surroundings

PLANNER_TIMEOUT_S = 2.0
DISCOVERY_TIMEOUT_S = 5.0  # replaces PLANNER_TIMEOUT_S until the first Status is received
BATTERY_TIMEOUT_S = 3.5
# Maximum hover time per fault before the failsafe backtracks or lands. The 15 s timeouts allow for a node restart.
HOVER_TIMEOUT_S = {Fault.POSE_JUMP: 2.0, Fault.STALE_ODOMETRY: 4.0, Fault.STALE_DEPTH: 15.0, Fault.DEAD_PLANNER: 15.0}
LANDING_RESERVE_S = 12.0  # flight time needed to reach a landing site and land
CRITICAL_RESERVE_S = 6.0  # at this remaining flight time, descend at the current position
BACKTRACK_SPEED_MPS = 1.2  # mean
MAX_BLIND_PATH_M = 4.0
GOAL_TOLERANCE_M = 0.15
HOME_TOLERANCE_M = 0.5
PROGRESS_TIMEOUT_S, MIN_PROGRESS_M = 6.0, 0.3
BLIND_DESCENT_MPS = TOUCHDOWN_MPS
# Without odometry, the descent continues until the dead-reckoned height above the ground is below this.
BLIND_TOUCHDOWN_HEIGHT_M = -1.0
ON_GROUND_M, TOUCHDOWN_DEBOUNCE_S = 0.25, 0.5


class FailsafeMode(Enum):
    """The failsafe modes, in order of severity. There is no transition from the last two to a milder one."""

    NOMINAL = auto()
    HOVER = auto()
    BACKTRACK = auto()  # follow the path history to the home position
    GO_TO_LANDING_SITE = auto()
    DESCEND = auto()


class FailsafeStateMachine:
    """Monitors the flight node's inputs, and controls the flight in every mode except NOMINAL."""

    def __init__(self, brief: Brief) -> None:
        self.odometry_monitor = OdometryMonitor()
        self.local_map: Surroundings | None = None
        self.status: Status | None = None  # the latest from the planner
        self.mode = FailsafeMode.NOMINAL
        self.has_landed = False
        self._brief = brief
        self._battery: Battery | None = None
        self._last_planner_message_s: float | None = None
        self._raised_s: dict[str, float] = {}
        self._path_history = PathHistory()
        self._local_map_cache = LocalMapCache()
        self._follower_and_goal: tuple[PathFollower, Array] | None = None
        # Time and position of the last progress, or of the last airborne sample
        self._last_progress = (0.0, np.zeros(3))
        self._has_flown = False
        self._ground_z = 0.0  # m, of the surface that a descent would end on

    @property
    def alarms(self) -> tuple[str, ...]:
        """The active faults. Those that forced a landing are latched."""
        return tuple(self._raised_s)

    @property
    def is_landing(self) -> bool:
        """Whether a failsafe landing overrides the planner."""
        return self.mode in (FailsafeMode.GO_TO_LANDING_SITE, FailsafeMode.DESCEND)

    @property
    def pose(self) -> Odometry | None:
        """The pose in the map frame."""
        pose = self.odometry_monitor.pose
        return replace(pose, position=pose.position + self.local_map.shift) if pose and self.local_map else pose

    def is_planner_timed_out(self, now: float) -> bool:
        """Return whether the planner's last message is older than its timeout."""
        timeout_s = PLANNER_TIMEOUT_S if self.status else DISCOVERY_TIMEOUT_S
        return self._last_planner_message_s is not None and now - self._last_planner_message_s > timeout_s

    def receive(self, message: object) -> None:
        """Handle any input message of the flight node."""
        match message:
            case Odometry():
                self.odometry_monitor.add_odometry(message)
            case Surroundings() if not self.odometry_monitor.has_jump:  # a jump misplaces the map
                self.local_map = self._local_map_cache.fill_from_cache(message)
            case Battery() if math.isfinite(message.fraction):
                self._battery = message
            case Status() if Fault.DEAD_PLANNER not in message.alarms:  # skip this node's own Status
                self.status, self._last_planner_message_s = message, max(message.t, self._last_planner_message_s or 0.0)
            case Route():
                self._last_planner_message_s = max(message.t, self._last_planner_message_s or 0.0)

    def update_state(self, now: float, setpoint: Array) -> None:
        """Raise and clear the alarms, and select the mode. `setpoint` is the last commanded (3,) velocity in m/s."""
        if self.odometry_monitor.is_stale(now):
            self.odometry_monitor.dead_reckon(now, setpoint)
        if (pose := self.pose) is None:
            return
        self._has_flown |= pose.position[2] > AIRBORNE_HEIGHT_M
        if self._last_planner_message_s is None and self._has_flown:
            self._last_planner_message_s = now
        faults = self._detect_faults(now)
        self._raised_s = (self._raised_s if self.is_landing else {}) | {
            fault: self._raised_s.get(fault, now) for fault in faults
        }
        if self.local_map and not self.is_blind and not self.is_landing:
            self._path_history.add_position(pose.position, self.local_map)
            self._ground_z = self.local_map.ground_z
        if Fault.CRITICAL_BATTERY in faults and self._has_flown:
            self._enter_mode(FailsafeMode.DESCEND, now, pose)
        elif not self.is_landing:
            self._enter_mode(self._select_mode(now, pose), now, pose)
        if self.follower:
            self._check_progress(now, pose)

    @property
    def follower(self) -> PathFollower | None:
        """The follower of the failsafe's route, in the modes that have one."""
        return (
            self._follower_and_goal[0]
            if self._follower_and_goal and self.mode in (FailsafeMode.BACKTRACK, FailsafeMode.GO_TO_LANDING_SITE)
            else None
        )

    def _check_progress(self, now: float, pose: Odometry) -> None:
        """Enter the next mode at the end of the failsafe's route, or after PROGRESS_TIMEOUT_S without progress."""
        assert self._follower_and_goal
        if math.dist(pose.position, self._last_progress[1]) > MIN_PROGRESS_M:
            self._last_progress = now, pose.position
        if math.dist(pose.position, self._follower_and_goal[1]) < GOAL_TOLERANCE_M:
            self._enter_mode(FailsafeMode.DESCEND, now, pose)
        elif now - self._last_progress[0] > PROGRESS_TIMEOUT_S:
            self._enter_mode(
                FailsafeMode.GO_TO_LANDING_SITE if self.mode is FailsafeMode.BACKTRACK else FailsafeMode.DESCEND,
                now,
                pose,
            )

    @property
    def is_blind(self) -> bool:
        """Whether the local map or the pose is invalid."""
        return bool(self._raised_s.keys() & {Fault.POSE_JUMP, Fault.STALE_ODOMETRY, Fault.STALE_DEPTH})

    def _get_remaining_flight_s(self, now: float) -> float:
        """Return the remaining flight time in s, extrapolated from the last battery message."""
        battery = self._battery
        return battery.fraction * self._brief.battery_s - (now - battery.t) if battery else math.inf

    def _detect_faults(self, now: float) -> list[str]:
        # Either also stops the mapping
        is_pose_lost = self.odometry_monitor.is_stale(now) or self.odometry_monitor.has_jump
        fault_conditions = {
            Fault.STALE_ODOMETRY: self.odometry_monitor.is_stale(now),
            Fault.POSE_JUMP: self.odometry_monitor.has_jump,
            Fault.STALE_DEPTH: not is_pose_lost
            and (now - self.local_map.t > LOCAL_MAP_TIMEOUT_S if self.local_map else self._has_flown),
            Fault.STALE_BATTERY: self._battery and now - self._battery.t > BATTERY_TIMEOUT_S,
            Fault.CRITICAL_BATTERY: self._get_remaining_flight_s(now) <= CRITICAL_RESERVE_S,
            Fault.DEAD_PLANNER: self.is_planner_timed_out(now),
        }
        return [fault for fault, is_active in fault_conditions.items() if is_active]

    def _select_mode(self, now: float, pose: Odometry) -> FailsafeMode:
        remaining_timeouts_s = [
            raised_s + HOVER_TIMEOUT_S[fault] - now
            for fault, raised_s in self._raised_s.items()
            if fault in HOVER_TIMEOUT_S
        ]
        if not self._has_flown:
            return (
                FailsafeMode.HOVER
                if remaining_timeouts_s or Fault.CRITICAL_BATTERY in self._raised_s
                else FailsafeMode.NOMINAL
            )
        if not remaining_timeouts_s:
            return FailsafeMode.NOMINAL
        margin_s = self._get_remaining_flight_s(now) - LANDING_RESERVE_S
        if self.is_blind:
            return (
                FailsafeMode.HOVER
                if min(remaining_timeouts_s) > 0 and margin_s > 0
                else FailsafeMode.GO_TO_LANDING_SITE
            )
        if self.mode is FailsafeMode.BACKTRACK:
            return FailsafeMode.BACKTRACK if margin_s > 0 else FailsafeMode.GO_TO_LANDING_SITE
        path = self._find_home_path(pose)
        return_time_s = 0.0 if path is None else compute_arc_lengths(path)[-1] / BACKTRACK_SPEED_MPS
        # If the battery cannot cover the path history, keep hovering: a restarted planner may find a shorter path.
        if min(remaining_timeouts_s) > 0 and margin_s > 0 and not 0 <= margin_s - return_time_s < 1:
            return FailsafeMode.HOVER
        return FailsafeMode.GO_TO_LANDING_SITE if path is None or margin_s <= 0 else FailsafeMode.BACKTRACK

    def _find_home_path(self, pose: Odometry) -> Array | None:
        """Return the (n, 3) path (m, map frame) to above the home position.

        Return None if the path history starts elsewhere, or crosses a keep-out area that was added since.
        """
        path, home_position = self._path_history.get_return_path(pose.position), self._brief.home.at
        home_indices = np.flatnonzero(
            (np.hypot(*(path[:, :2] - home_position).T) < HOME_TOLERANCE_M) & (path[:, 2] < airframe.PAD_HEIGHT_M)
        )
        if not len(home_indices):
            return None
        path = path[: home_indices[0] + 1]
        path = np.vstack([path, [*home_position, path[-1, 2]]])
        # The storeys are not known here, so a keep-out area applies to all of them.
        return None if self.status and is_inside_boxes(self.status.keep_out, path[:, :2]).any() else path

    def _enter_mode(self, mode: FailsafeMode, now: float, pose: Odometry) -> None:
        if mode is self.mode:
            return
        self.mode, self._last_progress = mode, (now, pose.position)
        if mode in (FailsafeMode.BACKTRACK, FailsafeMode.GO_TO_LANDING_SITE):
            landing_plan = (
                (self._find_home_path(pose), 0.0)
                if mode is FailsafeMode.BACKTRACK
                else self._path_history.find_landing_path(pose.position)
            )
            path, ground_z = landing_plan or (None, 0.0)
            if (
                path is None
                or self.odometry_monitor.has_yaw_jump
                or (self.is_blind and compute_arc_lengths(path)[-1] > MAX_BLIND_PATH_M)
            ):
                path, ground_z = pose.position[None], self._ground_z
            self._ground_z = ground_z
            route = Route(now, path, np.full(len(path), pose.yaw))
            self._follower_and_goal = (
                PathFollower(route if self.is_blind else make_route(now, path, pose.yaw)),
                path[-1],
            )

    def compute_descent(self, now: float, pose: Odometry) -> Array:
        """Return the (3,) velocity (m/s, map frame) in DESCEND mode, and detect the touchdown."""
        height, is_pose_uncertain = (
            pose.position[2] - self._ground_z,
            self.odometry_monitor.is_stale(now) or self.odometry_monitor.has_jump,
        )
        if (height > ON_GROUND_M and not self.odometry_monitor.has_jump) or abs(pose.velocity[2]) > 0.1:
            self._last_progress = now, pose.position
        self.has_landed |= (
            height < BLIND_TOUCHDOWN_HEIGHT_M
            if self.odometry_monitor.is_stale(now)
            else now - self._last_progress[0] > TOUCHDOWN_DEBOUNCE_S
        )
        return np.array([0.0, 0.0, -(BLIND_DESCENT_MPS if is_pose_uncertain else compute_max_descent_speed(height))])
