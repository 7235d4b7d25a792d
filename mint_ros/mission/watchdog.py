"""The planner's alarms: heartbeat timeouts, and the faults that the flight node reports."""

import math

from mint_ros.messages import Fault, FlightState, Heartbeat

HEARTBEAT_TIMEOUT_S = 3.0
LINK_TIMEOUT_S = 5.0
FLIGHT_TIMEOUT_S = 1.0
OPERATOR_SOURCES = ("operator", "ground")  # the node, and any ground station
FLIGHT_SOURCE, COLOUR_SOURCE = "flight", "colour"
CAMERA_FAULTS = {"thermal": Fault.STALE_THERMAL, COLOUR_SOURCE: Fault.STALE_COLOUR}  # by source
# With any of these the flight node is not following routes.
SUSPENDING_FAULTS = {Fault.STALE_ODOMETRY, Fault.STALE_DEPTH, Fault.POSE_JUMP}
MAX_SOURCE_COUNT = 100


class Watchdog:
    """Monitors each source from its first heartbeat, so a component that the drone lacks raises no alarm."""

    def __init__(self, *, real_time: bool, monitors_colour: bool = True) -> None:
        self.flight_state = FlightState(0.0)
        self._real_time = real_time
        self._ignored_sources = {"planner"} if monitors_colour else {"planner", COLOUR_SOURCE}
        self._stamps: dict[str, float] = {}
        self._updated_sources: set[str] = set()
        self._last_heartbeat_s: dict[str, float] = {}
        self._raised_s: dict[str, float] = {}
        self._now = 0.0

    @property
    def alarms(self) -> tuple[str, ...]:
        """The active faults."""
        return tuple(self._raised_s)

    @property
    def is_flight_suspended(self) -> bool:
        """Whether the flight node is not following routes. Further planning would misread that as an obstacle."""
        return (
            self.flight_state.landing
            or self.flight_overdue_s > 0
            or not SUSPENDING_FAULTS.isdisjoint(self.flight_state.alarms)
        )

    @property
    def flight_overdue_s(self) -> float:
        """The time (s) since the flight node's heartbeat timed out; 0 if it has not."""
        return max(self._now - self._last_heartbeat_s.get(FLIGHT_SOURCE, math.inf) - FLIGHT_TIMEOUT_S, 0.0)

    def get_alarm_duration_s(self, fault: str) -> float:
        """Return the time (s) for which `fault` has been active; negative if it is inactive."""
        return self._now - self._raised_s.get(fault, math.inf)

    def receive(self, message: Heartbeat | FlightState) -> None:
        """Record a heartbeat or the flight node's state."""
        if isinstance(message, FlightState):
            self.flight_state = message
        elif message.t:
            if message.t != self._stamps.get(message.source) and len(self._stamps) < MAX_SOURCE_COUNT:
                self._stamps[message.source] = message.t
                self._updated_sources.add(message.source)
        elif self._real_time:  # a ground station's heartbeat uses the wall clock
            self._updated_sources.add(message.source)

    def update_alarms(self, now: float, planner_faults: list[str]) -> None:
        """Raise and clear the alarms. `planner_faults` are those that the planner has detected itself."""
        self._now = now
        self._last_heartbeat_s |= dict.fromkeys(self._updated_sources - self._ignored_sources, now)
        self._updated_sources.clear()
        faults = [*(fault for fault in self.flight_state.alarms if fault != Fault.DEAD_PLANNER), *planner_faults]
        last_link_s = max(
            (self._last_heartbeat_s[source] for source in OPERATOR_SOURCES if source in self._last_heartbeat_s),
            default=math.inf,
        )
        if now - last_link_s > LINK_TIMEOUT_S:
            faults.append(Fault.OPERATOR_LINK_LOST)
        for source, heartbeat_s in self._last_heartbeat_s.items():
            is_timed_out = (
                self.flight_overdue_s > 0 if source == FLIGHT_SOURCE else now - heartbeat_s > HEARTBEAT_TIMEOUT_S
            )
            if is_timed_out and source not in OPERATOR_SOURCES:
                faults.append(CAMERA_FAULTS.get(source, f"{Fault.DEAD_NODE}: {source}"))
        self._raised_s = {fault: self._raised_s.get(fault, now) for fault in faults}
