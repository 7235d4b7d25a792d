"""The planner node's component: runs the mission's state machine, and reports on the mission."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Box
from mint_ros.core.question_kinds import IS_PERSON
from mint_ros.elicit.messages import Decision, Query, QueryState
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.messages import (
    Battery,
    Command,
    CommandType,
    Fault,
    FlightState,
    FloorMap,
    Heartbeat,
    MapUpdate,
    Odometry,
    Outcome,
    Phase,
    Route,
    Setpoint,
    Status,
    Track,
    Tracks,
)
from mint_ros.mission.command_state import INSTRUCTION_QUERY_KIND, CommandState
from mint_ros.mission.navigator import Navigator
from mint_ros.mission.return_behavior import LANDING_RESERVE_S, ReturnBehavior
from mint_ros.mission.search_behavior import SearchBehavior
from mint_ros.mission.smoke_supervisor import SmokeSupervisor
from mint_ros.mission.state_machine import PHASES, Event, State, get_next_state
from mint_ros.mission.track_classifier import TrackClassifier
from mint_ros.mission.watchdog import Watchdog
from mint_ros.planning.region_names import RegionNamer
from mint_ros.settings import Settings

ON_GROUND_M = 0.25  # above the surface under the drone
TOUCHDOWN_DEBOUNCE_S = 0.15  # time on the ground, so that one pose outlier is not a landing
STATUS_PERIOD_S = 0.5  # maximum: the flight node uses Status as the planner's heartbeat
FLIGHT_RESTART_TIMEOUT_S = 20.0  # maximum hover time while the flight node restarts
RETRY_PERIOD_S = 2.0
FIRE_CAMERA_TIMEOUT_S = LINK_TIMEOUT_S = 10.0
# These reopen a finished search, unless a low battery ended it.
REOPENING_COMMANDS = (CommandType.SEARCH_HERE, CommandType.CLEAR_AREAS, CommandType.REJECT, CommandType.ENTER_SMOKE)


class MissionExecutive(Component):
    """Replans on every map update, reply and command. The return reserve overrides every command except `land`."""

    listens = (Odometry, Battery, MapUpdate, FloorMap, Tracks, Query, Command, FlightState, Heartbeat)
    says = (Route, Decision, Status, Setpoint)
    recalls = (MapUpdate, Tracks, Query, Command, Status)
    period_s = 0.1

    def __init__(self, brief: Brief, settings: Settings) -> None:
        accuracy_model = OperatorAccuracyModel()
        self.state = State.WAITING
        self._brief = brief
        self._stop_at_count = settings.stop_at_count
        self._command_state = CommandState()
        self._track_classifier = TrackClassifier(RegionNamer(brief), accuracy_model)
        self._navigator = Navigator(brief, settings)
        self._search = SearchBehavior(brief, settings, accuracy_model, self._track_classifier, self._navigator)
        self._return = ReturnBehavior(brief.home.at, self._navigator)
        self._smoke = SmokeSupervisor(settings, self._navigator.costmap.grid)
        # A simulator renders colour only on request, so it may stop unless the detector subscribes to it.
        monitors_colour = settings.sim == "none" or settings.detector != "thermal"
        self._watchdog = Watchdog(real_time=settings.real_time, monitors_colour=monitors_colour)
        self._fire_camera_fault = Fault.STALE_THERMAL if settings.thermal else Fault.STALE_COLOUR
        self._odometry: Odometry | None = None
        self._battery: Battery | None = None
        self._floor_map: FloorMap | None = None
        self._tracks: tuple[Track, ...] = ()
        self._detector_alarms: tuple[str, ...] = ()
        self._queries: dict[int, Query] = {}
        self._is_plan_due = self._are_decisions_due = self._is_searching = self._has_flown = False
        self._outcome = ""
        self._last_airborne_s = self._reported_s = self._retry_s = -np.inf

    @property
    def alarms(self) -> tuple[str, ...]:
        """The active faults, for /diagnostics."""
        return self._watchdog.alarms

    def receive(self, message: object) -> None:
        match message:
            case Odometry():
                self._odometry = message
            case Battery():
                self._battery = message
            case MapUpdate():
                self._navigator.apply_map_update(message)
                self._smoke.apply_map_update(message)
                self._is_plan_due = True
            case FloorMap():
                self._floor_map = message
            case Tracks() if Fault.POSE_JUMP not in self._watchdog.flight_state.alarms:  # it would misplace people
                self._tracks, self._detector_alarms = message.tracks, message.alarms
            case Query():
                self._handle_query(message)
            case Command():
                self._handle_command(message)
            case FlightState() | Heartbeat():
                self._watchdog.receive(message)

    def recall(self, message: object) -> None:
        """Restore a message from before a restart or a battery change."""
        self.receive(message)
        match message:
            case Query():
                self._search.planner.passages.restore_passage(message.proposition)
            case Status():
                self._outcome = message.outcome
                self._track_classifier.restore_findings(message)
                self._command_state.restore_areas(message)
                self._search.restore_progress(message)

    def step(self, now: float) -> Iterable[object]:
        odometry, battery, floor_map, update = (
            self._odometry,
            self._battery,
            self._floor_map,
            self._navigator.map_update,
        )
        if odometry is None or battery is None or floor_map is None or update is None or self.state is State.LANDED:
            return
        odometry = replace(odometry, position=odometry.position + update.shift)
        remaining_s = battery.fraction * self._brief.battery_s - (now - battery.t)
        watchdog, alarms = self._watchdog, self.alarms
        self._update_alarms(now)
        if 0 < watchdog.flight_overdue_s < FLIGHT_RESTART_TIMEOUT_S and remaining_s > LANDING_RESERVE_S:
            yield Setpoint(now, np.zeros(3), 0.0)  # or the autopilot would land on whatever is below
        if self._are_decisions_due:  # one step after their plan, which halves the longest step
            self._are_decisions_due, queries = False, list(self._queries.values())
            yield from self._search.make_decisions(now, floor_map, queries, is_searching=self._is_searching)
        has_landed = self._has_landed(now, odometry) and (self._has_flown or not self._is_awaiting_smoke_order(now))
        is_status_due = self.alarms != alarms or now >= self._reported_s + STATUS_PERIOD_S - 1e-6
        if not (has_landed or self._is_plan_due or is_status_due):
            return
        is_plan_due, self._is_plan_due, self._reported_s = self._is_plan_due, False, now
        if watchdog.flight_state.landing:
            self._set_outcome(self._outcome or Outcome.FAILSAFE)
        elif has_landed and self._has_flown and self.state is not State.LANDING:
            self._set_outcome(Outcome.FORCED_LANDING)
        self._track_classifier.update(
            self._tracks, list(self._queries.values()), self._command_state.operator_labels, now
        )
        if has_landed:
            self._handle_event(Event.TOUCHED_DOWN)
        elif watchdog.is_flight_suspended:
            self._return.reset_unreachable_timer()
            yield self._start_hover(now, Event.FLIGHT_SUSPENDED)
        elif is_plan_due and self.state is State.LANDING:
            yield self._return.plan_descent(now, odometry)
        elif is_plan_due:
            yield from self._plan_step(now, odometry, floor_map, remaining_s)
        yield self._make_status(now)

    def close(self) -> None:
        self._search.close()

    def _handle_event(self, event: Event) -> None:
        self.state = get_next_state(self.state, event)

    def _set_outcome(self, outcome: str) -> None:
        """End the search with `outcome`, or reopen it if `outcome` is empty."""
        if outcome and not self._outcome:
            self._track_classifier.close_inspections()
            self._search.assess_coverage()
        elif not outcome:
            self._track_classifier.reopen_inspections()
            self._search.mark_incomplete()
        self._outcome = outcome

    def _plan_step(self, now: float, odometry: Odometry, floor_map: FloorMap, remaining_s: float) -> Iterator[object]:
        search, command_state, queries = self._search, self._command_state, list(self._queries.values())
        start_node = self._navigator.refresh_roadmap(odometry.position, command_state.keep_out)
        return_plan = self._return.update(now, start_node, remaining_s, is_returning=bool(self._outcome))
        if reason := self._get_stop_reason(remaining_s):
            self._set_outcome(reason)
        # Without the camera that detects fire, one in unsearched space would go unseen.
        is_fire_camera_stale = self._fire_camera_fault in self.alarms and not self._outcome
        is_holding = (
            command_state.flight_command is CommandType.HOLD
            and self._outcome != Outcome.LOW_BATTERY
            and not self._return.is_stranded
        )
        if is_holding or is_fire_camera_stale:
            yield self._start_hover(now, Event.HOLD_REQUESTED)
            return
        # The obstacle that enclosed the drone may be transient, such as a pedestrian, so retry during the return.
        route, is_retry_due = None, self._outcome == Outcome.SEARCHED_ALL_IT_COULD and now >= self._retry_s
        if not self._return.is_home_unreachable and (not self._outcome or is_retry_due):
            self._retry_s = now + RETRY_PERIOD_S
            route = search.plan_route(
                now, odometry, return_plan, remaining_s, queries, command_state.search_here, floor_map
            )
            if route:
                self._set_outcome("")
                self._handle_event(Event.GOAL_SELECTED)
            elif self._outcome:
                pass
            elif search.planner.is_exhausted and (not self._navigator.costmap.is_current or search.retry_barriers()):
                route = self._start_hover(now, Event.GOAL_SELECTED)
            else:
                self._set_outcome(Outcome.SEARCHED_ALL_IT_COULD if search.planner.is_exhausted else Outcome.LOW_BATTERY)
        is_searching = route is not None
        route = route or self._plan_return(now, odometry, remaining_s)
        self._smoke.record_route(route, odometry.position, is_searching=is_searching)
        yield route
        self._are_decisions_due, self._is_searching = True, is_searching

    def _plan_return(self, now: float, odometry: Odometry, remaining_s: float) -> Route:
        if not self._has_flown and odometry.position[2] < ON_GROUND_M:
            return self._start_hover(now, Event.RETURN_REQUIRED)
        land_nearby = self._outcome == Outcome.ORDERED_TO_LAND
        route, is_over_site = self._return.plan_route(
            now, odometry, self._command_state.keep_out, land_nearby=land_nearby
        )
        if self._outcome:
            self._handle_event(Event.RETURN_REQUIRED)
        # The mission ends at touchdown, so wait for the operator while the battery allows.
        has_open_person_query = any(
            query.state is QueryState.OPEN and query.proposition.kind == IS_PERSON for query in self._queries.values()
        )
        is_awaiting_operator = has_open_person_query or self._is_awaiting_smoke_order(now)
        if is_over_site and not (is_awaiting_operator and not land_nearby and remaining_s > self._return.return_time_s):
            self._handle_event(Event.SITE_REACHED)
        return self._return.plan_descent(now, odometry) if self.state is State.LANDING else route

    def _is_awaiting_smoke_order(self, now: float) -> bool:
        return (
            self._outcome == Outcome.SEARCHED_ALL_IT_COULD
            and not self._search.is_complete
            and Fault.OPERATOR_LINK_LOST not in self.alarms
            and self._smoke.is_awaiting_order(now)
        )

    def _start_hover(self, now: float, event: Event) -> Route:
        self._handle_event(event)
        self._navigator.reset_progress(now)
        return Route(now, np.empty((0, 3)), np.empty(0))

    def _get_stop_reason(self, remaining_s: float) -> str:
        missing_count = self._brief.briefing.missing
        if self._command_state.flight_command is CommandType.LAND:
            return Outcome.ORDERED_TO_LAND
        if self._outcome and self._command_state.flight_command is not CommandType.HOLD:
            return self._outcome
        if remaining_s <= self._return.return_time_s:
            return Outcome.LOW_BATTERY
        fire_camera_stale_s = self._watchdog.get_alarm_duration_s(self._fire_camera_fault)
        if self._return.is_stranded or fire_camera_stale_s > FIRE_CAMERA_TIMEOUT_S:
            return Outcome.FAILSAFE
        if self._command_state.flight_command is CommandType.RETURN:
            return Outcome.RECALLED
        if self._stop_at_count and missing_count and len(self._track_classifier.people) >= missing_count:
            return Outcome.FOUND_EVERYONE
        return ""

    def _make_status(self, now: float) -> Status:
        search, phase = self._search, PHASES[self.state]
        if phase is Phase.SEARCHING and search.goal and search.goal.track is not None:
            phase = Phase.INSPECTING
        return Status(
            now,
            phase,
            self._outcome,
            self._return.return_time_s,
            tuple(self._track_classifier.people.values()),
            tuple(self._track_classifier.possible_people.values()),
            self._command_state.keep_out,
            self._command_state.search_here,
            self.alarms,
            search.get_proposals(is_searching=phase is Phase.SEARCHING),
            search.planner.abandoned_targets,
            search.openings,
            search.is_complete,
            self.state is State.LANDING,
        )

    def _has_landed(self, now: float, odometry: Odometry) -> bool:
        flight = self._watchdog.flight_state
        if flight.landing or not {Fault.POSE_JUMP, Fault.STALE_ODOMETRY}.isdisjoint(flight.alarms):
            self._last_airborne_s = now
            return flight.landed
        self._has_flown |= odometry.position[2] > 2 * ON_GROUND_M
        is_level = abs(odometry.velocity[2]) < 0.1
        if (
            not is_level
            or odometry.position[2] - self._navigator.costmap.grid.get_ground_z(odometry.position) >= ON_GROUND_M
        ):
            self._last_airborne_s = now
        return now - self._last_airborne_s > TOUCHDOWN_DEBOUNCE_S and bool(self._has_flown or self._outcome)

    def _update_alarms(self, now: float) -> None:
        fault_conditions = {
            Fault.LOW_BATTERY: self._outcome == Outcome.LOW_BATTERY,
            Fault.NO_ROUTE: self._return.has_no_route(now),
        }
        faults = [fault for fault, is_active in fault_conditions.items() if is_active]
        self._watchdog.update_alarms(now, [*faults, *self._detector_alarms, *self._smoke.list_faults(now)])
        # Without the operator link, nobody can end a hold.
        if (
            self._command_state.flight_command is CommandType.HOLD
            and self._watchdog.get_alarm_duration_s(Fault.OPERATOR_LINK_LOST) > LINK_TIMEOUT_S
        ):
            self._handle_command(Command(CommandType.RESUME))
            self._set_outcome(self._outcome or Outcome.FAILSAFE)

    def _handle_query(self, query: Query) -> None:
        stored_query = self._queries.get(query.id)
        if stored_query and stored_query.revision >= query.revision:  # a restarted node republishes old queries
            return
        self._queries[query.id] = query
        if query.state is not QueryState.OPEN:  # the last plan, and so its decisions, did not have this reply
            self._is_plan_due, self._are_decisions_due = True, False
        if query.proposition.kind == INSTRUCTION_QUERY_KIND and (
            command := self._command_state.resolve_instruction_query(query)
        ):
            self._handle_command(command)

    def _handle_command(self, command: Command) -> None:
        previous_order = self._command_state.flight_command
        self._command_state.apply_command(command)
        order, self._is_plan_due = self._command_state.flight_command, True
        self._return.reset(forget_landing_site=order is not previous_order)
        if command.order is CommandType.SEARCH_HERE:
            self._search.planner.retry_area(command.region)
        elif command.order in (CommandType.ENTER_SMOKE, CommandType.AVOID_SMOKE):
            self._handle_smoke_order(command.order)
        reopens_search = command.order in REOPENING_COMMANDS and order is CommandType.RESUME
        if (order is not previous_order or reopens_search) and self._outcome != Outcome.LOW_BATTERY:
            self._set_outcome("")
            self._return.clear_stranded()
            self._handle_event(Event.ORDER_CHANGED)

    def _handle_smoke_order(self, order: CommandType) -> None:
        self._smoke.apply_order(order)
        self._navigator.costmap.set_smoke_entry_ordered(self._smoke.is_entry_ordered)
        if self._smoke.is_entry_ordered:  # smoke may be why a target was abandoned
            self._search.planner.retry_area(Box((0.0, 0.0, 0.0), self._brief.size))
