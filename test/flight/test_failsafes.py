"""Triggers each failsafe in a full mission, and checks the ground-truth trajectory."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from fault_injection import make_faulty_step, make_suspended_step
from lockstep_missions import SMALL_ROOM, add_solids, override_scenario, run_mission
from ros_graph import wait_until

from mint_ros import graph
from mint_ros.bringup.supervisor import MAX_RESTARTS, ExitAction, RestartPolicy
from mint_ros.core.geometry import Box
from mint_ros.flight.controller import FlightController
from mint_ros.flight.local_map_cache import LocalMapCache
from mint_ros.flight.odometry_monitor import OdometryMonitor
from mint_ros.messages import Command, CommandType, Heartbeat, Odometry, Surroundings, Voxel
from mint_ros.mission.executive import MissionExecutive
from mint_ros.mission.perception_component import Perception
from mint_ros.mission.watchdog import Watchdog
from mint_ros.nodes.diagnostics import DiagnosticsPublisher
from mint_ros.nodes.shutdown_signal import FAILED_TO_START
from mint_ros.settings import Settings
from mint_ros.sim.simulator import Simulator


def get_alarm_reasons(result):
    return [alarm["reason"] for alarm in result.report["alarms"]]


def make_heartbeats(source, end_s):
    return [(t, Heartbeat(source, t)) for t in np.arange(0.5, end_s, 0.5)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault, alarm",
    [
        ("depth stops", "stale_depth"),
        ("odometry stops", "stale_odometry"),
        ("odometry freezes", "stale_odometry"),
        ("pose jumps", "pose_jump"),
        ("height jumps", "pose_jump"),
        ("heading jumps", "pose_jump"),
    ],
)
def test_permanent_sensor_fault_causes_safe_landing(tmp_path, monkeypatch, fault, alarm):
    monkeypatch.setattr(Simulator, "step", make_faulty_step(fault, 4.0))
    result = run_mission(tmp_path, SMALL_ROOM)
    assert (result.score.faults, result.report["outcome"], get_alarm_reasons(result)) == ([], "failsafe", [alarm])
    assert result.score.flight_s < 30


@pytest.mark.slow
@pytest.mark.parametrize("fault, duration_s", [("depth stops", 3), ("odometry stops", 2), ("pose jumps", 0.12)])
def test_transient_sensor_fault_clears_and_mission_succeeds(tmp_path, monkeypatch, fault, duration_s):
    monkeypatch.setattr(Simulator, "step", make_faulty_step(fault, 4.01, 4.01 + duration_s))
    result = run_mission(tmp_path, SMALL_ROOM, stop_at_count=True)
    assert not result.score.failures
    assert [alarm["cleared_s"] is not None for alarm in result.report["alarms"]] == [True]


@pytest.mark.slow
def test_landing_without_odometry_avoids_crate(tmp_path, monkeypatch):
    scenario = add_solids(SMALL_ROOM, ([4.2, 4.5, 0], [5.8, 6.5, 0.7]))
    trajectory = run_mission(tmp_path / "nominal", scenario, stop_at_count=True).ground_truth
    monkeypatch.setattr(Simulator, "step", make_faulty_step("odometry stops", trajectory[trajectory[:, 1] > 4.0][0, 0]))
    result = run_mission(tmp_path / "faulty", scenario, stop_at_count=True)
    assert result.ground_truth[:, 1].max() > 4.3
    assert not result.score.faults


@pytest.mark.slow
def test_planner_timeout_returns_home_and_preserves_report(tmp_path, monkeypatch):
    detection_time_s = run_mission(tmp_path / "nominal", SMALL_ROOM).score.found_at_s["worker"]
    monkeypatch.setattr(MissionExecutive, "step", make_suspended_step(MissionExecutive.step, detection_time_s + 0.5))
    result = run_mission(tmp_path / "faulty", SMALL_ROOM)
    assert (result.score.failures, get_alarm_reasons(result)) == ([], ["dead_node: planner"])


@pytest.mark.slow
def test_planner_and_battery_timeouts_land_before_depletion(tmp_path, monkeypatch):
    monkeypatch.setattr(MissionExecutive, "step", make_suspended_step(MissionExecutive.step, 5.0))
    monkeypatch.setattr(Simulator, "step", make_faulty_step("battery stops", 2.0))
    result = run_mission(tmp_path, override_scenario(SMALL_ROOM, battery_s=26))
    assert not result.score.faults
    assert {"stale_battery", "dead_node: planner"} <= set(get_alarm_reasons(result))


@pytest.mark.slow
def test_recovered_planner_completes_search(tmp_path, monkeypatch):
    monkeypatch.setattr(MissionExecutive, "step", make_suspended_step(MissionExecutive.step, 3.0, 9.0))
    result = run_mission(tmp_path, SMALL_ROOM, stop_at_count=True)
    assert (result.score.failures, result.report["outcome"]) == ([], "found_everyone")


@pytest.mark.slow
def test_planner_hovers_during_flight_node_restart(tmp_path, monkeypatch):
    monkeypatch.setattr(FlightController, "step", make_suspended_step(FlightController.step, 3.0, 13.0))
    heartbeats = [(t, heartbeat) for t, heartbeat in make_heartbeats("flight", 60) if not 3 < t < 13]
    result = run_mission(tmp_path, SMALL_ROOM, heartbeats, stop_at_count=True)
    assert (result.score.failures, get_alarm_reasons(result)) == ([], ["dead_node: flight"])
    assert result.get_positions(3, 13)[:, 2].min() > 1.0


@pytest.mark.slow
def test_search_completes_after_perception_restart(tmp_path, monkeypatch):
    step, history = make_suspended_step(Perception.step, 6.0, 9.0), []

    def step_with_restart(self, now):
        if now >= 9.0 and history:
            self.__init__(SMALL_ROOM.brief, Settings(detector="thermal"))
            while history:
                self.recall(history.pop(0))
        messages = list(step(self, now))
        history.extend(messages if now < 6.0 else ())
        return messages

    monkeypatch.setattr(Perception, "step", step_with_restart)
    result = run_mission(tmp_path, SMALL_ROOM, stop_at_count=True)
    assert (result.score.failures, get_alarm_reasons(result)) == ([], ["stale_depth"])
    assert result.score.found_at_s["worker"] > 9


def test_local_map_cache_fills_only_unknown_voxels_after_gap():
    def fill_voxel_row(t, x, *voxels):
        cells = np.uint8(voxels).reshape(-1, 1, 1)
        origin = np.array([x, 0, 0])
        points = np.float32(origin + (np.argwhere(cells == occupied) + 0.5) * 0.1)
        local_map = cache.fill_from_cache(Surroundings(t, origin, 0.1, cells, points, np.empty((0, 7)), False))
        assert len(local_map.points) == np.count_nonzero(local_map.voxels == occupied)
        return local_map.voxels.ravel().tolist()

    cache, (unknown, free, occupied) = LocalMapCache(), Voxel
    fill_voxel_row(0.0, 0.0, free, free, free, free)
    assert fill_voxel_row(0.2, 0.0, unknown, free, free, occupied) == [unknown, free, free, occupied]
    assert fill_voxel_row(5.0, 0.1, occupied, unknown, unknown, unknown) == [occupied, free, occupied, unknown]
    assert fill_voxel_row(5.2, 0.9, unknown, unknown) == [unknown, unknown]


@pytest.mark.slow
def test_operator_link_timeout_ends_hold(tmp_path):
    result = run_mission(tmp_path, SMALL_ROOM, [*make_heartbeats("operator", 3), (3, Command(CommandType.HOLD))])
    assert (result.report["outcome"], get_alarm_reasons(result)) == ("failsafe", ["operator_link_lost"])
    assert (result.score.at_home, result.score.faults) == (True, [])


@pytest.mark.slow
def test_thermal_timeout_returns_home(tmp_path):
    result = run_mission(tmp_path, SMALL_ROOM, make_heartbeats("thermal", 1))
    assert (result.report["outcome"], get_alarm_reasons(result)) == ("failsafe", ["stale_thermal"])
    assert (result.score.at_home, result.score.faults) == (True, [])


def test_colour_timeout_raises_an_alarm_if_colour_is_monitored():
    for monitors_colour in (True, False):
        watchdog = Watchdog(real_time=False, monitors_colour=monitors_colour)
        for now in range(1, 10):
            watchdog.receive(Heartbeat("colour", min(now, 3)))
            watchdog.update_alarms(now, [])
            assert watchdog.alarms == ("stale_colour",) * (monitors_colour and now > 6)


@pytest.mark.slow
def test_colour_timeout_without_thermal_camera_returns_home(tmp_path, monkeypatch):
    initialize, overrides = MissionExecutive.__init__, {"thermal": False, "detector": "fused"}
    monkeypatch.setattr(
        MissionExecutive,
        "__init__",
        lambda self, brief, settings: initialize(self, brief, settings.model_copy(update=overrides)),
    )
    result = run_mission(tmp_path, SMALL_ROOM, make_heartbeats("colour", 1))
    assert (result.report["outcome"], get_alarm_reasons(result)) == ("failsafe", ["stale_colour"])
    assert (result.score.at_home, result.score.faults) == (True, [])


@pytest.mark.slow
def test_unreachable_home_causes_landing_at_nearest_site(tmp_path):
    detection_time_s = run_mission(tmp_path / "nominal", SMALL_ROOM).score.found_at_s["worker"]
    wall = Box((3.5, 0.0, 0.0), (3.7, 8.0, 3.0))
    result = run_mission(tmp_path / "blocked", SMALL_ROOM, [(detection_time_s, Command(CommandType.KEEP_OUT, wall))])
    assert (result.report["outcome"], get_alarm_reasons(result), result.score.failures) == (
        "failsafe",
        ["no_route"],
        ["not at home"],
    )


@pytest.mark.slow
def test_low_battery_raises_alarm(tmp_path):
    result = run_mission(tmp_path, override_scenario(SMALL_ROOM, battery_s=22))
    assert (get_alarm_reasons(result), result.score.at_home, result.score.faults) == (["low_battery"], True, [])


@pytest.mark.parametrize("seed", range(3))
def test_fast_motion_with_dropped_odometry_is_not_detected_as_jump(seed):
    rng, monitor = np.random.default_rng(seed), OdometryMonitor()
    for t in np.arange(0, 60, 0.05)[rng.random(1200) < 0.6]:
        position = np.array([1.3 * np.sin(1.5 * t), 0, 1.4]) + 0.02 * rng.standard_normal(3)
        monitor.add_odometry(Odometry(t, position, np.array([1.95 * np.cos(1.5 * t), 0, 0]), 2 * t % 6.283))
        assert not monitor.has_jump


def test_link_alarm_requires_timeout_of_all_stations():
    watchdog = Watchdog(real_time=True)
    for now in range(1, 20):
        for heartbeat in [Heartbeat("operator", 1.0), Heartbeat("mint", 1.0), *([Heartbeat()] if now < 10 else [])]:
            watchdog.receive(heartbeat)
        watchdog.update_alarms(now, [])
        assert watchdog.alarms == ("operator_link_lost",) * (now > 14) + ("dead_node: mint",) * (now > 4)


def test_restart_policy_limits_restarts_and_aborts_on_first_start_failure():
    restart_policy = RestartPolicy()
    assert restart_policy.select_action(graph.SIMULATOR, -9) is ExitAction.END_MISSION
    assert restart_policy.select_action(graph.MINT, FAILED_TO_START) is ExitAction.END_MISSION
    assert restart_policy.select_action(graph.CONSOLE, 0) is ExitAction.CONTINUE
    actions = [
        restart_policy.select_action(graph.PLANNER, exit_code) for exit_code in [-9] + [FAILED_TO_START] * MAX_RESTARTS
    ]
    assert actions == [ExitAction.RESTART] * MAX_RESTARTS + [ExitAction.CONTINUE]


@pytest.mark.slow
def test_alarms_are_published_on_diagnostics(ros_graph):
    received, diagnostics = (
        ros_graph.collect_topic(DiagnosticArray, "/diagnostics"),
        DiagnosticsPublisher(ros_graph.create_node("flight"), lambda: ("stale_depth", "pose_jump")),
    )
    wait_until(lambda: diagnostics.publish_if_due(1.0, {}) or received)
    (status,) = received[0].status
    assert (status.name, status.level, status.message) == ("/flight", DiagnosticStatus.ERROR, "stale_depth; pose_jump")
