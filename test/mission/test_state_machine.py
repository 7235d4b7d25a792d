"""The mission's transition table, its progress checker and its recoveries."""

from itertools import groupby

import numpy as np
import pytest
from map_builders import build_true_grid, make_navigator, make_scenario

from mint_ros.mapping.grid import FREE, SEARCHED
from mint_ros.messages import Battery, Fault, FlightState, Floor, FloorMap, Odometry, Outcome, Phase
from mint_ros.mission.executive import MissionExecutive
from mint_ros.mission.progress_checker import MIN_ADVANCE_M, MIN_NEW_CELLS, ProgressChecker
from mint_ros.mission.state_machine import PHASES, Event, State, get_next_state
from mint_ros.settings import Settings

ROOM = make_scenario((8, 6, 3))
TIMES = np.arange(0, 20, 0.4)


def get_reachable_states(start):
    states = {start}
    for _ in State:
        states |= {get_next_state(state, event) for state in states for event in Event}
    return states


def test_every_state_is_reachable_has_a_phase_and_ends_at_touchdown():
    assert get_reachable_states(State.WAITING) == set(State) == set(PHASES)
    assert {get_next_state(state, Event.TOUCHED_DOWN) for state in State} == {State.LANDED}
    assert get_reachable_states(State.LANDED) == {State.LANDED}


def test_landing_starts_only_from_returning_and_only_a_command_cancels_it():
    def get_incoming_transitions(target):
        return {
            (state, event) for state in State for event in Event if state is not target is get_next_state(state, event)
        }

    assert get_incoming_transitions(State.LANDING) == {(State.RETURNING, Event.SITE_REACHED)}
    exits = {event for event in Event if get_next_state(State.LANDING, event) is not State.LANDING}
    assert exits == {Event.ORDER_CHANGED, Event.TOUCHED_DOWN}


@pytest.mark.parametrize("state", [State.WAITING, State.SEARCHING, State.HOLDING, State.RETURNING])
@pytest.mark.parametrize(
    "event, expected_state",
    [
        (Event.GOAL_SELECTED, State.SEARCHING),
        (Event.HOLD_REQUESTED, State.HOLDING),
        (Event.FLIGHT_SUSPENDED, State.HOLDING),
        (Event.RETURN_REQUIRED, State.RETURNING),
    ],
)
def test_transition_before_landing_depends_only_on_event(state, event, expected_state):
    assert get_next_state(state, event) is expected_state


def test_changed_order_cancels_landing_and_leaves_other_states_unchanged():
    next_states = {state: get_next_state(state, Event.ORDER_CHANGED) for state in State}
    assert next_states == {state: state for state in State} | {State.LANDING: State.HOLDING}


class SearchedRoom:
    """A MissionExecutive above the home position of a fully searched room."""

    def __init__(self):
        self.executive, self.now, self._grid = MissionExecutive(ROOM.brief, Settings()), 0.0, build_true_grid(ROOM)
        self._grid.flags[self._grid.flags == FREE] |= SEARCHED

    def hover(self, z, duration_s=1.0, position_xy=ROOM.home.at, **flight_state):
        """Return the last Status after hovering at height `z` (m)."""
        grid, floor = self._grid, np.full((1, *self._grid.floor_shape), Floor.SEEN, np.uint8)
        for _ in range(round(duration_s / 0.2)):
            now = self.now = self.now + 0.2
            update = grid.make_update(now)
            floor_map = FloorMap(now, grid.resolution, grid.storey_heights, floor, 0 * floor, floor == 0, update.fires)
            odometry = Odometry(now, np.array([*position_xy, z]), np.zeros(3), 0.0)
            for message in (odometry, Battery(now, 0.9), FlightState(now, **flight_state), floor_map, update):
                self.executive.receive(message)
            if messages := list(self.executive.step(now)):
                self.status = messages[-1]
        return self.status


