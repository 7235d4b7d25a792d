"""Restoring state from the mission log: after a node's restart, and after a battery change."""

import contextlib
import math
import resource
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from map_builders import RADIUS_M, build_true_grid, flush_mapper, make_scenario, measure_door_width, scan_scenario
from message_builders import BRIEF, make_finding, make_floor_map, make_query, make_status
from mission_process import MINT_ROS, SMALL_ROOM, WAREHOUSE, MissionProcess, filter_running_processes, read_report

from mint_ros import graph
from mint_ros.bringup import preflight
from mint_ros.campaign import lockstep
from mint_ros.campaign.score import score_run
from mint_ros.core.geometry import REST_PITCH_RAD, Box
from mint_ros.elicit.messages import Answer, Query, QueryState, Reply
from mint_ros.errors import InputError
from mint_ros.mapping.grid import MAX_CLEARANCE_UNITS, OCCUPIED, UNITS_PER_CELL, CellGrid
from mint_ros.mapping.mapper import Mapper
from mint_ros.messages import (
    Battery,
    Command,
    CommandType,
    FloorMap,
    GimbalState,
    MapUpdate,
    Odometry,
    Phase,
    Surroundings,
    Track,
    Tracks,
    Voxel,
)
from mint_ros.mission.perception_component import Perception
from mint_ros.mission.resume_state import build_resume_messages
from mint_ros.nodes.mission_log.log_recorder import MissionLogRecorder
from mint_ros.nodes.mission_log.reader import read_messages
from mint_ros.nodes.mission_log.replay import restore_component
from mint_ros.perception.track_merging import merge_tracks
from mint_ros.settings import Settings
from mint_ros.sim.scenario import load_scenario
from mint_ros.sim.sensors import frame_at


def make_track(track_id, x, confidence=0.9, inspected=True):
    return Track(track_id, (x, 1.6, 0.15), (1.7, 0.5, 0.3), confidence, inspected, b"")


def restart_component(spec, output_directory, *messages):
    recorder = MissionLogRecorder(BRIEF, Settings(out=output_directory))
    for message in messages:
        recorder.receive(message)
    recorder.step(9.0)
    component = spec.build_component(BRIEF, Settings(out=output_directory))
    restore_component(component, output_directory)
    return component


def step_planner(planner, now):
    """Return the planner's Status for a drone that hovers in an empty, mapped room."""
    odometry = Odometry(now, np.array([2.0, 2.0, 1.4]), np.zeros(3), 0.0)
    update = build_true_grid(make_scenario(BRIEF.size)).make_update(now)
    for message in (odometry, Battery(now, 0.9), make_floor_map(), update):
        planner.receive(message)
    return [*planner.step(now)][-1]


def assemble_grid(size, updates):
    grid = CellGrid(size)
    for update in updates:
        grid.apply_update(update)
    return grid


def restore_grid(scenario, previous_grid):
    """Return the grid that a new Mapper restores from `previous_grid`."""
    mapper = Mapper(scenario.brief, RADIUS_M)
    mapper.restore(previous_grid)
    flush_mapper(mapper)
    return mapper.grid


def get_clearances_m(grid):
    return (MAX_CLEARANCE_UNITS - grid.proximity.astype(int)) * grid.resolution / UNITS_PER_CELL


def test_restarted_mint_restores_queries_and_missed_answer(tmp_path):
    logged_queries = make_query(), make_query(revision=2, reply=Reply.NO), make_query(2, 3, text="Is the way blocked?")
    published = restart_component(graph.MINT, tmp_path, *logged_queries, Answer(2, Reply.YES)).step(10.0)
    assert [(published_query.id, published_query.revision, published_query.reply) for published_query in published] == [
        (1, 2, "no"),
        (2, 3, None),
        (2, 4, "yes"),
    ]


def test_restarted_planner_restores_findings_and_commands(tmp_path):
    area = Box((3.0, 5.0, 0.0), (4.0, 6.0, 0.0))
    planner = restart_component(
        graph.PLANNER,
        tmp_path,
        Tracks(5.0, (make_track(1, 10.0, 0.6), make_track(2, 3.0))),  # 0.6 is enough only for someone already reported
        make_status(5.0, make_finding(), keep_out=(area,)),
        Command(CommandType.REJECT, track=2),
        Command(CommandType.HOLD),
    )
    planner_status = step_planner(planner, 10.0)
    assert [(finding.id, finding.time_s) for finding in planner_status.people] == [(1, 2.0)]
    assert (planner_status.phase, planner_status.keep_out) == (Phase.HOLDING, (area,))


