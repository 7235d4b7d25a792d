"""Full missions through standard doors and up stairs, checked against the ground-truth trajectory and the report."""

import numpy as np
import pytest
from llm_servers import ScriptedServer, make_reply_handler
from lockstep_missions import run_mission

from mint_ros.core.geometry import Box, is_inside_boxes
from mint_ros.messages import Command, CommandType, Floor, FloorMap
from mint_ros.planning.planner_client import read_proposal_counts
from mint_ros.sim.scenario import Scenario

UPPER_Z = 2.8


def make_scenario(size, boxes, people, **overrides):
    solids = [{"kind": kind, "min": low, "max": high} for kind, low, high in boxes]
    defaults = {"home": {"at": [1.5, 1.5]}, "battery_s": 200, "briefing": {"missing": len(people)}}
    return Scenario(format=2, name="house", size=size, solids=solids, people=people, **(defaults | overrides))


def make_two_rooms(door_width_m, door_y=2.0, **overrides):
    """Return two rooms with a door in the wall at x = 4 m. The person is not visible from the door."""
    boxes = [
        ("wall", [4, 0, 0], [4.12, door_y, 2.4]),
        ("wall", [4, door_y + door_width_m, 0], [4.12, 6, 2.4]),
        ("wall", [4, door_y, 2.03], [4.12, door_y + door_width_m, 2.4]),
    ]
    return make_scenario([7.5, 6, 2.4], boxes, [{"id": "resident", "at": [5.2, 5.4]}], **overrides)


def make_house(stair_width_m=1.1, **overrides):
    """Return a house with an enclosed stair rising east along the north wall, and a person on a bed upstairs."""
    south = 5 - stair_width_m
    boxes = [("stair", [3 + 0.28 * i, south, 0], [3.28 + 0.28 * i, 5, 0.175 * (i + 1)]) for i in range(16)]
    boxes += [
        ("wall", [3, south - 0.1, 0], [7.48, south, 5.4]),
        ("slab", [0, 0, 2.6], [9, south - 0.1, UPPER_Z]),
        ("slab", [0, south - 0.1, 2.6], [3, 5, UPPER_Z]),
        ("slab", [7.48, south - 0.1, 2.6], [9, 5, UPPER_Z]),
        ("furniture", [0, 0, UPPER_Z], [2.1, 1.2, UPPER_Z + 0.5]),
    ]
    return make_scenario(
        [9, 5, 5.4], boxes, [{"id": "asleep", "at": [1.05, 0.6], "base_z": UPPER_Z + 0.5}], **overrides
    )


def run_with_command_upstairs(output_directory, command, **options):
    """Run a mission in the house, and send `command` once the upper storey is mapped."""
    pending = [command]

    def send_command(message):
        is_upstairs = isinstance(message, FloorMap) and len(message.storey_heights) > 1
        return [pending.pop()] if pending and is_upstairs else None

    return run_mission(output_directory, make_house(), on_message=send_command, **options)


@pytest.mark.slow
@pytest.mark.parametrize("radius_m, door_y", [(0.25, 2.0), (0.25, 2.07), (0.1, 2.0), (0.4, 2.13)])
def test_drone_passes_door_with_10_cm_clearance_per_side(tmp_path, radius_m, door_y):
    scenario = make_two_rooms(2 * radius_m + 0.2, door_y)
    result = run_mission(tmp_path, scenario, radius_m=radius_m)
    assert not result.score.failures
    assert result.report["openings"] == []
    assert result.report["search_complete"]


@pytest.mark.slow
def test_too_narrow_door_is_reported_with_width(tmp_path):
    result = run_mission(tmp_path, make_two_rooms(0.5))
    assert result.score.failures == ["missed resident"]
    assert (result.report["outcome"], result.report["search_complete"]) == ("searched_all_it_could", False)
    (opening,) = result.report["openings"]
    assert (opening["reason"], opening["is_stair"]) == ("width", False)
    assert opening["width_m"] == pytest.approx(0.5, abs=0.07)
    assert opening["position"][:2] == pytest.approx([4.06, 2.25], abs=0.3)
    assert result.report["unsearched_m2"]["skipped_on_an_answer"] == 0


