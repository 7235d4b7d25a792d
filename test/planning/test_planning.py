"""Visit orders, belief samples and question areas, against simple reference implementations."""

from itertools import permutations

import numpy as np
import pytest
from lockstep_missions import WAREHOUSE, override_scenario

from mint_ros.core.geometry import Box, compute_cell_centres, is_inside_boxes
from mint_ros.elicit.messages import Proposition, Query, QueryState, Reply
from mint_ros.messages import Finding
from mint_ros.planning import question_areas, visit_order
from mint_ros.planning.belief import Evidence, TargetBelief
from mint_ros.planning.region_names import Area, RegionNamer
from mint_ros.planning.sites import SearchSites
from mint_ros.planning.targets import Patches

WEST, EAST = (Box((x, 0.0, 0.0), (x + 12, 20.0, 4.0)) for x in (0.0, 12.0))


def test_refined_order_is_within_1_percent_of_brute_force_optimum():
    rng, relative_gaps = np.random.default_rng(0), []
    for _ in range(20):
        points, weights = rng.random((7, 2)) * 20, rng.random(6)
        times = np.linalg.norm(points[1:] - points[0], axis=1), np.linalg.norm(points[1:, None] - points[1:], axis=2)
        initial_order = rng.permutation(6)
        order = visit_order.refine_order(initial_order, weights, *times)
        assert sorted(order) == list(range(6))
        cost, *permutation_costs = (
            weights @ visit_order.compute_arrival_times(np.array(candidate_order), *times)
            for candidate_order in (order, *permutations(range(6)))
        )
        assert cost <= weights @ visit_order.compute_arrival_times(initial_order, *times) + 1e-9
        relative_gaps.append(cost / min(permutation_costs) - 1)
    assert np.mean(relative_gaps) < 0.01


def sample_belief(brief=WAREHOUSE.brief, **evidence):
    points = np.insert(compute_cell_centres((48, 40), 0.5).reshape(-1, 2), 2, 0.15, axis=1)
    zeros = np.zeros(len(points), int)
    patches = Patches(zeros, np.zeros(points.shape, int), points, np.full(len(points), 0.25))
    return TargetBelief(brief, 0).draw_samples(
        SearchSites(patches, zeros, zeros, zeros, zeros, zeros), Evidence(**evidence)
    )


def make_answered_query(reply, box, time_s=1.0):
    proposition = Proposition("key", "person_in", "?", regions=(box,))
    return Query(1, 1, QueryState.ANSWERED, proposition, "", "", 0.0, 9.0, reply=reply, closed_s=time_s)


def make_finding(x, y, time_s=5.0):
    return Finding(1, (x, y, 0.2), 0.9, time_s, b"")


def test_no_answer_lowers_region_probability_but_not_to_zero():
    assert sample_belief().evaluate_proposition("person_in", (WEST,)).mean() > 0.45
    assert (
        0.02
        < sample_belief(queries=[make_answered_query(Reply.NO, WEST)]).evaluate_proposition("person_in", (WEST,)).mean()
        < 0.15
    )
    assert (
        sample_belief(queries=[make_answered_query(Reply.UNSURE, WEST)])
        .evaluate_proposition("person_in", (WEST,))
        .mean()
        > 0.45
    )


def test_yes_answer_is_explained_away_by_later_finding_in_region():
    def compute_west_probability(answer_time_s):
        return (
            sample_belief(findings=[make_finding(3, 3)], queries=[make_answered_query(Reply.YES, WEST, answer_time_s)])
            .evaluate_proposition("person_in", (WEST,))
            .mean()
        )

    assert compute_west_probability(answer_time_s=1) < 0.2 < 0.5 < compute_west_probability(answer_time_s=9)


def test_hint_is_explained_away_by_finding_within_its_radius():
    hint_region = (Box((16.0, 0.0, 0.0), (24.0, 8.0, 4.0)),)
    assert sample_belief(findings=[make_finding(3, 3)]).evaluate_proposition("person_in", hint_region).mean() > 0.8
    assert sample_belief(findings=[make_finding(20, 4)]).evaluate_proposition("person_in", hint_region).mean() < 0.3


def test_no_answers_for_all_regions_lower_remaining_person_probability():
    brief_without_count = override_scenario(WAREHOUSE, briefing={"text": ""}).brief
    assert sample_belief(brief_without_count).probability > 0.8
    assert (
        sample_belief(
            brief_without_count, queries=[make_answered_query(Reply.NO, WEST), make_answered_query(Reply.NO, EAST)]
        ).probability
        < 0.3
    )


def test_area_description_matches_its_box():
    boxes = {
        area.description: area.boxes[0] for area in question_areas.get_standard_areas(RegionNamer(WAREHOUSE.brief))
    }
    assert len(boxes) == len(question_areas.get_standard_areas(RegionNamer(WAREHOUSE.brief)))
    assert boxes["in the west half of the building"] == WEST
    assert boxes["within 5 m of the north wall"] == Box((0, 15, 0), (24, 20, 4))
    assert boxes["in the south-east corner (about 6 by 5 m)"] == Box((18, 0, 0), (24, 5, 4))


def test_subtract_box_removes_only_the_excluded_box():
    rng = np.random.default_rng(0)
    points = rng.random((500, 2)) * 24
    for x, y in rng.random((30, 2)) * 24 - 4:
        excluded_box = Box((x, y, 0.0), (x + 6, y + 6, 4.0))
        expected = is_inside_boxes((WEST,), points) & ~is_inside_boxes((excluded_box,), points)
        np.testing.assert_array_equal(
            is_inside_boxes(question_areas.subtract_box(Area("", (WEST,)), excluded_box), points), expected
        )


def test_belief_samples_stay_diverse_after_many_answers():
    """The answers constrain each of two people to one strip, which few prior samples satisfy."""
    strips = [Box((x, 0.0, 0.0), (x + 2, 20.0, 4.0)) for x in np.arange(0.0, 24, 2).tolist()]
    queries = [
        make_answered_query(Reply.YES if index in (1, 4) else Reply.NO, strip) for index, strip in enumerate(strips)
    ]
    brief = override_scenario(WAREHOUSE, briefing={"text": "", "missing": 2}).brief
    samples = sample_belief(brief, queries=queries)
    assert len(np.unique(samples.person_positions.reshape(len(samples.person_positions), -1), axis=0)) > 900
    assert samples.evaluate_proposition("person_in", (strips[1],)).mean() > 0.6
    assert (samples.person_positions[..., 1] > 10).mean() == pytest.approx(0.5, abs=0.05)
