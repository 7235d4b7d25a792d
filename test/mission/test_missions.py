"""Full missions, checked against the ground-truth trajectory and the report."""

import numpy as np
import pytest
from lockstep_missions import SMALL_ROOM, WAREHOUSE, add_solids, override_scenario, run_mission

from mint_ros.core.geometry import Box, compute_polygon_signed_distance, is_inside_boxes
from mint_ros.elicit.messages import Answer, Decision, Proposition, Reply
from mint_ros.messages import Command, CommandType, Floor, FloorMap
from mint_ros.mission.elicitation_component import ElicitationComponent
from mint_ros.settings import Settings

SMOKY_PASSAGE = (Box((11.0, 2.6, 0.0), (13.0, 5.4, 4.0)),)
NORTH_DOOR = (Box((11.5, 16.4, 0.0), (12.5, 18.6, 4.0)),)
EAST_ROOM = Box((5.2, 0.0, 0.0), (10.0, 8.0, 3.0))


@pytest.mark.slow
@pytest.mark.parametrize(
    "answer, expected_passage, avoided_passage", [("yes", NORTH_DOOR, SMOKY_PASSAGE), ("no", SMOKY_PASSAGE, NORTH_DOOR)]
)
def test_answer_about_smoke_selects_route(tmp_path, answer, expected_passage, avoided_passage):
    solids = [solid for solid in WAREHOUSE.model_dump(mode="json")["solids"] if solid["min"] != [12.0, 2.6, 0.0]]
    result = run_mission(
        tmp_path, WAREHOUSE if answer == "yes" else override_scenario(WAREHOUSE, solids=solids), stop_at_count=True
    )
    assert not result.score.failures
    assert [
        question["answer"] for question in result.report["questions"] if "through the smoke" in question["text"]
    ] == [answer]
    outbound_positions = result.get_positions(0, result.score.found_at_s["injured"])
    assert is_inside_boxes(expected_passage, outbound_positions).any()
    assert not is_inside_boxes(avoided_passage, outbound_positions).any()


@pytest.mark.slow
@pytest.mark.parametrize("operator", ["contrary", "silent"])
def test_mission_succeeds_with_wrong_or_missing_answers(tmp_path, operator):
    result = run_mission(tmp_path, WAREHOUSE, operator=operator, stop_at_count=True)
    assert not result.score.failures
    assert result.report["questions"]


@pytest.mark.slow
def test_flight_maintains_speed_and_is_deterministic(tmp_path):
    first, second = (run_mission(tmp_path / name, SMALL_ROOM, seed=3) for name in "ab")
    assert not first.score.failures
    np.testing.assert_array_equal(first.ground_truth, second.ground_truth)
    airborne_samples = first.ground_truth[first.ground_truth[:, 3] > 1.2]
    speeds = np.linalg.norm(np.diff(airborne_samples[:, 1:3], axis=0), axis=1) / 0.05
    assert np.median(speeds) > 1.0


@pytest.mark.slow
def test_briefing_count_ends_search_only_with_stop_at_count(tmp_path):
    people = [
        *SMALL_ROOM.model_dump(mode="json")["people"],
        {"id": "near", "at": [4, 1], "yaw_deg": 0, "pose": "sitting"},
    ]
    scenario = override_scenario(SMALL_ROOM, people=people)
    assert not run_mission(tmp_path / "default", scenario).score.failures
    stop_at_count_result = run_mission(tmp_path / "stop_at_count", scenario, stop_at_count=True)
    assert (stop_at_count_result.report["outcome"], len(stop_at_count_result.report["people"])) == ("found_everyone", 1)