def test_abandoned_patches_persist_until_search_here_command(tmp_path):
    patches = (3.5, 5.5, 0.0), (9.0, 2.0, 0.0)
    planner = restart_component(
        graph.PLANNER, tmp_path, *build_resume_messages([make_status(5.0, given_up=patches)], 100.0)
    )
    assert step_planner(planner, 10.0).given_up == patches
    planner.receive(Command(CommandType.SEARCH_HERE, region=Box((3.0, 5.0, 0.0), (4.0, 6.0, 0.0))))
    assert step_planner(planner, 12.0).given_up == patches[1:]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_thin_walls_stay_within_one_cell_over_repeated_restores(seed):
    x, y = np.random.default_rng(seed).uniform(5, 6, 2)
    scenario = make_scenario(BRIEF.size, ((x, 2, 0), (x + 0.04, y, 3)), ((2, y, 0), (x - 1, y + 0.04, 3)))

    original_grid = restored_grid = scan_scenario(scenario, [(4, 4, 1.4), (x - 0.5, y, 1.4)]).grid
    for _ in range(8):
        restored_grid = restore_grid(scenario, restored_grid)
    np.testing.assert_array_equal(restored_grid.flags & OCCUPIED, original_grid.flags & OCCUPIED)
    assert abs(get_clearances_m(restored_grid) - get_clearances_m(original_grid)).max() < original_grid.resolution
    np.testing.assert_array_equal(restore_grid(scenario, restored_grid).channels, restored_grid.channels)


@pytest.mark.parametrize("offset_m", [0.0, 0.07, 0.14])
def test_resume_preserves_narrow_gap_width(offset_m):
    assert measure_door_width(0.5, offset_m, restore_grid) == (pytest.approx(0.5, abs=0.05), False)


def test_resume_expires_queries_drops_flight_commands_and_shifts_times():
    commands = Command(CommandType.LAND), Command(CommandType.CONFIRM, track=1)
    expired_query, confirm_command, last_status = build_resume_messages(
        [make_query(), *commands, make_status(30.0, make_finding(), phase=Phase.LANDED)], 100.0
    )
    assert (expired_query.state, expired_query.asked_s, expired_query.closed_s) == (QueryState.EXPIRED, -99.0, -70.0)
    assert confirm_command == commands[1]
    assert (last_status.phase, last_status.people) == (Phase.WAITING, (replace(make_finding(), time_s=-98.0),))


def test_merge_tracks_merges_redetection_and_separates_neighbour():
    previous_tracks = [make_track(1, 5.0), make_track(2, 9.0, 0.05)]
    assert merge_tracks(previous_tracks, [make_track(1, 5.4, 0.3, inspected=False)]) == tuple(previous_tracks)
    merged = merge_tracks(
        previous_tracks, [make_track(1, 6.0), make_track(2, 5.3, 0.95), make_track(3, 9.5, 0.4, inspected=False)]
    )
    assert {merged_track.id: merged_track.position[0] for merged_track in merged} == {1: 5.3, 2: 9.0, 3: 6.0, 5: 9.5}


@pytest.mark.slow
def test_resumed_flight_completes_search(tmp_path):
    scenario = load_scenario(WAREHOUSE)

    def run_flight(name, battery_s, resume=None):
        first_messages = {}

        def record_first_message(message):
            first_messages.setdefault(type(message), message)

        settings = Settings(out=tmp_path / name, detector="thermal", journal=True, resume=resume)
        limited_scenario = scenario.model_copy(update={"battery_s": battery_s})
        lockstep.run_mission(limited_scenario, settings, record_first_message)
        assert not score_run(limited_scenario, settings.out).faults
        return read_report(settings.out), first_messages

    first_report, initial_messages = run_flight("first", 75.0)
    assert (first_report["outcome"], bool(first_report["people"]), bool(first_report["questions"])) == (
        "low_battery",
        True,
        True,
    )
    original_files = {path: path.read_bytes() for path in (tmp_path / "first").iterdir()}
    second_report, resumed_messages = run_flight("second", 240.0, tmp_path / "first")

    assert (second_report["outcome"], second_report["flight"], len(second_report["people"])) == (
        "searched_all_it_could",
        2,
        2,
    )
    for entry in scenario.people:
        assert min(math.dist(entry.centre, finding["position"]) for finding in second_report["people"]) < 1.5
    dialogue = [
        [(entry["text"], entry["answer"]) for entry in flight["questions"]] for flight in (first_report, second_report)
    ]
    assert dialogue[1][: len(dialogue[0])] == dialogue[0]
    assert len(dict(dialogue[1])) == len(dialogue[1])
    assert {path: path.read_bytes() for path in original_files} == original_files

    # The planner starts with the old map. The collision monitor gets its keep-out zones but none of its free space.
    *_, (_, old_floor_map) = read_messages(tmp_path / "first" / "mission.mcap", [FloorMap])
    assert (resumed_messages[FloorMap].floor == old_floor_map.floor).mean() > 0.98
    old_updates = [update for _, update in read_messages(tmp_path / "first" / "mission.mcap", [MapUpdate])]
    old_m, resumed_m = (
        get_clearances_m(assemble_grid(scenario.size, entry)) for entry in (old_updates, [resumed_messages[MapUpdate]])
    )
    assert (resumed_m[old_m < 0.1] < 0.25).mean() > 0.99
    # The collision monitor gets no old free space: only old surface points that the first frame saw through are added.
    local_map, old_grid = resumed_messages[Surroundings], assemble_grid(scenario.size, old_updates)
    added = np.argwhere((local_map.voxels == Voxel.FREE) & (initial_messages[Surroundings].voxels != Voxel.FREE))
    assert (
        old_grid.flags[tuple(old_grid.get_indices(local_map.origin + (added + 0.5) * local_map.resolution).T)]
        & OCCUPIED
    ).all()
    assert len(resumed_messages[Surroundings].keep_out) >= len(old_updates[-1].keep_out) > 0


