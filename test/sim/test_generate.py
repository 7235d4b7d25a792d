"""Generated scenarios are seeded, varied and feasible."""

import math

import numpy as np
import pytest
from PIL import Image

from mint_ros.cli import main
from mint_ros.core.geometry import Box, is_inside_boxes
from mint_ros.elicit.messages import Proposition
from mint_ros.sim.buildings.generator import generate_scenario
from mint_ros.sim.buildings.reachability import ReachableSpace
from mint_ros.sim.buildings.scenario_plot import COLOURS, draw_scenario, find_storey_heights
from mint_ros.sim.buildings.stairs import sample_stairwell
from mint_ros.sim.ground_truth import get_ground_truth_answer
from mint_ros.sim.scenario import Scenario, load_scenario


@pytest.fixture(scope="module")
def scenarios():
    return [generate_scenario(seed) for seed in range(36)]


def compute_distances(points, boxes):
    """Return (points, boxes) distances."""
    points = np.reshape(points, (-1, 1, 3))
    return np.linalg.norm(points - points.clip(boxes[:, 0], boxes[:, 1]), axis=2)


def get_floor_heights(scenario):
    """Return the heights of the ground and of the slabs that are larger than a landing."""
    slabs = [solid for solid in scenario.solids if solid.kind == "slab"]
    return sorted({0.0} | {slab.max[2] for slab in slabs if np.prod(np.subtract(slab.max, slab.min)[:2]) > 50})


@pytest.mark.slow
def test_generator_covers_every_variation(scenarios):
    assert {scenario.name.rpartition("_")[0] for scenario in scenarios} == {"open_hall", "offices", "corridors"}
    assert {len(scenario.people) for scenario in scenarios} == {0, 1, 2, 3, 4}
    assert {scenario.briefing.missing for scenario in scenarios if len(scenario.people) == 2} == {None, 2}
    hints = {
        tuple(
            any(math.dist(hint.at, person.at) < hint.radius for person in scenario.people)
            for hint in scenario.briefing.last_seen
        )
        for scenario in scenarios
        if scenario.people
    }
    assert hints == {(), (True,), (False,)}
    for key in ("smoke", "fires", "decoys"):
        assert {bool(getattr(scenario, key)) for scenario in scenarios} == {True, False}
    is_in_work_area = [
        is_inside_boxes(tuple(area.box for area in scenario.work_areas), np.array(person.centre))
        for scenario in scenarios
        for person in scenario.people
    ]
    assert 0.6 < np.mean(is_in_work_area) < 0.95


def test_storeys_and_people_on_furniture_occur(scenarios):
    storey_counts = [len(get_floor_heights(scenario)) for scenario in scenarios]
    assert set(storey_counts) == {1, 2, 3}
    assert 0.35 < np.mean(np.greater(storey_counts, 1)) < 0.65
    supports = {
        (person.base_z > 2, person.base_z in get_floor_heights(scenario))
        for scenario in scenarios
        for person in scenario.people
    }
    assert len(supports) == 4


def test_doors_have_real_dimensions(scenarios):
    for scenario in (scenario for scenario in scenarios if not scenario.name.startswith("open_hall")):
        floors = get_floor_heights(scenario)
        lintels = [solid for solid in scenario.solids if solid.kind == "wall" and solid.min[2] not in floors]
        assert len(lintels) > 5
        for lintel in lintels:
            assert 0.755 < np.subtract(lintel.max, lintel.min)[:2].max() < 0.915
            assert min(abs(lintel.min[2] - floor - 2.03) for floor in floors) < 0.04


def test_people_and_decoys_rest_on_a_surface(scenarios):
    for scenario in scenarios:
        solids = np.array([(solid.min, solid.max) for solid in scenario.solids])
        for body in scenario.people + scenario.decoys:
            assert body.base_z == 0 or compute_distances([*body.at, body.base_z], solids).min() < 1e-9


@pytest.mark.parametrize("seed", range(8))
def test_stairwell_is_traversable(seed):
    stairwell = sample_stairwell(np.random.default_rng(seed), storey_height_m=2.85 + 0.1 * seed)
    (width, length), rise = stairwell.size.tolist(), stairwell.storey_height_m
    solids = [
        {"kind": kind, "min": corners[0].tolist(), "max": corners[1].tolist()}
        for kind, corners in stairwell.build_solids(3)
    ]
    solids += [{"kind": "slab", "min": [0, length, z - 0.25], "max": [width, length + 2, z]} for z in (rise, 2 * rise)]
    entries = {"format": 2, "name": "stairs", "battery_s": 100, "briefing": {}, "solids": solids}
    scenario = Scenario(**entries, size=(width, length + 2, 3 * rise), home={"at": (1.0, length + 1)})
    assert ReachableSpace(scenario).find_nodes(np.array([1, length + 1, 2 * rise + 1])) >= 0
    steps = sorted(solid.max[2] for solid in scenario.solids if solid.kind == "stair")
    assert np.diff([0, *steps]).max() <= 0.19 + 1e-9


