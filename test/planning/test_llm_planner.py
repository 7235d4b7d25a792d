"""The LLM planner: valid paths are flown, and invalid paths are repaired or rejected."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from llm_servers import ScriptedServer, make_reply_handler, send_invalid_json, stall_response
from lockstep_missions import SMALL_ROOM, override_scenario, run_mission
from map_builders import build_true_grid, make_navigator, make_planner_state, make_scenario
from message_builders import make_query

from mint_ros.campaign import lockstep
from mint_ros.cli import main
from mint_ros.core.share import get_share_directory
from mint_ros.elicit.messages import Answer, Reply
from mint_ros.errors import InputError
from mint_ros.messages import Floor, FloorMap, Instruction, Status
from mint_ros.mission.elicitation_component import ElicitationComponent
from mint_ros.planning.path_validation import ValidationStatus, validate_path
from mint_ros.planning.planner_client import read_proposal_counts
from mint_ros.settings import Settings, parse_settings

ROOM_WITH_FIRE = override_scenario(SMALL_ROOM, fires=[{"at": [1.5, 5.6, 1.0], "radius": 0.9}])


def make_path_reply(*points, reason="Because.", visit=None):
    return {"reason": reason, "visit": visit, "path": [{"x": x, "y": y} for x, y in points]}


def fly_with_llm(output_directory, server, scenario=SMALL_ROOM, commands=(), timeout_s=30.0, **options):
    options = {"planner": "llm", "strategy": "never"} | options
    return run_mission(output_directory, scenario, commands, **server.make_settings(timeout_s).model_dump(), **options)


@cache
def make_hall_planner_state():
    """Return the state in a 20 by 10 m hall with a pillar at (5, 5), a long wall at x = 10 and a fire at (5, 8)."""
    scenario = make_scenario((20, 10, 3), ((4.8, 4.8, 0), (5.2, 5.2, 3)), ((9.95, 0, 0), (10.05, 8.5, 3)))
    navigator = make_navigator(scenario, build_true_grid(scenario), (2, 5, 1.4), fires=[(5, 8, 1.4, 1.3)])
    return make_planner_state(navigator, (2, 5, 1.4))


def validate_hall_path(*points, deadline_s=100.0, floor_state=Floor.UNSEEN, **options):
    planner_state, floor = make_hall_planner_state(), np.full((1, 100, 50), floor_state, np.uint8)
    planner_state = replace(planner_state, deadlines=np.full_like(planner_state.deadlines, deadline_s))
    floor_map = FloorMap(0, 0.2, np.float32([0]), floor, 0 * floor, np.zeros(floor.shape, bool), planner_state.fires)
    return validate_path(planner_state, floor_map, planner_state.position, np.array(points, float), **options)


@pytest.mark.parametrize(
    "points, expected_status, expected_explanation",
    [
        ([(2, 2), (8, 2)], ValidationStatus.ACCEPTED, ""),
        ([(8, 5)], ValidationStatus.REPAIRED, "meets a wall"),
        ([(2, 2), (9.9, 2)], ValidationStatus.REPAIRED, "too near a wall"),
        ([(2, 2), (9, 2), (11, 2)], ValidationStatus.REJECTED, "no short way round"),
        ([(5, 8)], ValidationStatus.REJECTED, "a fire"),
        ([(2, -1e300)], ValidationStatus.REJECTED, "outside"),
    ],
)
def test_validate_path_returns_status_and_explanation(points, expected_status, expected_explanation):
    result = validate_hall_path(*points)
    assert result.status is expected_status
    assert expected_explanation in result.explanation


def test_validate_path_requires_battery_budget_and_unsearched_floor_or_target():
    assert "battery" in validate_hall_path((2, 2), (8, 2), deadline_s=3.0).explanation
    assert "no unsearched floor" in validate_hall_path((2, 2), floor_state=Floor.SEEN).explanation
    assert (
        validate_hall_path((2, 2), floor_state=Floor.SEEN, target_position=np.array([4, 2, 0])).status
        is ValidationStatus.ACCEPTED
    )


def test_validated_waypoints_clear_fire_and_obstacles():
    rng = np.random.default_rng(0)
    valid_waypoints = np.vstack([validate_hall_path(*rng.uniform(0, 11, (2, 2))).waypoints[:, :2] for _ in range(200)])
    assert len(valid_waypoints) > 100
    assert np.hypot(*(valid_waypoints - (5, 8)).T).min() > 1.3
    assert np.hypot(*(valid_waypoints - (5, 5)).T).min() > 0.45


@pytest.mark.slow
def test_valid_paths_are_followed_and_reasons_published_in_status(tmp_path):
    paths = [(3.5, 1.0), (1.2, 5.8), (3.6, 5.5)], [(6.5, 5.5), (8.8, 5.2), (6.3, 3.6)]
    responses = [
        make_reply_handler(make_path_reply(*points, reason=f"Room {index}.\x1b")) for index, points in enumerate(paths)
    ]
    reasons = []

    def record_reason(message):
        if isinstance(message, Status) and message.proposals.reason not in reasons:
            reasons.append(message.proposals.reason)

    with ScriptedServer(*responses, send_invalid_json) as server:
        options = {"planner": "llm", "strategy": "never", "detector": "thermal"} | server.make_settings().model_dump()
        lockstep.run_mission(SMALL_ROOM, Settings(out=tmp_path, **options), record_reason)
    trajectory = np.loadtxt(tmp_path / "truth.csv", delimiter=",", skiprows=1)[:, 1:3]
    for point in np.vstack(paths):
        is_near = np.linalg.norm(trajectory - point, axis=1) < 0.75
        assert is_near.any(), point
        trajectory = trajectory[is_near.argmax() :]
    assert reasons == ["", "Room 0.", "Room 1."]
    assert read_proposal_counts(tmp_path)["accepted"] == 2
    first_prompt, second_prompt = (request.data for request in server.requests[:2])
    assert first_prompt["briefing"]["text"] == "One worker is missing."
    assert second_prompt["start"] == [3.6, 5.5]
    assert "#" in "".join(second_prompt["map"]["rows_by_y"].values())


@pytest.mark.slow
def test_path_into_fire_is_rejected_and_explained_in_next_request(tmp_path):
    with ScriptedServer(make_reply_handler(make_path_reply((1.5, 5.6), (8, 2), (1.5, 2), (8, 2)))) as server:
        flight_result = fly_with_llm(tmp_path, server, ROOM_WITH_FIRE)
    assert not flight_result.score.failures
    assert any("a fire" in request.data["last_path"].get("why", "") for request in server.requests)
    assert flight_result.last_messages[Status].proposals.rejected == read_proposal_counts(tmp_path)["rejected"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "response, expected_status", [(send_invalid_json, "rejected"), (stall_response, "unanswered"), (None, "unanswered")]
)
def test_llm_failure_falls_back_to_geometric_trajectory(tmp_path, response, expected_status):
    with ScriptedServer(response) as server:
        if response is None:
            server.stop_listening()
        flight_result = fly_with_llm(
            tmp_path / "llm", server, timeout_s=30 if response is send_invalid_json else 0.2, stop_at_count=True
        )
    assert set(read_proposal_counts(tmp_path / "llm")) == {expected_status}
    np.testing.assert_array_equal(
        flight_result.ground_truth,
        run_mission(tmp_path / "own", SMALL_ROOM, strategy="never", stop_at_count=True).ground_truth,
    )


@pytest.mark.slow
def test_instruction_adds_search_area_only_after_confirmation(tmp_path):
    note = "someone may be in the north-east corner"
    with ScriptedServer(make_reply_handler({"area": {"west": 7, "south": 5, "east": 99, "north": 8}})) as server:
        commands = [(0, Instruction(note)), (7, Answer(1, Reply.YES))]
        flight_result = fly_with_llm(
            tmp_path / "yes", server, commands=commands, planner="geometric", operator="silent"
        )
        unconfirmed = fly_with_llm(
            tmp_path / "none", server, commands=commands[:1], planner="geometric", operator="silent"
        )
    assert server.requests[0].data["note"] == note
    assert "7 to 10 m east and 5 to 8 m north" in flight_result.report["questions"][0]["text"]
    assert [(box.min[:2], box.max[:2]) for box in flight_result.last_messages[Status].search_here] == [
        ((7, 5), (10, 8))
    ]
    assert not unconfirmed.last_messages[Status].search_here


@pytest.mark.slow
def test_llm_paraphrases_questions(tmp_path):
    with ScriptedServer(
        make_reply_handler(lambda request: {"question": f"Quick check: {request.data['question']}"})
    ) as server:
        flight_result = fly_with_llm(tmp_path, server, planner="geometric", strategy="ask-all", stop_at_count=True)
    assert {question["text"][:12] for question in flight_result.report["questions"]} == {"Quick check:"}


def test_answer_corrections_are_rate_limited_and_last_one_applies():
    elicitation_component, published_queries = ElicitationComponent(SMALL_ROOM.brief, Settings()), []
    elicitation_component.recall(make_query())
    for tick in range(1100):
        if tick < 1000:
            elicitation_component.receive(Answer(1, (Reply.YES, Reply.NO)[tick % 2]))
            elicitation_component.receive(Answer(tick + 2, Reply.YES))
        published_queries += elicitation_component.step(tick / 100)
    assert len(published_queries) < 25
    assert published_queries[-1].reply is Reply.NO


def test_llm_planner_requires_model_setting():
    with pytest.raises(InputError, match=r"planner.*llm_model and llm_url"):
        parse_settings({"planner": "llm"}, "the command line")


@pytest.mark.slow
def test_default_planner_does_not_import_openai(tmp_path):
    code = """if True:
        import sys
        from mint_ros import graph, settings
        from mint_ros.core import share
        from mint_ros.sim.scenario import load_scenario
        brief = load_scenario(share.get_share_directory() / "config" / "small_room.yaml").brief
        for node in (graph.PLANNER, graph.MINT):
            node.build_component(brief, settings.Settings())
        sys.exit("openai" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


@pytest.mark.slow
def test_table_3_has_a_row_for_each_method(tmp_path, capsys):
    with ScriptedServer(make_reply_handler(make_path_reply((3.5, 5.5), (7, 5.5))), send_invalid_json) as server:
        scenario_path = get_share_directory() / "config" / "small_room.yaml"
        options = f"--llm-model m --llm-url {server.url} --detector thermal --stop-at-count --seed 0 --workers 1"
        assert main(["table3", str(scenario_path), *options.split(), "--out", str(tmp_path / "table")]) == 0
    text = (tmp_path / "table" / "table3.md").read_text()
    assert text in capsys.readouterr().out
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("| ")]
    assert [row[:4] for row in rows[2:]] == [
        [method, model, "1", "100%"]
        for method, model in [("LLM", "m"), ("MINT*", "m"), ("Geometric", "-"), ("Geometric with MINT", "-")]
    ]
    assert int(rows[2][-4]) + int(rows[2][-3]) == 1
