"""The thermal detector and the tracker, on simulated images."""

import math
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from detection_scenes import (
    SCENE_CENTRE,
    ViewGenerator,
    compute_standoff,
    make_approach_poses,
    make_decoy,
    make_facing_pose,
    make_hall,
    make_person,
    make_solid,
)

from mint_ros.core.geometry import Pinhole
from mint_ros.messages import Picture
from mint_ros.perception.people import PeopleFinder
from mint_ros.settings import Settings


def make_finder():
    return PeopleFinder(Settings(detector="thermal"))


def get_active_tracks(people_finder):
    return [track for track in people_finder.tracks if track.confidence >= 0.15]


def make_orbit_poses(distance, target=SCENE_CENTRE):
    return [make_facing_pose(bearing, distance, target) for bearing in np.arange(0, math.tau, 0.15)]


@pytest.mark.slow
@pytest.mark.parametrize("pose", ["lying", "sitting", "standing"])
@pytest.mark.parametrize("bearing", [0.5, 2.1, 3.7])
@pytest.mark.parametrize("distance", [1.7, 2.5])
def test_person_gets_one_confirmed_track_and_keep_out(pose, bearing, distance):
    scenario = make_hall(people=[make_person(pose)])
    people_finder = ViewGenerator(scenario).feed_views(
        make_finder(), make_approach_poses(bearing, end=distance, hover_s=1)
    )
    (track,) = people_finder.tracks
    assert track.inspected and track.confidence >= 0.8
    assert math.dist(track.position, scenario.people[0].centre) < 0.3
    assert compute_standoff(people_finder.get_keep_out_capsules(), scenario.people[0]) >= 0.8
    assert cv2.imdecode(np.frombuffer(track.picture, np.uint8), cv2.IMREAD_COLOR).shape == (360, 480, 3)


@pytest.mark.slow
@pytest.mark.parametrize("pose", ["lying", "sitting", "standing"])
def test_person_at_maximum_range_gets_uninspected_track(pose):
    generator = ViewGenerator(make_hall(people=[make_person(pose)]))
    for position in make_orbit_poses(make_finder().range_m):
        (track,) = get_active_tracks(generator.feed_views(make_finder(), [position] * 4))
        assert not track.inspected


@pytest.mark.parametrize("size", [(0.45, 0.45, 0.35), (1.7, 0.5, 0.3), (0.5, 0.7, 1.0), (0.5, 0.35, 1.75)])
def test_heater_of_any_size_is_rejected_outside_inspection_range(size):
    generator = ViewGenerator(make_hall(decoys=[make_decoy("heater", size)]))
    for bearing in (0.0, 0.7, 1.6):
        people_finder = generator.feed_views(make_finder(), make_approach_poses(bearing, end=3.2, hover_s=0.4))
        assert people_finder.tracks and not get_active_tracks(people_finder)
        assert people_finder.get_keep_out_capsules().shape == (0, 7)


def test_repeated_distant_views_do_not_raise_confidence():
    people_finder = ViewGenerator(make_hall(decoys=[make_decoy("heater", (0.3, 0.3, 0.25))])).feed_views(
        make_finder(), [make_facing_pose(0.3, 7.5)] * 100
    )
    assert [track.confidence for track in people_finder.raw_tracks] == [0.5]


def test_person_with_occluded_centre_is_not_inspected():
    scenario = make_hall(people=[make_person(yaw_deg=90)], solids=[make_solid([12.7, 11.7, 0], [12.9, 14, 3], "wall")])
    generator = ViewGenerator(scenario)
    people_finder = generator.feed_views(make_finder(), [make_facing_pose(0.0, 2.2)] * 15)
    assert [track.inspected for track in get_active_tracks(people_finder)] == [False]
    generator.feed_views(people_finder, [make_facing_pose(bearing, 2.2) for bearing in np.arange(0, -1.6, -0.1)])
    assert [track.inspected for track in get_active_tracks(people_finder)] == [True]


