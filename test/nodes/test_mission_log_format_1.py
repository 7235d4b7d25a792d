"""Run directories written by commit 5f4867d open and resume with their contents."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from mission_process import read_report
from plyfile import PlyData

from mint_ros.campaign import lockstep
from mint_ros.campaign.score import score_run
from mint_ros.cli import main
from mint_ros.core.geometry import Box, is_inside_boxes
from mint_ros.mapping import grid
from mint_ros.messages import Floor, FloorMap, MapUpdate, Tracks
from mint_ros.nodes.mission_log.reader import read_messages, read_metadata
from mint_ros.nodes.mission_log.replay import ResumedLog, rebuild_record
from mint_ros.settings import Settings
from mint_ros.sim.scenario import load_scenario

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format_1"
SCENARIO = load_scenario(FIXTURES / "scenario.yaml")
KEEP_OUT_AREA = Box((12.0, 0.0, 0.0), (14.0, 2.0, 0.0))
WALLS = [(5.0, 2.0), (5.0, 8.0), (10.0, 1.5), (10.0, 7.0)]
OPEN_POSITIONS = [(2.0, 2.0), (5.0, 5.5), (7.5, 6.0), (10.0, 4.5)]  # two are in the doors
SMOKE_XY, FIRE_XY, PERSON_XY = (1.5, 7.9), (12.5, 8.5), (8.0, 2.0)
RUN_NAMES = ("finished", "killed")


def assert_contents(directory, run_name):
    """Assert that the mission log in `directory` holds all results of the fixture `run_name`."""
    expected, record = read_report(FIXTURES / run_name), rebuild_record(directory)
    actual = record.build_report()
    assert [entry["position"] for entry in actual["people"]] == [entry["position"] for entry in expected["people"]]
    assert [(entry.id, entry.picture[:2]) for entry in record.status.people] == [(1, b"\xff\xd8")]
    assert list_questions(actual) == list_questions(expected)
    assert {"yes", "no"} <= {entry["answer"] for entry in actual["questions"]}
    assert record.status.keep_out == (KEEP_OUT_AREA,)
    assert actual["searched_m2"] == pytest.approx(expected["searched_m2"], abs=0.1) and actual["searched_m2"] > 118
    *_, (_, tracks) = read_messages(directory / "mission.mcap", [Tracks])
    assert any(math.dist(track.position[:2], PERSON_XY) < 0.2 and track.inspected for track in tracks.tracks)
    assert_floor_map(record.map)

    ((_, update),) = read_messages(directory / "mission.mcap", [MapUpdate])
    assert_cell_grid(record.grid)
    np.testing.assert_array_equal(update.fires, record.map.fires)
    fire, *people = update.keep_out
    assert fire[[0, 1, 6]] == pytest.approx(update.fires[0, [0, 1, 3]])
    assert len(people) == 5
    for x0, y0, z0, x1, y1, z1, radius in people:
        assert (x0, y0, z0, radius) == pytest.approx((x1, y1, 0, 1.1)) and z1 >= 2
        assert math.dist((x0, y0), PERSON_XY) < 1


def list_questions(report_contents):
    return [
        {key: value for key, value in question.items() if key != "asked_s"} for question in report_contents["questions"]
    ]


def assert_floor_map(floor_map):
    def get_cell(position):
        return 0, *(int(coordinate / floor_map.resolution) for coordinate in position)

    assert floor_map.storey_heights.tolist() == [0]
    assert all(floor_map.floor[get_cell(position)] == Floor.SOLID for position in WALLS)
    assert all(floor_map.floor[get_cell(position)] == Floor.SEEN for position in OPEN_POSITIONS)
    assert floor_map.smoke[get_cell(SMOKE_XY)] and not floor_map.smoke[get_cell(PERSON_XY)]
    ((x, y, _, radius),) = floor_map.fires
    assert math.dist((x, y), FIRE_XY) < 0.2 and radius == pytest.approx(1.42, abs=0.01)


def assert_cell_grid(cell_grid):
    def get_flags(position, heights):
        return cell_grid.flags[tuple(cell_grid.get_indices([(*position, z) for z in heights]).T)]

    heights = np.arange(0.15, 2.2, 0.2)
    for x, y in WALLS:  # a wall is 0.2 m thick, so its surfaces are in two cells
        assert ((get_flags((x - 0.1, y), heights) | get_flags((x + 0.1, y), heights)) & grid.OCCUPIED).all()
    for position in OPEN_POSITIONS:
        assert (get_flags(position, heights) & grid.KNOWN == grid.FREE).all()
    assert get_flags(SMOKE_XY, [1.4]) & grid.SMOKE
    points = cell_grid.get_searched_points()
    assert 100 < len(points) * cell_grid.resolution**2 <= 120
    assert np.abs(points[:, 2]).max() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("run_name", RUN_NAMES)
def test_report_is_rebuilt_from_format_1_log(tmp_path, run_name):
    shutil.copy(FIXTURES / run_name / "mission.mcap", tmp_path)
    assert read_metadata(tmp_path / "mission.mcap").format == 1
    assert main(["report", str(tmp_path)]) == 0
    assert_contents(tmp_path, run_name)

    expected, actual = read_report(FIXTURES / run_name), read_report(tmp_path)
    for key in ("format", "name", "flight", "outcome", "duration_s", "questions", "alarms", "proposals"):
        assert actual[key] == expected[key]
    assert actual["people"] == [finding | {"id": 1, "storey": 0} for finding in expected["people"]]
    assert sum(actual["unsearched_m2"].values()) == pytest.approx(sum(expected["unsearched_m2"].values()), abs=0.15)
    assert actual["search_complete"] is False
    page = (tmp_path / "report.html").read_text()
    assert all(fragment in page for fragment in ("1 person found", "Walking route", "<b>Fire</b>", "<b>Smoke</b>"))
    assert PlyData.read(tmp_path / "searched.ply")["vertex"].count > 2500


@pytest.mark.parametrize("run_name", RUN_NAMES)
def test_resumed_log_migrates_all_contents_to_current_format(tmp_path, run_name):
    ResumedLog(FIXTURES / run_name, SCENARIO.brief, 0.25).write_log(tmp_path)
    metadata = read_metadata(tmp_path / "mission.mcap")
    assert (metadata.format, metadata.flight) == (2, 2)
    assert_contents(tmp_path, run_name)
    assert {message.shift for _, message in read_messages(tmp_path / "mission.mcap", [FloorMap, MapUpdate])} == {
        (0, 0, 0)
    }


@pytest.mark.slow
@pytest.mark.parametrize("run_name", RUN_NAMES)
def test_resumed_flight_restores_map_and_findings(tmp_path, run_name):
    first_messages = {}

    def record_first_message(message):
        first_messages.setdefault(type(message), message)

    settings = Settings(out=tmp_path / "run", detector="thermal", resume=FIXTURES / run_name)
    scenario = SCENARIO.model_copy(update={"battery_s": 45.0})
    lockstep.run_mission(scenario, settings, record_first_message)

    assert_floor_map(first_messages[FloorMap])
    assert len(first_messages[MapUpdate].keep_out) >= 2
    assert not score_run(scenario, settings.out).faults
    expected, actual, record = read_report(FIXTURES / run_name), read_report(settings.out), rebuild_record(settings.out)
    assert [(finding["id"], finding["time_s"] < 0) for finding in actual["people"]] == [(1, True)]
    assert list_questions(actual)[: len(expected["questions"])] == list_questions(expected)
    assert actual["searched_m2"] > 0.95 * expected["searched_m2"]
    assert [box.min[:2] + box.max[:2] for box in record.status.keep_out] == [(12, 0, 14, 2)]
    assert not is_inside_boxes((KEEP_OUT_AREA,), record.get_trajectory()[:, :2]).any()