@pytest.mark.slow
def test_empty_building_is_searched_with_at_most_five_questions(tmp_path):
    result = run_mission(
        tmp_path, override_scenario(WAREHOUSE, people=[], battery_s=70, briefing={"text": "Is anyone inside?"})
    )
    assert not result.score.failures
    assert result.report["outcome"] == "low_battery"
    assert result.score.questions <= 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "box, height_range",
    [(([4.9, 4.5, 0], [5.1, 6.5, 1.3]), (1.55, 2.35)), (([4.9, 4.5, 1.4], [5.1, 6.5, 2.6]), (0.25, 1.15))],
    ids=["over", "under"],
)
def test_drone_changes_altitude_to_pass_door(tmp_path, box, height_range):
    result = run_mission(tmp_path, add_solids(SMALL_ROOM, box))
    assert not result.score.failures
    door_heights = result.ground_truth[abs(result.ground_truth[:, 1] - 5) < 0.1, 3]
    assert height_range[0] < door_heights.min() <= door_heights.max() < height_range[1]


@pytest.mark.slow
def test_drone_passes_narrow_door(tmp_path):
    assert not run_mission(tmp_path, add_solids(SMALL_ROOM, ([4.9, 4.5, 0], [5.1, 5.35, 2.6]))).score.failures


@pytest.mark.slow
def test_sealed_room_is_reported_as_not_searched(tmp_path):
    result = run_mission(tmp_path, add_solids(SMALL_ROOM, ([4.9, 4.5, 0], [5.1, 6.5, 2.6])))
    assert result.score.failures == ["missed worker"]
    assert not (result.last_messages[FloorMap].floor[0, 27:] == Floor.SEEN).any()


def test_insufficient_battery_prevents_take_off(tmp_path):
    result = run_mission(tmp_path, override_scenario(SMALL_ROOM, battery_s=8))
    assert result.report["outcome"] == "low_battery"
    assert result.ground_truth[:, 3].max() < 0.3


@pytest.mark.slow
def test_drone_stays_inside_geofence_and_report_uses_area_names(tmp_path):
    outline = [[0, 0], [24, 0], [24, 20], [7, 20], [7, 7], [0, 7]]
    areas = [{"name": "the office", "min": [18.6, 15], "max": [24, 20]}]
    result = run_mission(tmp_path, override_scenario(WAREHOUSE, outline=outline, areas=areas))
    assert not result.score.failures
    assert compute_polygon_signed_distance(outline, result.ground_truth[:, 1:3]).min() > 0
    assert "the office" in [person["place"] for person in result.report["people"]]


@pytest.mark.slow
def test_hold_stops_drone_and_resume_completes_search(tmp_path):
    result = run_mission(tmp_path, SMALL_ROOM, [(3, Command(CommandType.HOLD)), (12, Command(CommandType.RESUME))])
    assert np.ptp(result.get_positions(5, 12), axis=0).max() < 0.15
    assert not result.score.failures


@pytest.mark.slow
def test_low_battery_overrides_hold(tmp_path):
    result = run_mission(tmp_path, override_scenario(SMALL_ROOM, battery_s=35), [(4, Command(CommandType.HOLD))])
    assert result.report["outcome"] == "low_battery"
    assert result.score.at_home
    assert not result.score.faults


@pytest.mark.slow
@pytest.mark.parametrize(
    "order, outcome, at_home", [(CommandType.RETURN, "recalled", True), (CommandType.LAND, "ordered_to_land", False)]
)
def test_return_and_land_end_the_mission_safely(tmp_path, order, outcome, at_home):
    result = run_mission(tmp_path, WAREHOUSE, [(10, Command(order))])
    assert (result.report["outcome"], result.score.at_home, result.score.faults) == (outcome, at_home, [])
    assert result.score.flight_s < 30


@pytest.mark.slow
def test_drone_avoids_keep_out_area(tmp_path):
    result = run_mission(tmp_path, SMALL_ROOM, [(0, Command(CommandType.KEEP_OUT, EAST_ROOM))])
    assert not is_inside_boxes((EAST_ROOM,), result.get_positions(0)).any()
    assert result.score.at_home