@pytest.mark.slow
def test_each_person_is_visible_from_a_safe_position(scenarios):
    for scenario in scenarios[:9]:
        space, boxes = ReachableSpace(scenario), scenario.obstacles
        level, i, j = np.nonzero(space.is_reachable[:, ::4, ::4])
        positions = np.column_stack([space.grid.x[4 * i], space.grid.y[4 * j], space.grid.z[level]])
        assert compute_distances(positions[::50], boxes).min() >= 0.35 - 1e-4
        for person in scenario.people:
            nearby = positions[np.linalg.norm(positions - person.centre, axis=1) < 3]
            assert np.linalg.norm(nearby[:, None] - person.axis, axis=2).min() >= 0.8 - 1e-4
            nearby = nearby[np.linalg.norm(nearby - person.centre, axis=1).argsort()]
            assert any(
                compute_distances(np.linspace(position, person.centre, 50), boxes).min() > 0 for position in nearby
            )


def test_ground_truth_path_to_person_is_not_blocked(scenarios):
    for scenario in [scenario for scenario in scenarios if scenario.people][:3]:
        person = scenario.people[0]
        endpoints = (*scenario.home.at, 1.4), (*person.at, person.base_z + 1.4)
        proposition = Proposition("way", "blocked", "", regions=(Box((0, 0, 0), scenario.size),), points=endpoints)
        assert get_ground_truth_answer(proposition, scenario) is False


def test_no_hazard_extends_through_a_wall_or_a_floor(scenarios):
    for scenario in scenarios:
        walls = np.array([(solid.min, solid.max) for solid in scenario.solids if solid.kind == "wall"])
        for fire in scenario.fires:
            floor_z = round(fire.at[2] - fire.radius / 2, 2)
            is_on_storey = (scenario.obstacles[:, 0, 2] < floor_z + 2) & (scenario.obstacles[:, 1, 2] > floor_z)
            assert compute_distances(fire.at, scenario.obstacles[is_on_storey]).min() > fire.radius
            assert floor_z == 0 or fire.at[2] - fire.radius >= floor_z - 0.25 - 0.25 - 1e-9
        for person in scenario.people:
            assert compute_distances(person.axis, walls[walls[:, 1, 2] > person.base_z]).min() + 0.2 + 0.25 > 0.8


@pytest.mark.slow
def test_scenario_plot_has_one_panel_per_storey(scenarios, tmp_path):
    for scenario in scenarios[:9]:
        assert find_storey_heights(scenario) == pytest.approx(get_floor_heights(scenario), abs=0.01)
    scenario = next(scenario for scenario in scenarios if len(get_floor_heights(scenario)) == 3)
    draw_scenario(scenario, tmp_path / "truth.png", np.linspace((1, 1, 0), (5, 5, 8), 50))
    colours = {"#{:02x}{:02x}{:02x}".format(*rgb) for _, rgb in Image.open(tmp_path / "truth.png").getcolors(10**6)}
    assert COLOURS["stair"] in colours


@pytest.mark.slow
def test_scale_multiplies_floor_area():
    width, depth, _ = generate_scenario(0, scale=10).size
    assert width * depth == pytest.approx(7000, rel=0.01)


@pytest.mark.slow
def test_generate_command_is_idempotent_and_never_overwrites(tmp_path, capsys):
    command = ["generate", "--count", "2", "--seed", "4", "--out", str(tmp_path), "--pictures"]
    assert main(command) == main(command) == 0
    path = tmp_path / "offices_0004.yaml"
    assert load_scenario(path) == generate_scenario(4)
    assert path.with_suffix(".png").stat().st_size
    path.write_text(edited := path.read_text().replace("name: offices_0004", "name: mine"))
    assert main(command) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert path.read_text() == edited


@pytest.mark.parametrize("option", ["--kind=barn", "--scale=11", "--scale=nan", "--seed=-1", "--count=0"])
def test_invalid_option_error_names_the_option(option, tmp_path, capsys):
    assert main(["generate", option, "--out", str(tmp_path / "new")]) == 2
    assert option[2:].partition("=")[0] in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