@pytest.mark.parametrize("alarm", [None, Fault.STALE_DEPTH, Fault.STALE_ODOMETRY, Fault.POSE_JUMP, Fault.STALE_BATTERY])
@pytest.mark.parametrize("failsafe_lands", [False, True])
def test_alarm_during_the_landing_does_not_change_the_outcome(alarm, failsafe_lands):
    room, alarms = SearchedRoom(), (alarm,) if alarm else ()
    assert room.hover(1.35).outcome == Outcome.SEARCHED_ALL_IT_COULD
    assert room.executive.state is State.LANDING
    assert set(alarms) <= set(room.hover(0.6, alarms=alarms, landing=failsafe_lands).alarms)
    room.hover(0.1, alarms=alarms, landing=failsafe_lands, landed=failsafe_lands)
    status = room.hover(0.1)
    assert (status.phase, status.outcome, status.search_complete) == (Phase.LANDED, Outcome.SEARCHED_ALL_IT_COULD, True)


def test_touchdown_before_the_landing_is_a_forced_landing():
    room = SearchedRoom()
    assert room.hover(1.35, position_xy=(6, 4)).phase is Phase.RETURNING
    status = room.hover(0.1, position_xy=(6, 4))
    assert (status.phase, status.outcome) == (Phase.LANDED, Outcome.FORCED_LANDING)


def compute_stall_times(get_sample):
    """Return the stall time (s) at each of TIMES. `get_sample(t)` gives the goal, distance (m) and known cell count."""
    checker = ProgressChecker()
    return np.array([checker.update(t, *get_sample(t)) for t in TIMES])


def test_approaching_the_goal_or_extending_the_map_is_progress():
    assert compute_stall_times(lambda t: ("goal", 20 - 2 * MIN_ADVANCE_M * t, 0)).max() < 1
    assert compute_stall_times(lambda t: ("goal", 5 + t, int(2 * MIN_NEW_CELLS * t))).max() < 1


@pytest.mark.parametrize("seed", range(3))
def test_hovering_with_noise_is_a_stall(seed):
    rng = np.random.default_rng(seed)
    np.testing.assert_allclose(compute_stall_times(lambda t: ("goal", 5 + rng.normal(0, 0.03), int(t))), TIMES)


def test_oscillating_on_one_path_or_between_two_goals_is_a_stall():
    def alternate_goals(t):
        return int(t // 2) % 2, 6 - t % 2, 0

    assert compute_stall_times(lambda t: ("goal", 5 + np.cos(np.pi * t / 2), 0))[-1] > 15
    assert compute_stall_times(alternate_goals)[-1] > 15


def test_reset_restarts_the_stall_time():
    checker = ProgressChecker()
    assert [checker.update(t, "goal", 5.0, 0) for t in (0.0, 9.0)] == [0, 9]
    checker.reset(10.0)
    assert checker.update(11.0, "goal", 5.0, 0) == 1


def test_stalled_drone_backs_up_then_blocks_the_path_then_abandons_the_goal():
    start, stall, goal = (np.array([x, 3, 1.35]) for x in (1.5, 3.5, 7))
    navigator, observed = make_navigator(ROOM, build_true_grid(ROOM), start), []
    cell_ahead = tuple(navigator.costmap.grid.get_indices((4.05, 3, 1.35)))
    for t in np.arange(0, 30, 0.4):
        position = np.minimum(start + np.array([t, 0, 0]), stall)
        navigator.refresh_roadmap(position, ())
        route, has_failed = navigator.follow_path(
            t, Odometry(t, position, np.zeros(3), 0.0), np.array([position, goal]), "goal"
        )
        if has_failed:
            break
        is_backing_up = route.points[-1, 0] < stall[0] - 0.5
        observed.append("back up" if is_backing_up else "follow" if navigator.costmap.costs[cell_ahead] else "blocked")
    assert has_failed
    assert [name for name, _ in groupby(observed)] == ["follow", "back up", "follow", "blocked"]

    assert navigator.clear_barriers()
    navigator.refresh_roadmap(stall, ())
    assert navigator.costmap.costs[cell_ahead]