@pytest.mark.slow
def test_search_here_area_has_priority(tmp_path):
    store_room = Box((0.0, 15.0, 0.0), (5.4, 20.0, 4.0))
    commands = [(0, Command(CommandType.SEARCH_HERE, store_room)), (20, Command(CommandType.RETURN))]
    floor = run_mission(tmp_path, WAREHOUSE, commands, strategy="never").last_messages[FloorMap].floor
    assert (floor[0, :26, 76:] == Floor.SEEN).mean() > 0.6


@pytest.mark.slow
def test_rejected_person_is_listed_as_unconfirmed(tmp_path):
    result = run_mission(tmp_path, SMALL_ROOM, [(0, Command(CommandType.REJECT, track=1))])
    assert not result.report["people"]
    assert len(result.report["possible_people"]) == 1


def make_smoky_door_scenario(obstacle, density, **overrides):
    """Return two rooms joined by a door in smoke. `obstacle` is the min and max z (m) of a box across the door."""
    boxes = [([4.9, 0, 0], [5.1, 3, 3.5]), ([4.9, 5, 0], [5.1, 8, 3.5])]
    boxes += [([4.7, 3, obstacle[0]], [5.3, 5, obstacle[1]])] if obstacle else []
    smoke = [{"min": [3.2, 2.4, 0], "max": [6, 5.6, 3.5], "density": density}]
    return add_solids(
        override_scenario(SMALL_ROOM, size=[10, 8, 3.5], solids=[], smoke=smoke, battery_s=200, **overrides), *boxes
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "obstacle, density, max_detection_time_s",
    [((0, 1.5), 1.8, 40), ((0, 1.9), 1.0, 30), ((1.4, 3.5), 1.8, 30), (None, 2.6, 30), ((0, 1.8), 1.8, 150)],
    ids=["hurdle", "high hurdle", "overhang", "thick smoke", "hurdle whose top is hidden"],
)
def test_drone_passes_door_in_smoke(tmp_path, obstacle, density, max_detection_time_s):
    result = run_mission(tmp_path, make_smoky_door_scenario(obstacle, density), stop_at_count=True)
    assert not result.score.failures
    assert result.score.found_at_s["worker"] < max_detection_time_s


@pytest.mark.slow
def test_impassable_smoke_ends_search_without_low_battery_outcome(tmp_path):
    result = run_mission(tmp_path, make_smoky_door_scenario(None, 5, people=[]))
    assert not result.score.failures
    assert result.report["outcome"] == "searched_all_it_could"
    assert result.score.flight_s < 140  # one attempt and one retry at creeping speed, on a battery of 200 s


@pytest.mark.slow
def test_drone_passes_narrow_gap_beside_fire(tmp_path):
    fires = [{"at": [5, 2.4, 0.7], "radius": 1.4}]
    people = [{"id": "worker", "at": [12, 2], "yaw_deg": 0, "pose": "lying"}]
    hall = override_scenario(
        SMALL_ROOM, size=[14, 4.5, 3], solids=[], decoys=[], smoke=[], work_areas=[], fires=fires, people=people
    )
    assert not run_mission(tmp_path, hall).score.failures


@pytest.mark.parametrize("reply, expects_query", [(Reply.UNSURE, True), (Reply.NO, False)])
def test_unsure_location_answer_lowers_question_cost(reply, expects_query):
    def make_decision(kind, cost_s, revision):
        values, weights = np.float32([[0, -cost_s], [-cost_s, 0]]), np.float32([0.5, 0.5])
        propositions = (Proposition(kind, kind, "?"),)
        return Decision(values, weights, np.array([[False, True]]), propositions, ("a", "b"), replies_heard=revision)

    component = ElicitationComponent(WAREHOUSE.brief, Settings())
    component.receive(make_decision("person_in", 100, 0))
    (first,) = component.step(0.0)
    component.receive(Answer(first.id, reply))
    (answered,) = component.step(3.0)
    component.receive(make_decision("in_use", 12, answered.revision))
    assert bool(component.step(3.1)) == expects_query