def test_resume_from_different_building_is_rejected_without_output(tmp_path):
    MissionLogRecorder(BRIEF, Settings(out=tmp_path / "hall")).close()
    with pytest.raises(InputError, match="has the name 'hall'"):
        preflight.prepare_launch(SMALL_ROOM, Settings(out=tmp_path / "next", resume=tmp_path / "hall"))
    assert not (tmp_path / "next").exists()


@pytest.mark.slow
def test_full_disk_restart_and_kill_lose_no_data_over_dds(tmp_path, ros_graph):
    diagnostics, queries = ros_graph.collect_topic(DiagnosticArray, "/diagnostics"), ros_graph.collect_messages(Query)
    with contextlib.ExitStack() as stack:
        flight = stack.enter_context(
            contextlib.closing(MissionProcess(tmp_path, "--strategy", "ask-all", scenario=WAREHOUSE))
        )
        flight.wait_for_take_off()

        def get_recorder_levels():
            return [entry.level for message in diagnostics for entry in message.status if entry.name == "/recorder"]

        flight.find_node("recorder").rlimit(resource.RLIMIT_FSIZE, (4000, resource.RLIM_INFINITY))
        flight.wait_for_condition(lambda: DiagnosticStatus.ERROR in get_recorder_levels())
        flight.find_node("recorder").rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        flight.wait_for_condition(
            lambda: read_report(flight.run_directory)["people"] and get_recorder_levels()[-1] != DiagnosticStatus.ERROR
        )

        flight.find_node("mint").kill()
        flight.wait_for_condition(lambda: "Starting it again" in flight.output)
        query_count = len(queries)
        flight.wait_for_condition(
            lambda: len(queries) >= query_count + max(entry.id for entry in queries[:query_count])
        )
        assert len({(entry.id, entry.text) for entry in queries}) == len({entry.id for entry in queries})

        written = read_report(flight.run_directory)
        flight.send_signal(signal.SIGSTOP)  # or it would start the nodes again
        for process in (*filter_running_processes(flight.nodes), flight.process):
            process.kill()
    (flight.run_directory / "report.json").unlink()
    subprocess.run([*MINT_ROS, "report", flight.run_directory], check=True)
    rebuilt = read_report(flight.run_directory)
    assert len(rebuilt["people"]) >= len(written["people"]) > 0
    for written_question, rebuilt_question in zip(
        written["questions"], rebuilt["questions"][: len(written["questions"])], strict=True
    ):
        assert written_question["text"] == rebuilt_question["text"]
        assert written_question["answer"] in (rebuilt_question["answer"], "timeout")


def test_restore_does_not_turn_large_drone_margins_into_obstacles():
    scenario, settings = load_scenario(SMALL_ROOM), Settings(detector="thermal", radius_m=0.4)
    position = np.array([2.0, 4.0, 1.4])

    def map_frame(yaw, previous_update=None):
        perception = Perception(scenario.brief, settings)
        perception.recall(previous_update)
        perception.receive(Odometry(0.0, position, np.zeros(3), yaw))
        perception.receive(GimbalState(0.0, REST_PITCH_RAD))
        perception.receive(frame_at(scenario, position, yaw))
        return next(message for message in perception.step(0.0) if isinstance(message, MapUpdate))

    second_update = map_frame(math.pi, map_frame(0.0))
    third_update = map_frame(math.pi, second_update)
    second_m, third_m = (
        get_clearances_m(assemble_grid(scenario.size, [update])) for update in (second_update, third_update)
    )
    x, y, z = CellGrid(scenario.size).get_indices((3.0, 3.0, 1.4))
    assert 0.5 < second_m[x + 6, y, z] < second_m.max()  # 0.6 m from the wall
    np.testing.assert_allclose(third_m[x:], second_m[x:], atol=0.05)  # half a voxel
