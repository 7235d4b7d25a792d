"""SearchPlanner's goal selection, on maps that are computed from the true geometry."""

from dataclasses import replace

import numpy as np
import pytest
from map_builders import build_true_grid, get_cell_centres, make_navigator, make_planner_state, make_scenario
from message_builders import make_floor_map, make_query

from mint_ros.core.geometry import Box, is_inside_boxes
from mint_ros.elicit.messages import Reply
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.mapping.grid import FREE, SEARCHED
from mint_ros.messages import Floor
from mint_ros.planning.belief import Evidence
from mint_ros.planning.graph_search import compute_cost_field
from mint_ros.planning.search_planner import SearchPlanner

CORRIDOR = make_scenario((30, 4, 3), briefing={"missing": 1})
WEST, EAST = Box((0.0, 0.0, 0.0), (4.0, 4.0, 3.0)), Box((26.0, 0.0, 0.0), (30.0, 4.0, 3.0))
PITCH_RANGE_RAD = (-1.4, 1.0)
NO_EVIDENCE = Evidence()


class CorridorSearch:
    """A SearchPlanner for a drone at `x` (m) in a corridor that is searched except in the `unsearched` boxes."""

    def __init__(self, x=12.0, unsearched=(WEST, EAST), site_prioritizer=None):
        grid, position = build_true_grid(CORRIDOR), (x, 2.0, 1.4)
        grid.flags[(grid.flags == FREE) & ~is_inside_boxes(unsearched, get_cell_centres(grid))] |= SEARCHED
        self.navigator = make_navigator(CORRIDOR, grid, position)
        self.state = make_planner_state(self.navigator, position)
        self.planner = SearchPlanner(
            CORRIDOR.brief, 0, OperatorAccuracyModel(), self.navigator.target_map, PITCH_RANGE_RAD, site_prioritizer
        )

    def set_keep_out_areas(self, *areas):
        roadmap, node = self.navigator.roadmap, self.navigator.refresh_roadmap(self.state.position, areas)
        self.state = replace(self.state, costs=roadmap.costs, cost_field=compute_cost_field(roadmap, [node]))

    def select_goal(self, evidence=NO_EVIDENCE, **state_fields):
        return self.planner.select_goal(replace(self.state, **state_fields), evidence, is_thorough=True)

    def select_area(self, evidence=NO_EVIDENCE, **state_fields):
        """Return WEST or EAST, whichever contains the next goal's target; None without a goal."""
        goal = self.select_goal(evidence, **state_fields)
        return goal and next(area for area in (WEST, EAST) if is_inside_boxes((area,), goal.target[:2]))


def make_answer_evidence(area, reply):
    query = make_query(reply=reply)
    return Evidence(queries=[replace(query, proposition=replace(query.proposition, regions=(area,)))])


@pytest.mark.parametrize("x, expected_area", [(10.0, WEST), (20.0, EAST)])
def test_nearer_of_two_equal_areas_is_searched_first(x, expected_area):
    assert CorridorSearch(x).select_area() == expected_area


def test_goal_has_a_viewpoint_within_view_limits():
    search = CorridorSearch()
    goal, limits = search.select_goal(), search.planner.view_limits
    distance_m = np.linalg.norm((search.state.roadmap.positions[goal.node] - goal.target)[:2])
    assert limits.min_range <= distance_m <= limits.max_range
    assert not search.planner.is_exhausted


def test_goal_is_retained_without_progress_or_new_evidence():
    search = CorridorSearch(10.0)
    assert search.select_area() == WEST
    search.state = make_planner_state(search.navigator, (20.0, 2.0, 1.4))
    assert search.select_area(now=5.0) == WEST


def test_fully_searched_map_is_exhausted():
    search = CorridorSearch(unsearched=())
    assert search.select_goal() is None
    assert search.planner.is_exhausted


def test_repeated_view_failures_exhaust_an_area_until_it_is_retried():
    search = CorridorSearch(unsearched=(WEST,))
    for _ in range(200):
        if (goal := search.select_goal()) is None:
            break
        search.planner.record_failure(goal.target, search.state.roadmap.positions[goal.node])
    assert search.planner.is_exhausted
    assert len(search.planner.get_floor_patches())  # abandoned, and still unsearched
    search.planner.retry_area(WEST)
    assert search.select_area() == WEST


def test_failed_floor_target_gets_one_more_viewpoint():
    search = CorridorSearch()
    positions, first_goal = search.state.roadmap.positions, search.select_goal()
    search.planner.record_failure(first_goal.target, positions[first_goal.node])
    second_goal = search.select_goal()
    assert tuple(second_goal.target) == tuple(first_goal.target)
    assert np.linalg.norm(positions[second_goal.node] - positions[first_goal.node]) >= 0.5
    search.planner.record_failure(second_goal.target, positions[second_goal.node])
    assert search.planner.abandoned_targets == (tuple(first_goal.target),)


def test_area_past_its_battery_deadline_is_skipped():
    search = CorridorSearch(10.0)
    assert search.select_area(deadlines=np.where(search.state.roadmap.positions[:, 0] < 10, 0.0, 100.0)) == EAST


def test_no_goal_within_battery_deadline_is_not_exhaustion():
    search = CorridorSearch()
    assert search.select_goal(deadlines=np.full_like(search.state.deadlines, 0.5)) is None
    assert not search.planner.is_exhausted


def test_area_behind_keep_out_is_skipped_until_keep_out_is_cleared():
    search, barrier = CorridorSearch(12.0, unsearched=(WEST,)), Box((8.0, 0.0, 0.0), (9.0, 4.0, 3.0))
    search.set_keep_out_areas(barrier)
    assert search.select_goal() is None
    search.set_keep_out_areas()
    assert search.select_area() == WEST


def test_viewpoint_is_outside_keep_out():
    search, area = CorridorSearch(), Box((2.5, 0.0, 0.0), (9.0, 2.4, 3.0))
    assert is_inside_boxes((area,), search.state.roadmap.positions[search.select_goal().node])
    search.set_keep_out_areas(area)
    nodes = search.state.cost_field.trace_path(search.select_goal().node)
    assert not is_inside_boxes((area,), search.state.roadmap.positions[nodes]).any()


@pytest.mark.parametrize(
    "evidence, expected_area",
    [
        (make_answer_evidence(EAST, Reply.YES), EAST),
        (make_answer_evidence(WEST, Reply.NO), EAST),
        (make_answer_evidence(EAST, Reply.UNSURE), WEST),
        (Evidence(search_here=(EAST,)), EAST),
    ],
)
def test_evidence_changes_visit_order(evidence, expected_area):
    search = CorridorSearch()
    assert search.select_area() == WEST
    assert search.select_area(evidence) == expected_area


def test_site_prioritizer_changes_visit_order():
    class EastPrioritizer:
        def compute_priorities(self, sites, found_count, replies):
            return np.where(sites[:, 0] > 15, 1.9, 0.1)

    assert CorridorSearch(site_prioritizer=EastPrioritizer()).select_area() == EAST


def test_search_decision_offers_visit_orders_only_with_a_plan():
    search, floor_map = CorridorSearch(), make_floor_map(np.full((150, 20), Floor.UNSEEN, np.uint8))
    assert search.planner.make_search_decision(floor_map) is None
    search.select_goal()
    decision = search.planner.make_search_decision(floor_map)
    assert decision.propositions
    assert decision.expected_regret > 0
