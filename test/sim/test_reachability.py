"""The 3D reachability check and the tours that the generator and the importer share."""

import numpy as np
import pytest

from mint_ros.sim.buildings.clearance import ClearanceGrid
from mint_ros.sim.buildings.reachability import ReachableSpace
from mint_ros.sim.buildings.surfaces import triangulate_boxes
from mint_ros.sim.buildings.tours import compute_coverage_tour_cost, compute_optimal_tour_cost
from mint_ros.sim.scenario import Scenario

FAR_SIDE = np.array([8.0, 2.0, 1.2])


def make_room(size=(10.0, 4.0, 2.8), **entries):
    return Scenario(format=2, name="room", size=size, battery_s=100.0, briefing={}, home={"at": (2.1, 2.1)}, **entries)


def make_wall(start, width, bottom=0.0, top=2.03):
    """Return the solids of a wall at x = 5 with one opening."""
    spans = [(0, start, 0, 2.8), (start + width, 4, 0, 2.8), (0, 4, top, 2.8), (0, 4, -1, bottom or -0.5)]
    return [{"kind": "wall", "min": [5, y0, z0], "max": [5.12, y1, z1]} for y0, y1, z0, z1 in spans if z1 > 0]


def is_far_side_reachable(scenario, grid=None):
    return ReachableSpace(scenario, grid).find_nodes(FAR_SIDE) >= 0


@pytest.mark.slow
@pytest.mark.parametrize("as_mesh", [False, True])
def test_door_is_passable_by_its_width_at_any_offset(as_mesh):
    for start in np.random.default_rng(0).uniform(0.3, 2.5, 8).tolist():
        for width, expected in ((0.76, True), (0.69, False)):
            scenario = make_room(solids=make_wall(start, width))
            grid = ClearanceGrid(scenario.size, np.empty((0, 2, 3)), triangulate_boxes(scenario.obstacles))
            assert is_far_side_reachable(scenario, grid if as_mesh else None) == expected


@pytest.mark.parametrize("bottom, top, expected", [(1.7, 2.7, True), (0.0, 1.0, True), (1.0, 1.65, False)])
def test_opening_is_passable_by_its_height(bottom, top, expected):
    assert is_far_side_reachable(make_room(solids=make_wall(1.0, 0.9, bottom, top))) == expected


@pytest.mark.parametrize("pose, expected", [("lying", True), ("standing", False)])
def test_personal_space_is_three_dimensional(pose, expected):
    people = [{"id": "a", "at": (5.06, 1.45), "pose": pose}]
    assert is_far_side_reachable(make_room(solids=make_wall(1.0, 0.9), people=people)) == expected


def test_fire_blocks_its_column_up_to_the_ceiling():
    fires = [{"at": (6.0, 1.45, 0.25), "radius": 0.9}]
    assert not is_far_side_reachable(make_room(solids=make_wall(1.0, 0.9), fires=fires))


@pytest.mark.parametrize("densities, expected", [((2.0,), True), ((2.0, 1.5), False)])
def test_dense_smoke_is_impassable(densities, expected):
    smoke = [{"min": [4, 0, 0], "max": [6, 4, 3], "density": density} for density in densities]
    assert is_far_side_reachable(make_room(smoke=smoke)) == expected


def test_person_behind_a_closed_wall_has_no_viewpoint():
    scenario = make_room(solids=make_wall(1.0, 0.01), people=[{"id": "a", "at": (6.5, 3.0)}])
    assert not len(ReachableSpace(scenario).find_viewpoints(scenario.people[0]))


def test_door_adds_to_the_cost_of_a_tour():
    spaces = [ReachableSpace(make_room(solids=solids)) for solids in ([], make_wall(1.7, 0.8))]
    open_cost, door_cost = (compute_coverage_tour_cost(space, [space.find_nodes(FAR_SIDE)]) for space in spaces)
    assert 1 < (door_cost - open_cost) / 2 < 2


def test_optimal_tour_only_comes_within_view_range():
    people = [{"id": "a", "at": (22.1, 2.1), "pose": "standing"}, {"id": "b", "at": (12.1, 2.1)}]
    scenario = make_room((30.0, 20.0, 4.0), people=people)
    space = ReachableSpace(scenario)
    cost = compute_optimal_tour_cost(space, [space.find_viewpoints(person) for person in scenario.people])
    assert cost == pytest.approx(2 * (20 - 2.7), abs=1.0)


def test_coverage_tour_does_not_cross_itself():
    space = ReachableSpace(make_room((30.0, 20.0, 4.0)))
    stops = space.find_nodes(np.array([(x, y, 1) for x in (2.1, 10.1, 18.1, 26.1) for y in (2.1, 8.1)]))
    assert compute_coverage_tour_cost(space, stops) == pytest.approx(60)
