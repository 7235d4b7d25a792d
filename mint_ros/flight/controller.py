"""The flight node's component: converts a route into collision-free setpoints at a fixed rate."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array
from mint_ros.core.vehicle import load_mount
from mint_ros.flight.collision_monitor import CollisionMonitor, load_kernels
from mint_ros.flight.failsafes import FailsafeMode, FailsafeStateMachine
from mint_ros.flight.gaze_control import GazeController
from mint_ros.flight.path_follower import PathFollower
from mint_ros.messages import (
    Battery,
    Fault,
    FlightState,
    GimbalCommand,
    Odometry,
    Outcome,
    Phase,
    Route,
    Setpoint,
    Status,
    Surroundings,
)
from mint_ros.settings import Settings

log = logging.getLogger(__name__)

REPORT_PERIOD_S = 1.0
BLIND_SPEED_MPS = 0.5
FAILSAFE_LOG_MESSAGES = {
    FailsafeMode.BACKTRACK: "Flying home the way that the drone came",
    FailsafeMode.GO_TO_LANDING_SITE: "Landing on the last clear floor",
    FailsafeMode.DESCEND: "Descending",
}


class FlightController(Component):
    """Follows the planner's route under the collision monitor, unless a failsafe is active.

    While the planner is timed out, it also publishes Status, so that the alarms and the landing are recorded.
    """

    listens = (Odometry, Battery, Route, Surroundings, Status)
    says = (Setpoint, GimbalCommand, FlightState, Status)
    period_s = 0.05

    def __init__(self, brief: Brief, settings: Settings) -> None:
        load_kernels()
        self._failsafes = FailsafeStateMachine(brief)
        self._follower: PathFollower | None = None
        self._monitor: CollisionMonitor | None = None
        self._gaze = GazeController(load_mount(settings.vehicle))
        self._velocity = np.zeros(3)
        self._last_state = FlightState(-math.inf)
        self._mode = FailsafeMode.NOMINAL

    @property
    def alarms(self) -> tuple[str, ...]:
        """The active faults, for /diagnostics."""
        return self._failsafes.alarms

    def receive(self, message: object) -> None:
        self._failsafes.receive(message)
        if isinstance(message, Route):
            arrays = (message.points, message.yaws, *([] if message.pitches is None else [message.pitches]))
            is_valid = len(message.points) and all(np.isfinite(values).all() for values in arrays)
            self._follower = PathFollower(message) if is_valid else None

    def step(self, now: float) -> Iterable[object]:
        failsafes, velocity, yaw_rate = self._failsafes, np.zeros(3), 0.0
        failsafes.update_state(now, self._velocity)
        if failsafes.mode not in (FailsafeMode.NOMINAL, FailsafeMode.HOVER):
            self._follower = None  # the route no longer starts at the drone's position
        pose, follower = (
            failsafes.pose,
            self._follower if failsafes.mode is FailsafeMode.NOMINAL else failsafes.follower,
        )
        if pose and failsafes.mode is FailsafeMode.DESCEND:
            velocity = failsafes.compute_descent(now, pose)
        elif pose and follower:
            velocity, yaw_rate = self._follow_route(now, follower, pose)
        self._velocity = velocity
        return [
            Setpoint(now, velocity, yaw_rate),
            GimbalCommand(now, self._gaze.pitch),
            *self._generate_state_messages(now),
        ]

    def _follow_route(self, now: float, follower: PathFollower, pose: Odometry) -> tuple[Array, float]:
        """Return the (3,) velocity (m/s, map frame) and the yaw rate (rad/s)."""
        local_map = self._failsafes.local_map
        if local_map is None and self._failsafes.mode is FailsafeMode.NOMINAL:
            return np.zeros(3), 0.0
        status = self._failsafes.status
        is_landing = bool(status and status.is_landing and follower is self._follower)
        desired = follower.compute_velocity(pose, is_landing=is_landing)
        if local_map is None or (self._failsafes.is_blind and self._failsafes.mode is not FailsafeMode.NOMINAL):
            # Without the monitor, only backtrack the last few metres, which were measured as free and just traversed.
            return desired * min(1.0, BLIND_SPEED_MPS / max(math.hypot(*desired), 1e-9)), 0.0
        if self._monitor is None or self._monitor.local_map is not local_map:
            self._monitor = CollisionMonitor(local_map)
        # A failsafe only retraces the trajectory, and has budgeted the battery for its own speed.
        is_creeping = bool(status and Fault.CREEPING_IN_SMOKE in status.alarms and follower is self._follower)
        monitor_result = self._monitor.compute_safe_velocity(
            desired, pose.position, pose.velocity, now, is_landing=is_landing, is_creeping=is_creeping
        )
        return monitor_result.velocity, self._gaze.update(now, pose, *follower.gaze, monitor_result.obstacle)

    def _generate_state_messages(self, now: float) -> Iterator[object]:
        failsafes = self._failsafes
        if failsafes.mode is not self._mode and failsafes.mode in FAILSAFE_LOG_MESSAGES:
            log.warning("%s (%s).", FAILSAFE_LOG_MESSAGES[failsafes.mode], ", ".join(self.alarms))
        self._mode = failsafes.mode
        state = FlightState(now, self.alarms, failsafes.is_landing, failsafes.has_landed)
        if replace(self._last_state, t=now) == state and now < self._last_state.t + REPORT_PERIOD_S:
            return
        self._last_state = state
        yield state
        if failsafes.is_planner_timed_out(now):
            yield self._build_status(state)

    def _build_status(self, state: FlightState) -> Status:
        last_status = self._failsafes.status or Status(0.0, Phase.WAITING, "", 0.0, (), ())
        status = replace(
            last_status, t=state.t, alarms=state.alarms, proposals=replace(last_status.proposals, reason="")
        )
        if self._mode is FailsafeMode.HOVER:
            return replace(status, phase=Phase.HOLDING)
        phase = Phase.LANDED if state.landed else Phase.RETURNING
        return replace(status, phase=phase, outcome=last_status.outcome or Outcome.FAILSAFE)
