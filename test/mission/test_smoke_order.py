"""Dense smoke on a flight without a thermal camera: the alarm, the order to enter it, and its revocation."""

import numpy as np
import pytest
from lockstep_missions import SMALL_ROOM, override_scenario, run_mission
from map_builders import build_true_grid, make_scenario

from mint_ros.flight.collision_monitor import CREEP_SPEED_MPS
from mint_ros.mapping.grid import SMOKE, SMOKE_CORE, VISITED
from mint_ros.messages import Command, CommandType, Fault, MapUpdate, Phase, Status
from mint_ros.mission import smoke_supervisor
from mint_ros.mission.executive import MissionExecutive
from mint_ros.mission.resume_state import build_resume_messages
from mint_ros.planning.costmap import COST_UNIT, Costmap
from mint_ros.reporting.formatting import SMOKE_RISK_TEXT
from mint_ros.settings import Settings

SMOKE_X_M = (3.5, 5.5)
CORRIDOR = override_scenario(
    SMALL_ROOM,
    size=[10, 3, 3],
    home={"at": [1.2, 1.5], "yaw_deg": 0},
    solids=[{"kind": "wall", "min": [7.4, 0, 0], "max": [7.6, 1.7, 3]}],  # hides the person from the pad
    work_areas=[],
    people=[{"id": "worker", "at": [9.2, 0.6], "yaw_deg": 90, "pose": "sitting"}],
    smoke=[{"min": [SMOKE_X_M[0], 0, 0], "max": [SMOKE_X_M[1], 3, 3], "density": 2}],
)
ENTER_SMOKE = Command(CommandType.ENTER_SMOKE)


@pytest.fixture
def planner_without_thermal(monkeypatch):
    """Plan as in a real-time flight without a thermal camera. Perception keeps it, to avoid slow colour inference."""
    initialize = MissionExecutive.__init__
    overrides = {"thermal": False, "real_time": True}
    monkeypatch.setattr(
        MissionExecutive,
        "__init__",
        lambda self, brief, settings: initialize(self, brief, settings.model_copy(update=overrides)),
    )


def make_smoky_map():
    """Return the brief of an empty room, its map with a visited cell in dense smoke, and that cell's index."""
    scenario = make_scenario((6.0, 4.0, 3.0))
    grid = build_true_grid(scenario)
    cell = tuple(grid.get_indices((3.0, 2.0, 1.35)))
    grid.flags[cell[0]] |= SMOKE | SMOKE_CORE
    return scenario.brief, grid, cell


@pytest.mark.slow
@pytest.mark.usefixtures("planner_without_thermal")
def test_order_after_the_search_has_ended_sends_the_drone_through_smoke(tmp_path, capsys):
    ended_s = []

    def order_late(message):
        if isinstance(message, Status) and message.phase is Phase.RETURNING and len(ended_s) < 2:
            if not ended_s or message.t > ended_s[0] + 12:  # it would have landed by then
                ended_s.append(message.t)
            return [ENTER_SMOKE] * (len(ended_s) == 2)
        return None

    result = run_mission(tmp_path, CORRIDOR, on_message=order_late, stop_at_count=True, journal=True)
    order_s, alarms = ended_s[1], {alarm["reason"]: alarm for alarm in result.report["alarms"]}
    assert not result.score.failures
    assert alarms[Fault.SMOKE_NOT_ENTERED]["raised_s"] < 1
    assert alarms[Fault.SMOKE_ENTRY_ORDERED]["raised_s"] == pytest.approx(order_s, abs=0.2)
    assert result.get_positions(0, order_s)[:, 0].max() < SMOKE_X_M[0] + 0.6  # the map marks smoke from 1 m inside
    t, positions = result.ground_truth[:, 0], result.ground_truth[:, 1:4]
    speeds = np.linalg.norm(np.diff(positions, axis=0), axis=1) / np.diff(t)
    is_in_smoke = (t[1:] > order_s) & (positions[1:, 0] > SMOKE_X_M[0]) & (positions[1:, 0] < SMOKE_X_M[1])
    assert speeds[is_in_smoke].max() < 1.25 * CREEP_SPEED_MPS < speeds.max() / 2
    assert SMOKE_RISK_TEXT in capsys.readouterr().out
    assert "The operator ordered the drone into smoke" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("planner_without_thermal")
def test_drone_lands_without_entering_smoke_if_no_order_comes(tmp_path, monkeypatch):
    monkeypatch.setattr(smoke_supervisor, "ORDER_TIMEOUT_S", 5.0)
    result = run_mission(tmp_path, CORRIDOR, journal=True)
    assert (result.score.at_home, result.report["search_complete"]) == (True, False)
    assert [alarm["reason"] for alarm in result.report["alarms"]] == [Fault.SMOKE_NOT_ENTERED]
    assert result.get_positions(0)[:, 0].max() < SMOKE_X_M[0] + 0.6
    assert "The drone kept out of dense smoke" in (tmp_path / "report.html").read_text()


def test_order_opens_smoke_at_creeping_cost_until_it_is_revoked():
    brief, grid, cell = make_smoky_map()
    costmap, costs_s_per_m = Costmap(brief, 0.25, has_thermal=False), []
    costmap.apply_update(grid.make_update(0.0))
    for is_ordered in (False, True, False):
        costmap.set_smoke_entry_ordered(is_ordered)
        costmap.refresh_costs(np.zeros(3))
        costs_s_per_m.append(costmap.costs[cell] * COST_UNIT)
    assert costs_s_per_m == pytest.approx([0, 1 / CREEP_SPEED_MPS, 0], abs=0.05)


def test_resumed_flight_inherits_neither_the_order_nor_the_trajectory_through_smoke():
    brief, grid, cell = make_smoky_map()
    grid.flags[cell] |= VISITED
    messages = build_resume_messages([grid.make_update(1.0), ENTER_SMOKE], 60.0)
    costmap = Costmap(brief, 0.25, has_thermal=False)
    costmap.apply_update(next(message for message in messages if isinstance(message, MapUpdate)))
    costmap.refresh_costs(np.zeros(3))
    assert ENTER_SMOKE not in messages
    assert costmap.costs[cell] == 0


@pytest.mark.parametrize(
    ("settings", "order", "expected_faults", "is_awaiting"),
    [
        (Settings(thermal=False, real_time=True), None, [Fault.SMOKE_NOT_ENTERED], True),
        (Settings(thermal=False), None, [Fault.SMOKE_NOT_ENTERED], False),
        (Settings(thermal=False, real_time=True), CommandType.AVOID_SMOKE, [Fault.SMOKE_NOT_ENTERED], False),
        (Settings(real_time=True), CommandType.ENTER_SMOKE, [], False),
    ],
)
def test_alarm_and_wait_depend_on_camera_clock_and_order(settings, order, expected_faults, is_awaiting):
    _, grid, _ = make_smoky_map()
    supervisor = smoke_supervisor.SmokeSupervisor(settings, grid)
    supervisor.apply_map_update(grid.make_update(0.0))
    if order:
        supervisor.apply_order(order)
    assert (supervisor.list_faults(1.0), supervisor.is_awaiting_order(1.0)) == (expected_faults, is_awaiting)
