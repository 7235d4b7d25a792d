"""The console's view model of a mission. Wall times are seconds on a monotonic clock."""

import math
from collections import deque
from dataclasses import replace

from mint_ros.console.dialogue_model import DialogueViewModel
from mint_ros.core import node_names
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Point
from mint_ros.elicit.messages import Query
from mint_ros.messages import Battery, FlightState, FloorMap, Odometry, Phase, Route, Status, VehicleState
from mint_ros.nodes.console_interface import ClockUpdate, DiagnosticLevel, NodeHealth, VideoFrame
from mint_ros.planning.region_names import RegionNamer

LINK_TIMEOUT_S = 3.0  # without a stamp
NODE_TIMEOUT_S = 5.0  # without a diagnostic report
CLOCK_JUMP_LIMITS_S = (-5.0, 86_400.0)  # a clock jump outside these limits indicates a new mission
TRAJECTORY_SPACING_M, MAX_TRAJECTORY_POINTS = 0.3, 2000
MAX_REPORT_COUNT = 100
MISSION_NODES = set(node_names.ALL)


class MissionViewModel:
    """The latest state of a mission. Its memory use is bounded, regardless of the mission's duration."""

    def __init__(self) -> None:
        self.dialogue = DialogueViewModel()
        self.brief: Brief | None = None
        self.region_namer: RegionNamer | None = None
        self.status: Status | None = None
        self.floor_map: FloorMap | None = None
        self.route: Route | None = None
        self.odometry: Odometry | None = None
        self.battery: Battery | None = None
        self.flight: FlightState | None = None
        self.vehicle: VehicleState | None = None
        self.trajectory: deque[Point] = deque(maxlen=MAX_TRAJECTORY_POINTS)
        self.videos: dict[str, tuple[VideoFrame, float]] = {}  # by camera, with the wall time of arrival
        self._reports: dict[str, tuple[NodeHealth, float]] = {}
        self._stamp = 0.0
        self._stamp_wall_s = -math.inf

    def receive_message(self, message: object, wall_time_s: float) -> None:
        """Update the state from a message that arrived at `wall_time_s`."""
        match message:
            case ClockUpdate():
                self._update_clock(message.t, wall_time_s)
            case Odometry():
                self._update_clock(message.t, wall_time_s)
                drift = self.floor_map.shift if self.floor_map else 0.0
                self.odometry = replace(message, position=message.position + drift)
                x, y, z = self.odometry.position.tolist()
                if not self.trajectory or math.dist(self.trajectory[-1], (x, y, z)) > TRAJECTORY_SPACING_M:
                    self.trajectory.append((x, y, z))
            case Query():
                self.dialogue.receive_query(message, wall_time_s)
            case Brief():
                self.brief, self.region_namer = message, RegionNamer(message)
            case Status():
                self.status = message
            case FloorMap():
                self.floor_map = message
            case Route():
                self.route = message
            case Battery():
                self.battery = message
            case FlightState():
                self.flight = message
            case VehicleState():
                self.vehicle = message
            case VideoFrame():
                self.videos[message.camera] = (message, wall_time_s)
            case NodeHealth() if message.name in self._reports or len(self._reports) < MAX_REPORT_COUNT:
                self._reports[message.name] = (message, wall_time_s)

    @property
    def landed(self) -> bool:
        """Whether the mission has ended, after which timeouts are not faults."""
        return bool((self.status and self.status.phase is Phase.LANDED) or (self.flight and self.flight.landed))

    @property
    def alarms(self) -> list[str]:
        """The active alarms. Those of the flight node are received even if the planner has crashed."""
        return list(
            dict.fromkeys(alarm for message in (self.status, self.flight) if message for alarm in message.alarms)
        )

    def get_link_age_s(self, wall_time_s: float) -> float:
        """Return the time since the last stamp was received, or infinity if none was."""
        return wall_time_s - self._stamp_wall_s

    def get_mission_time(self, wall_time_s: float) -> float:
        """Return the mission time, extrapolated from the last stamp."""
        return self._stamp + self.get_link_age_s(wall_time_s)

    def get_open_query(self, wall_time_s: float) -> Query | None:
        """Return the open query. Return None while the link is lost, since the query may have closed."""
        if self.landed or self.get_link_age_s(wall_time_s) > LINK_TIMEOUT_S:
            return None
        return self.dialogue.get_open_query(self.get_mission_time(wall_time_s), wall_time_s)

    def get_node_health(self, wall_time_s: float) -> list[NodeHealth]:
        """Return each node's last report, most severe first.

        Only MISSION_NODES are reported as stale after a timeout.
        """
        reports = []
        for name, (report, received_wall_s) in list(self._reports.items()):
            if wall_time_s - received_wall_s <= NODE_TIMEOUT_S:
                reports.append(report)
            elif name in MISSION_NODES and not self.landed:
                reports.append(
                    NodeHealth(name, DiagnosticLevel.STALE, f"Silent for {wall_time_s - received_wall_s:.0f} s")
                )
            else:
                del self._reports[name]
        return sorted(reports, key=lambda report: (-report.level, report.name))

    def _update_clock(self, t: float, wall_time_s: float) -> None:
        if not _is_same_clock(self._stamp, t) and math.isfinite(self._stamp_wall_s):
            self._discard_previous_mission(t)
        self._stamp, self._stamp_wall_s = t, wall_time_s

    def _discard_previous_mission(self, t: float) -> None:
        """Discard the state that is not on the clock of `t`.

        Topics arrive in any order, so some stored messages may already belong to the new mission.
        """
        self.status, self.floor_map = _keep_if_same_clock(self.status, t), _keep_if_same_clock(self.floor_map, t)
        self.route, self.odometry = _keep_if_same_clock(self.route, t), _keep_if_same_clock(self.odometry, t)
        self.battery, self.flight = _keep_if_same_clock(self.battery, t), _keep_if_same_clock(self.flight, t)
        self.vehicle = _keep_if_same_clock(self.vehicle, t)
        if not all(_is_same_clock(query.asked_s, t) for query in self.dialogue.queries.values()):
            self.dialogue.clear_queries()
        self.trajectory.clear()
        self._reports.clear()


def _keep_if_same_clock[Message: Status | FloorMap | Route | Odometry | Battery | FlightState | VehicleState](
    message: Message | None, t: float
) -> Message | None:
    return message if message and _is_same_clock(message.t, t) else None


def _is_same_clock(earlier: float, later: float) -> bool:
    return CLOCK_JUMP_LIMITS_S[0] < later - earlier < CLOCK_JUMP_LIMITS_S[1]