@pytest.mark.slow
def test_door_blocked_by_fire_is_reported(tmp_path):
    result = run_mission(tmp_path, make_two_rooms(0.9, fires=[{"at": [4.3, 2.45, 0.5], "radius": 1.0}]))
    assert result.score.failures == ["missed resident"]
    assert [opening["reason"] for opening in result.report["openings"]] == ["fire"]


@pytest.mark.slow
def test_lying_person_does_not_block_corridor(tmp_path):
    boxes = [("wall", [3, 0, 0], [8, 0.9, 2.4]), ("wall", [3, 2.1, 0], [8, 5, 2.4])]
    people = [{"id": "near", "at": [5.5, 1.5]}, {"id": "beyond", "at": [9.2, 4.4]}]
    assert not run_mission(tmp_path, make_scenario([11, 5, 2.4], boxes, people)).score.failures


@pytest.mark.slow
def test_drone_finds_person_on_upper_storey_and_returns_home(tmp_path):
    result = run_mission(tmp_path, make_house())
    assert not result.score.failures
    floor_map = result.last_messages[FloorMap]
    assert floor_map.storey_heights == pytest.approx([0, UPPER_Z], abs=0.05)
    assert (floor_map.floor[1, 14:42, 2:17] == Floor.SEEN).mean() > 0.9


@pytest.mark.slow
def test_too_narrow_stair_is_reported(tmp_path):
    result = run_mission(tmp_path, make_house(0.75), radius_m=0.4)
    assert result.score.failures == ["missed asleep"]
    assert not result.report["search_complete"]
    assert [(opening["reason"], opening["is_stair"]) for opening in result.report["openings"]] == [("width", True)]


@pytest.mark.slow
def test_land_command_lands_on_upper_storey(tmp_path):
    result = run_with_command_upstairs(tmp_path, Command(CommandType.LAND))
    assert (result.report["outcome"], result.score.faults) == ("ordered_to_land", [])
    assert result.ground_truth[-1, 3] == pytest.approx(UPPER_Z + 0.1, abs=0.05)


@pytest.mark.slow
def test_keep_out_area_applies_only_to_its_storey(tmp_path):
    area = Box((0.0, 0.0, UPPER_Z), (5.0, 3.5, UPPER_Z + 2))
    result = run_with_command_upstairs(tmp_path, Command(CommandType.KEEP_OUT, area))
    assert not is_inside_boxes((area,), result.get_positions(0)).any()
    assert result.score.at_home  # the pad is under the area
    assert not result.score.faults


@pytest.mark.slow
def test_resumed_flight_restores_upper_storey(tmp_path):
    first = run_with_command_upstairs(tmp_path / "first", Command(CommandType.RETURN), journal=True)
    assert first.report["outcome"] == "recalled"
    storey_counts = []

    def count_storeys(message):
        storey_counts.extend([len(message.storey_heights)] if isinstance(message, FloorMap) else [])

    second = run_mission(tmp_path / "second", make_house(), on_message=count_storeys, resume=tmp_path / "first")
    assert storey_counts[0] == 2
    assert not second.score.faults
    assert second.score.at_home
    assert len(second.report["people"]) == 1


@pytest.mark.slow
def test_language_model_plans_on_the_upper_storey(tmp_path):
    reply = {"reason": "Along the south wall.", "visit": None, "path": [{"x": 8.2, "y": 1.0}, {"x": 4.0, "y": 1.0}]}
    with ScriptedServer(make_reply_handler(reply)) as server:
        options = server.make_settings().model_dump() | {"planner": "llm", "strategy": "never", "stop_at_count": True}
        result = run_mission(tmp_path, make_house(), **options)
    assert not result.score.failures
    assert sum(read_proposal_counts(tmp_path).values()) > 0
    assert {request.data["floor_height_m"] for request in server.requests} == {0.0, UPPER_Z}
    assert np.max(result.ground_truth[:, 3]) > UPPER_Z + 1
