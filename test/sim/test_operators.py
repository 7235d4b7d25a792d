"""Scripted operators: the ground-truth answers, and each profile's errors and delays."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Answer, Proposition, Query, QueryState, Reply
from mint_ros.elicit.operators import SimulatedResponder
from mint_ros.errors import InputError
from mint_ros.messages import Finding, Phase, Status
from mint_ros.mission.operator_plugin import OperatorComponent
from mint_ros.settings import Settings
from mint_ros.sim.ground_truth import get_ground_truth_answer
from mint_ros.sim.operators import ScriptedOperator
from mint_ros.sim.scenario import Scenario, load_scenario

WAREHOUSE = load_scenario(Path(__file__).parents[2] / "config" / "warehouse.yaml")
WHOLE_BUILDING, BAY, STORE = Box((0, 0, 0), (24, 20, 4)), Box((18, 0, 0), (24, 6, 4)), Box((0, 15, 0), (5, 20, 4))
PASSAGE, ENDPOINTS = Box((9, 2, 0), (15, 6, 4)), ((9.5, 4, 1.5), (14.5, 4, 1.5))


def make_proposition(kind, *boxes, points=()):
    return Proposition("key", kind, "", regions=boxes, points=points)


def make_warehouse_variant(**overrides):
    return Scenario(**WAREHOUSE.model_dump() | overrides)


def sample_responses(profile, kind="blocked", ground_truth=True):
    responder = SimulatedResponder(profile, 0, non_local_kinds={"person_in"})
    return [responder.generate_reply(kind, str(key), ground_truth) for key in range(3000)]


@pytest.mark.parametrize("ground_truth", [True, False])
@pytest.mark.parametrize(
    ("profile", "error_rate", "unsure_rate", "max_delay_s"),
    [("truthful", 0, 0, 3), ("contrary", 1, 0, 3), ("fallible", 0.1, 0.1, 15), ("local", 0.1, 0, 15)],
)
def test_operator_error_rates_and_delays_match_profile(profile, error_rate, unsure_rate, max_delay_s, ground_truth):
    replies, delays = zip(*sample_responses(profile, ground_truth=ground_truth), strict=True)
    counts = Counter(replies)
    for reply, rate in ((Reply.NO if ground_truth else Reply.YES, error_rate), (Reply.UNSURE, unsure_rate)):
        assert counts[reply] / len(replies) == pytest.approx(rate, rel=0.2 * (rate < 1))
    assert (min(delays), max(delays)) == pytest.approx((3, max_delay_s), abs=0.05)


def test_local_operator_repeats_errors_and_fallible_does_not():
    def count_distinct_replies(profile):
        responder = SimulatedResponder(profile, 0)
        return max(len({responder.generate_reply("in_use", str(key), True)[0] for _ in range(10)}) for key in range(50))

    assert (count_distinct_replies("local"), count_distinct_replies("fallible")) == (1, 3)


def test_silent_operator_and_unanswerable_questions_give_no_boolean():
    assert set(sample_responses("silent")) == {None}
    assert {
        reply for reply, _ in sample_responses("local", "person_in") + sample_responses("contrary", ground_truth=None)
    } == {Reply.UNSURE}
    assert (
        get_ground_truth_answer(make_proposition("which_way", BAY), WAREHOUSE) is None
        and get_ground_truth_answer(make_proposition("blocked", BAY), WAREHOUSE) is None
    )
    with pytest.raises(InputError, match="terminal"):
        SimulatedResponder("terminal", 0)


def test_person_in_excludes_reported_people():
    assert get_ground_truth_answer(
        make_proposition("person_in", STORE, BAY), WAREHOUSE
    ) and not get_ground_truth_answer(make_proposition("person_in", STORE), WAREHOUSE)
    assert not get_ground_truth_answer(make_proposition("person_in", BAY), WAREHOUSE, [(21.1, 3.6, 0.2)])
    assert get_ground_truth_answer(make_proposition("person_in", BAY), WAREHOUSE, [(18.0, 3.2, 0.2)])
    two_person_scenario = make_warehouse_variant(people=[{"id": "a", "at": (20, 3)}, {"id": "b", "at": (20, 4)}])
    assert get_ground_truth_answer(make_proposition("person_in", BAY), two_person_scenario, [(20, 3.4, 0.2)])
    assert get_ground_truth_answer(make_proposition("person_in", BAY), make_warehouse_variant(people=[])) is False


def test_in_use_is_true_only_for_work_areas():
    assert get_ground_truth_answer(make_proposition("in_use", BAY), WAREHOUSE) and not get_ground_truth_answer(
        make_proposition("in_use", STORE), WAREHOUSE
    )


def test_is_person_tolerates_drift_and_rejects_adjacent_heater():
    def make_box(x, y):
        return Box((x - 0.25, y - 0.25, 0), (x + 0.25, y + 0.25, 0.4))

    assert get_ground_truth_answer(make_proposition("is_person", make_box(20.9, 3.65)), WAREHOUSE)
    assert not any(
        get_ground_truth_answer(make_proposition("is_person", make_box(*decoy.at)), WAREHOUSE)
        for decoy in WAREHOUSE.decoys
    )
    adjacent_heater_scenario = make_warehouse_variant(
        decoys=[{"kind": "heater", "at": (21.0, 3.8), "size": (0.4, 0.4, 0.4)}]
    )
    assert not get_ground_truth_answer(
        make_proposition("is_person", make_box(21.0, 3.8)), adjacent_heater_scenario
    ) and get_ground_truth_answer(make_proposition("is_person", make_box(20.5, 3.2)), adjacent_heater_scenario)


def test_warehouse_passage_is_blocked_but_has_a_detour():
    assert get_ground_truth_answer(make_proposition("blocked", PASSAGE, points=ENDPOINTS), WAREHOUSE)
    # An endpoint inside the crates
    assert get_ground_truth_answer(
        make_proposition("blocked", PASSAGE, points=(ENDPOINTS[0], (12.9, 4, 1.5))), WAREHOUSE
    )
    assert get_ground_truth_answer(
        make_proposition("blocked", Box((0, 0, 0), (24, 16, 4)), points=ENDPOINTS), WAREHOUSE
    )
    assert get_ground_truth_answer(make_proposition("blocked", WHOLE_BUILDING, points=ENDPOINTS), WAREHOUSE) is False


@pytest.mark.parametrize(
    ("north", "top", "expected_blocked"), [(4.7, 4, False), (5.0, 4, True), (5.4, 3.3, False), (5.4, 3.6, True)]
)
def test_gap_narrower_than_drone_is_blocked(north, top, expected_blocked):
    walls = [solid for solid in WAREHOUSE.solids if solid.kind == "wall"]
    scenario = make_warehouse_variant(solids=[*walls, {"kind": "crate", "min": (12, 2.6, 0), "max": (13, north, top)}])
    assert get_ground_truth_answer(make_proposition("blocked", PASSAGE, points=ENDPOINTS), scenario) is expected_blocked


def test_fires_and_disjoint_regions_block_a_passage():
    assert (
        get_ground_truth_answer(
            make_proposition("blocked", PASSAGE, points=(ENDPOINTS[0], (30, 4, 9))), make_warehouse_variant(solids=[])
        )
        is False
    )
    assert get_ground_truth_answer(
        make_proposition("blocked", PASSAGE, points=ENDPOINTS),
        make_warehouse_variant(solids=[], fires=[{"at": (12, 4, 2), "radius": 2.9}]),
    )
    disjoint_boxes = Box((9, 2, 0), (11, 6, 4)), Box((12, 2, 0), (15, 6, 4))
    assert get_ground_truth_answer(
        make_proposition("blocked", *disjoint_boxes, points=ENDPOINTS), make_warehouse_variant(solids=[])
    )


def test_each_query_is_answered_once_after_the_delay():
    operator = OperatorComponent(ScriptedOperator(WAREHOUSE, Settings(operator="truthful")))
    query = Query(1, 1, QueryState.OPEN, make_proposition("person_in", BAY), "", "", asked_s=10, deadline_s=30)
    operator.receive(query)
    assert operator.step(10.1) == []
    operator.receive(query)
    assert (operator.step(12.9), operator.step(13), operator.step(20)) == ([], [Answer(1, Reply.YES)], [])
    operator.receive(Status(20, Phase.SEARCHING, "", 0, (Finding(1, (20.7, 3.0, 0.2), 1, 20, b""),), ()))
    operator.receive(replace(query, id=2, asked_s=20))
    operator.receive(replace(query, id=3, state=QueryState.EXPIRED))
    assert operator.step(25) == [Answer(2, Reply.NO)]