def test_occluding_post_does_not_split_track():
    scenario = make_hall(people=[make_person(yaw_deg=90)], solids=[make_solid([13.2, 11.8, 0], [13.5, 12.2, 3])])
    people_finder = ViewGenerator(scenario).feed_views(
        make_finder(), make_approach_poses(0.0, end=2.5) + make_orbit_poses(2.5)
    )
    assert len(get_active_tracks(people_finder)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("poses", [("lying", "lying"), ("sitting", "standing"), ("lying", "sitting")])
def test_adjacent_people_get_separate_tracks(poses):
    scenario = make_hall(people=[make_person(poses[0], 0, (12.0, 11.25)), make_person(poses[1], 0, (12.0, 12.75))])
    people_finder = ViewGenerator(scenario).feed_views(
        make_finder(), make_approach_poses(1.2, end=3, hover_s=0) + make_orbit_poses(3.0)
    )
    positions = sorted((track.position for track in get_active_tracks(people_finder)), key=lambda position: position[1])
    np.testing.assert_allclose(positions, [subject.centre for subject in scenario.people], atol=0.3)


def test_revisit_after_drift_updates_same_track():
    generator = ViewGenerator(make_hall(people=[make_person()]))
    people_finder = generator.feed_views(make_finder(), make_approach_poses(0.0))
    generator.feed_views(people_finder, [((1.0 + 20 * (lap % 2), 1.0, 1.4), -1.5) for lap in range(12)])
    generator.drift[:2] = (-0.3, 0.5)
    (track,) = generator.feed_views(people_finder, make_approach_poses(2.5)).tracks
    assert track.id == 1
    assert math.dist(track.position[:2], SCENE_CENTRE + generator.drift[:2]) < 0.2


def test_person_behind_smoke_is_unconfirmed_until_clear_view():
    smoke = {"min": [14.5, 8, 0], "max": [17, 16, 4], "density": 1.5}
    generator = ViewGenerator(make_hall(people=[make_person()], smoke=[smoke]))
    people_finder = generator.feed_views(make_finder(), [make_facing_pose(0.0, 6.0)] * 10)
    (track,) = people_finder.tracks
    assert 0.15 <= track.confidence < 0.8
    assert math.dist(track.position[:2], SCENE_CENTRE) < 0.6
    (track,) = get_active_tracks(generator.feed_views(people_finder, make_approach_poses(0.0, start=6.0)))
    assert track.id == 1 and track.inspected and track.confidence >= 0.8


def test_surfaces_heated_by_fire_are_rejected():
    forklift = make_solid([11, 11.4, 0], [13, 12.6, 2], "forklift")
    rack = make_solid([9, 14, 0], [12, 15, 3.4], "rack")
    generator = ViewGenerator(make_hall(fires=[{"at": [*SCENE_CENTRE, 1.5], "radius": 1.8}], solids=[forklift, rack]))
    people_finder = make_finder()
    for pose in make_orbit_poses(2.3)[20:] + make_orbit_poses(4.5) + make_orbit_poses(7.0):
        assert not get_active_tracks(generator.feed_views(people_finder, [pose]))


def test_depth_and_thermal_resolutions_may_differ():
    generator, people_finder = ViewGenerator(make_hall(people=[make_person()])), make_finder()
    for pose in make_approach_poses(1.0):
        view = generator.render_view(*pose)
        depth, confidence = (
            np.kron(image, np.ones((2, 2), image.dtype)) for image in (view.frame.depth.pixels, view.frame.confidence)
        )
        frame = replace(view.frame, depth=Picture(depth, Pinhole.from_fov(320, 240)), confidence=confidence)
        (searched_view,) = people_finder.update(replace(view, frame=frame))
        assert searched_view.frame is frame
    (track,) = people_finder.tracks
    assert track.inspected and track.confidence >= 0.8


def test_view_without_required_image_is_not_marked_searched():
    view = ViewGenerator(make_hall()).render_view(*make_facing_pose(0.0, 3.0))
    assert make_finder().update(replace(view, frame=replace(view.frame, thermal=None))) == []


@pytest.mark.slow
def test_thermal_detector_does_not_import_torch():
    program = (
        "import sys; from mint_ros.perception.people import PeopleFinder, Settings;"
        "PeopleFinder(Settings(detector='thermal')); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("pose", ["sitting", "standing"])
def test_person_in_front_of_fire_is_detected(pose):
    scenario = make_hall(
        people=[make_person(pose)], fires=[{"at": [SCENE_CENTRE[0] - 3.5, SCENE_CENTRE[1], 0.9], "radius": 1.8}]
    )
    people_finder = ViewGenerator(scenario).feed_views(make_finder(), make_approach_poses(0.0, start=4.0))
    (track,) = get_active_tracks(people_finder)
    assert track.inspected and track.confidence >= 0.8
    assert compute_standoff(people_finder.get_keep_out_capsules(), scenario.people[0]) >= 0.8
