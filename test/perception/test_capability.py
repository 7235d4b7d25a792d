"""Coverage follows what the detectors could have found; people are found at any temperature, and in groups."""

import math
from dataclasses import replace

import numpy as np
import pytest
from detection_scenes import ViewGenerator, make_approach_poses, make_facing_pose, make_hall, make_person
from lockstep_missions import SMALL_ROOM, override_scenario, run_mission

from mint_ros.core.debouncer import Debouncer
from mint_ros.core.geometry import Pinhole
from mint_ros.mapping.coverage import has_inconclusive_patch, mark_searched
from mint_ros.mapping.grid import SEARCHED, CellGrid
from mint_ros.messages import Picture
from mint_ros.perception.capability import Capability, assess_model
from mint_ros.perception.people import PeopleFinder
from mint_ros.settings import Settings
from mint_ros.sim.buildings.generator import generate_scenario


def make_finder():
    return PeopleFinder(Settings(detector="thermal"))


def render_view(**overrides):
    return ViewGenerator(make_hall(**overrides)).render_view(np.array([12.0, 12.0, 1.4]), 0.0)


def search_views(*views):
    grid = CellGrid((24.0, 24.0, 4.0))
    for view in views:
        (searched_view,) = make_finder().update(view)
        mark_searched(grid, searched_view, np.zeros(grid.block_shape, bool))
    return grid


def get_likely_tracks(finder):
    return [track for track in finder.tracks if track.confidence >= 0.15]


@pytest.mark.parametrize("fov_deg", [(45, 36), (87, 71)])
def test_only_floor_in_the_thermal_lens_is_searched(fov_deg):
    east, north, _ = (search_views(render_view(flaws={"thermal_fov_deg": fov_deg})).get_searched_points() - 12).T
    assert math.degrees(np.abs(np.arctan2(north, east)).max()) == pytest.approx(fov_deg[0] / 2, abs=5)


def test_unmeasured_thermal_pixels_are_not_searched():
    view = render_view()
    view.frame.thermal.pixels[:, :80] = np.nan
    north = search_views(view).get_searched_points()[:, 1]
    assert len(north) > 100 and north.max() < 12.1


def test_coarse_thermal_camera_has_a_shorter_range():
    view = render_view()
    thermal = Picture(view.frame.thermal.pixels[2::5, 2::5].copy(), Pinhole.from_fov(32, 24))
    (searched_view,) = make_finder().update(replace(view, frame=replace(view.frame, thermal=thermal)))
    assert searched_view.range_m == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize(("ambient_c", "is_cleared"), [(0, True), (18, True), (23, False), (33, False), (48, False)])
def test_floor_is_cleared_only_where_a_cold_casualty_would_show(ambient_c, is_cleared):
    view, finder = render_view(ambient_c=ambient_c), make_finder()
    grid = search_views(view)
    finder.update(view)
    assert (grid.flags & SEARCHED).any()
    assert (len(grid.get_searched_points()) > 0, has_inconclusive_patch(grid, 0.6)) == (is_cleared, not is_cleared)
    assert finder.alarms == (() if is_cleared else ("low_thermal_contrast",))


def test_conclusive_view_overrides_an_inconclusive_one_in_either_order():
    cold, warm = render_view(), render_view(ambient_c=30)
    expected = search_views(cold).get_searched_points()
    assert np.array_equal(search_views(warm, cold).get_searched_points(), expected)
    assert np.array_equal(search_views(cold, warm).get_searched_points(), expected)


@pytest.mark.parametrize(("left_value", "expected"), [(5, Capability.INCONCLUSIVE), (255, Capability.INCONCLUSIVE)])
def test_dark_or_overexposed_colour_is_inconclusive(left_value, expected):
    pixels = np.full((240, 320, 3), 120, np.uint8)
    pixels[:, :160] = left_value
    view, colour = render_view(), Picture(pixels, Pinhole.from_fov(320, 240))
    capability = assess_model(replace(view, frame=replace(view.frame, colour=colour)), colour, 4.0).capability
    assert (capability[1:-1, 1:70] == expected).all() and (capability[1:-1, 90:-1] == Capability.CONCLUSIVE).all()


@pytest.mark.parametrize(("ambient_c", "surface_c"), [(-10, (4, 20)), (5, (14, 22)), (18, (24, 26)), (49, (35, 40))])
@pytest.mark.parametrize("fov_deg", [(57, 44), (87, 71)])
def test_person_is_confirmed_in_a_cold_or_hot_room(ambient_c, surface_c, fov_deg):
    people, flaws = [make_person("sitting") | {"surface_c": surface_c}], {"thermal_fov_deg": fov_deg}
    generator = ViewGenerator(make_hall(people=people, ambient_c=ambient_c, flaws=flaws))
    (track,) = get_likely_tracks(generator.feed_views(make_finder(), make_approach_poses(1.0, end=2.6)))
    assert track.confidence > 0.9 and math.dist(track.position[:2], (12, 12)) < 0.3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("pose", "min_spacing_m"), [("sitting", 0.75), ("lying", 0.9)])
def test_each_person_in_a_row_gets_one_track(pose, min_spacing_m, seed):
    rng = np.random.default_rng(seed)
    eastings = 12 + rng.uniform(min_spacing_m, 1.1) * np.array([-1, 0, 1])
    scenario = make_hall(people=[make_person(pose, 270, (float(east), 12.0)) for east in eastings])
    poses = [make_facing_pose(bearing, 3.0) for bearing in np.linspace(-2.2, -0.9, 15)]
    tracks = get_likely_tracks(ViewGenerator(scenario, seed).feed_views(make_finder(), poses))
    assert sorted(track.position[0] for track in tracks) == pytest.approx(eastings, abs=0.25)


def test_debouncer_follows_only_a_lasting_change():
    debouncer, states = Debouncer(2.0), []
    for t, sample in enumerate([True, False, False, True, False, False, False]):
        debouncer.update(t, sample)
        states.append(debouncer.is_active)
    assert states == [True] * 6 + [False]


@pytest.mark.slow
def test_thermal_world_has_a_group_and_body_temperatures_that_follow_the_room():
    scenario = generate_scenario(3, scale=0.5, world="thermal")
    group = [person for person in scenario.people if person.id.startswith("group")]
    assert len(group) >= 2 and 0.79 < math.dist(group[0].at, group[1].at) < 1.11
    low_c, high_c = sorted([scenario.ambient_c, 35])
    assert all(low_c <= celsius <= high_c for person in scenario.people for celsius in person.surface_c)


@pytest.mark.slow
def test_room_at_body_temperature_is_not_cleared_by_heat_alone(tmp_path):
    people = [{"id": "worker", "at": [8, 2], "surface_c": [34, 35]}]
    report = run_mission(tmp_path, override_scenario(SMALL_ROOM, ambient_c=35, people=people)).report
    assert (report["people"], report["search_complete"]) == ([], False)
    assert report["searched_m2"] < 2 and report["unsearched_m2"]["seen_poorly"] > 50  # the pad is known to be clear
    assert [alarm["reason"] for alarm in report["alarms"]] == ["low_thermal_contrast"]
