"""People, fires and drift on any storey, on furniture and at any camera pitch."""

import math

import numpy as np
import pytest
from detection_scenes import SCENE_CENTRE, make_decoy, make_hall, make_person, make_solid

from mint_ros.core.geometry import compute_camera_pose
from mint_ros.perception.drift import DriftEstimator
from mint_ros.perception.fire import FireMap
from mint_ros.perception.neural_detection import Detection2D, backproject_detection, project_body
from mint_ros.perception.people import PeopleFinder
from mint_ros.perception.thermal_detection import detect_warm_objects
from mint_ros.perception.traversed_path import TraversedPath
from mint_ros.perception.view import View
from mint_ros.perception.wall_extraction import extract_walls
from mint_ros.settings import Settings
from mint_ros.sim.sensors import Sensors

UPPER_Z = 2.7
SLAB = make_solid([0, 0, UPPER_Z - 0.2], [24, 24, UPPER_Z], "slab")
BED = make_solid([10.9, 11.4, UPPER_Z], [13.1, 12.6, UPPER_Z + 0.55], "furniture")
STAIRS = [make_solid([11.7 - 0.28 * step, 11.4, 0], [13, 12.6, 0.18 * (6 - step)], "stair") for step in range(6)]


def make_building(**overrides):
    return make_hall(format=2, size=[24, 24, 6], **overrides)


def render_view(sensors, position, yaw, pitch, t=0.0, error=(0, 0, 0), **heights):
    frame = sensors.frame(position, yaw, t=t, pitch=pitch)
    return View(frame, compute_camera_pose(np.add(position, error), yaw, pitch), **heights)


def inspect_target(detector, sensors, target, bearing, elevation_deg, distance=2.2, start_s=0.0, **heights):
    """Pass `detector` 3 s of views that are centred on `target`, and return the last one."""
    elevation = math.radians(elevation_deg)
    direction = [math.cos(bearing) * math.cos(elevation), math.sin(bearing) * math.cos(elevation), math.sin(elevation)]
    position = target + distance * np.array(direction)
    for index in range(15):
        view = render_view(sensors, position, bearing + math.pi, -elevation, start_s + 0.2 * index, **heights)
        detector.update(view)
    return view


def make_finder():
    return PeopleFinder(Settings(detector="thermal"))


def compute_clearances(capsules, points):
    """Return the distance from each of the (n, 3) points to the nearest capsule's surface; negative inside."""
    axes = capsules[:, 3:6] - capsules[:, :3]
    offsets = np.reshape(points, (-1, 1, 3)) - capsules[:, :3]
    fractions = ((offsets * axes).sum(axis=2) / (axes**2).sum(axis=1)).clip(0, 1)
    return (np.linalg.norm(offsets - fractions[..., None] * axes, axis=2) - capsules[:, 6]).min(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("elevation_deg", [15, 40, 75])
@pytest.mark.parametrize(
    ("pose", "base_z", "solids"),
    [
        ("lying", UPPER_Z, [SLAB]),
        ("standing", UPPER_Z, [SLAB]),
        ("lying", UPPER_Z + 0.55, [SLAB, BED]),
        ("sitting", UPPER_Z + 0.55, [SLAB, BED]),
        ("sitting", 1.08, STAIRS),
    ],
    ids=["lying upstairs", "standing upstairs", "lying on a bed", "sitting on a bed", "sitting on stairs"],
)
def test_person_is_located_on_a_surface_of_unknown_height(pose, base_z, solids, elevation_deg):
    scenario = make_building(people=[make_person(pose, 0) | {"base_z": base_z}], solids=solids)
    finder, (subject,) = make_finder(), scenario.people
    inspect_target(finder, Sensors(scenario), subject.centre, 2.0, elevation_deg)
    (track,) = finder.tracks
    # From overhead, a standing person's outline is too small for the shape classifier.
    assert track.inspected and track.confidence >= (0.5 if (pose, elevation_deg) == ("standing", 75) else 0.9)
    assert math.dist(track.position, subject.centre) < 0.3
    assert (track.size[2] < 0.4) == (pose == "lying")
    assert compute_clearances(finder.get_keep_out_capsules(), subject.axis).max() <= -0.8


def test_drone_can_fly_over_a_lying_person_through_a_door():
    scenario, finder = make_building(people=[make_person()]), make_finder()
    for elevation_deg in (10, 35):
        inspect_target(finder, Sensors(scenario), scenario.people[0].centre, 1.0, elevation_deg)
        assert compute_clearances(finder.get_keep_out_capsules(), (*SCENE_CENTRE, 1.5)) > 0


def test_person_whose_legs_are_occluded_stands_on_the_storeys_floor():
    counter = make_solid([12.4, 10, UPPER_Z], [12.9, 14, UPPER_Z + 0.9], "furniture")
    scenario = make_building(people=[make_person("standing") | {"base_z": UPPER_Z}], solids=[SLAB, counter])
    view = render_view(Sensors(scenario), (14.5, 12, UPPER_Z + 1.4), math.pi, -0.2, storey_heights=(0.0, UPPER_Z))
    (detection,) = detect_warm_objects(view)
    assert detection.body.base_z == pytest.approx(UPPER_Z) and not detection.is_fully_visible


def test_people_above_each_other_get_separate_tracks():
    people = [make_person("standing"), make_person("lying") | {"id": "upstairs", "base_z": UPPER_Z}]
    scenario, finder = make_building(people=people, solids=[SLAB]), make_finder()
    for index, subject in enumerate(scenario.people):
        inspect_target(finder, Sensors(scenario), subject.centre, 1.0, 25, start_s=3.0 * index)
    assert all(track.inspected and track.confidence >= 0.9 for track in finder.tracks)
    expected = [subject.centre for subject in scenario.people]
    np.testing.assert_allclose([track.position for track in finder.tracks], expected, atol=0.3)


@pytest.mark.parametrize("elevation_deg", [15, 40, 75])
def test_heater_on_furniture_is_rejected(elevation_deg):
    heater = make_decoy("heater", (1.5, 0.5, 0.3)) | {"base_z": UPPER_Z + 0.55}
    finder, sensors = make_finder(), Sensors(make_building(decoys=[heater], solids=[SLAB, BED]))
    inspect_target(finder, sensors, np.array([*SCENE_CENTRE, UPPER_Z + 0.7]), 2.0, elevation_deg)
    assert [track.confidence < 0.15 for track in finder.tracks] == [True]


@pytest.mark.parametrize("elevation_deg", [25, 60])
def test_colour_detection_is_separated_from_the_bed_and_the_wall(elevation_deg):
    wall = make_solid([8, 11.2, UPPER_Z], [16, 11.4, 6], "wall")
    scenario = make_building(people=[make_person("lying", 0) | {"base_z": UPPER_Z + 0.55}], solids=[SLAB, BED, wall])
    view = inspect_target(FireMap(), Sensors(scenario), scenario.people[0].centre, 1.0, elevation_deg)
    (expected,) = detect_warm_objects(view)
    body = backproject_detection(view, Detection2D(project_body(view, expected.body), 0.9)).body
    assert math.dist(body.centre, expected.body.centre) < 0.2 and body.height < 0.4


def test_person_behind_smoke_is_located_on_the_drones_storey():
    smoke = {"min": [13.5, 8, UPPER_Z], "max": [16, 16, 6], "density": 3}
    scenario = make_building(people=[make_person() | {"base_z": UPPER_Z}], solids=[SLAB], smoke=[smoke])
    view = render_view(Sensors(scenario), (16.5, 12, UPPER_Z + 1.4), math.pi, -0.5, storey_heights=(0.0, UPPER_Z))
    (detection,) = detect_warm_objects(view)
    assert not detection.has_depth and math.dist(detection.body.centre, scenario.people[0].centre) < 0.6


@pytest.mark.parametrize("elevation_deg", [-45, 40])
def test_keep_out_of_a_fire_extends_upward(elevation_deg):
    centre, fire_map = np.array([*SCENE_CENTRE, 3.0]), FireMap()
    sensors = Sensors(make_building(fires=[{"at": centre.tolist(), "radius": 1.2}]))
    inspect_target(fire_map, sensors, centre, 1.0, elevation_deg, distance=3.0)
    (sphere,), (capsule,) = fire_map.get_spheres(), fire_map.get_keep_out_capsules()
    np.testing.assert_allclose(sphere, [*centre, 1.55], atol=0.15)
    np.testing.assert_allclose(capsule, [*sphere[:3], *(sphere[:3] + np.array([0, 0, 1.5])), sphere[3]], atol=1e-5)


def test_capsule_shrinks_only_for_a_trajectory_within_its_tolerance():
    traversed_path = TraversedPath()
    for x in np.arange(0, 10, 0.11):
        traversed_path.add_position(np.array([x, 0, 1.1]))
    capsules = np.array([[2, 0, z, 4, 0, z, 1.0] for z in (0.15, 0.6, 3.0)])
    assert traversed_path.shrink_capsules(capsules, 0.17)[:, 6] == pytest.approx([0.92, 1.0, 1.0], abs=0.01)


@pytest.mark.parametrize("pitch_deg", [-80, -50, -10, 45, 60])
def test_only_walls_are_scanned_at_any_pitch(pitch_deg):
    sensors, pitch = Sensors(make_building(solids=[SLAB])), math.radians(pitch_deg)
    assert len(extract_walls(render_view(sensors, (*SCENE_CENTRE, 1.8 if pitch > 0 else 0.8), 0.0, pitch))) == 0
    walls = extract_walls(render_view(sensors, (22.9, 12, 1.4), 0.0, pitch))
    assert len(walls) > 0
    np.testing.assert_allclose(walls[:, [0, 3]], [(1.1, -1)] * len(walls), atol=0.02)


def test_wall_of_another_storey_does_not_move_the_shift():
    upper_wall = make_solid([23.96, 0, UPPER_Z], [24, 24, 6], "wall")
    sensors, estimator = Sensors(make_building(solids=[SLAB, upper_wall])), DriftEstimator(jitter_m=0.008)
    for z in [2.0] * 5 + [3.2] * 30:
        estimator.correct_pose(render_view(sensors, (22, 12, z), 0.0, -0.2, storey_heights=(0.0, UPPER_Z)))
    assert abs(estimator.shift[0]) < 0.003


@pytest.mark.slow
def test_drift_is_corrected_in_small_steps_with_a_tilting_camera():
    sensors = Sensors(make_hall(size=[5, 5, 2.6]))
    estimator, rng, shifts = DriftEstimator(jitter_m=0.008), np.random.default_rng(0), []
    for step in range(500):  # 0.2 m each, on a circle
        angle, drift = 0.2 * step, np.array([0.0016, -0.0012, 0]) * 0.2 * step
        position, pitch = (2.5 + math.cos(angle), 2.5 + math.sin(angle), 1.4), -0.2 + 1.15 * math.sin(step / 9)
        estimator.correct_pose(render_view(sensors, position, angle, pitch, error=drift + rng.normal(0, 0.006, 3)))
        shifts.append(estimator.shift)
    assert np.linalg.norm(drift) > 0.19 and np.linalg.norm(drift + estimator.shift) < 0.02
    assert np.linalg.norm(np.diff(shifts, axis=0), axis=1).max() < 0.007


TABLE = make_solid([11.0, 11.4, 0], [13.0, 12.6, 0.74], "furniture")


def make_smoky_building(people, density=1.9):
    smoke = {"min": [6, 6, 0], "max": [15, 18, 6], "density": density}
    return make_building(people=people, solids=[TABLE], smoke=[smoke])


def test_person_on_furniture_in_smoke_is_triangulated():
    scenario = make_smoky_building([make_person("sitting", 0) | {"base_z": 0.74}])
    finder, sensors, (subject,) = make_finder(), Sensors(scenario), scenario.people
    for index, bearing in enumerate(np.linspace(1.0, 2.4, 30)):
        position = [12 + 2.6 * math.cos(bearing), 12 + 2.6 * math.sin(bearing), 1.4]
        finder.update(render_view(sensors, position, bearing + math.pi, -0.2, 0.2 * index))
    (track,) = [track for track in finder.tracks if track.confidence > 0.15]
    assert math.dist(track.position, subject.centre) < 0.5


@pytest.mark.parametrize("distance", [1.3, 1.4])
def test_keep_out_covers_a_body_of_which_only_the_feet_have_depth(distance):
    scenario = make_smoky_building([make_person("sitting", 0) | {"base_z": 0.74}])
    finder, (subject,) = make_finder(), scenario.people
    inspect_target(finder, Sensors(scenario), subject.centre, 0.5, 10, distance)
    assert compute_clearances(finder.get_keep_out_capsules(), subject.axis).max() < -0.8


def test_bearing_of_another_person_does_not_move_a_measured_one():
    lying = {"id": "lying", "at": [16.5, 12], "yaw_deg": 90}
    scenario = make_smoky_building([make_person("sitting", 0) | {"base_z": 0.74}, lying])
    finder, sensors = make_finder(), Sensors(scenario)
    inspect_target(finder, sensors, scenario.people[1].centre, 0.8, 50)
    (before,) = [track for track in finder.tracks if track.confidence > 0.9]
    for index in range(300):  # the distance flown makes the measurement's weight decay
        finder.update(render_view(sensors, [8.5, 12 + 0.3 * (-1) ** index, 1.4], 0.0, -0.2, 5 + 0.2 * index))
    (after,) = [track for track in finder.tracks if track.id == before.id]
    assert after.position == pytest.approx(before.position, abs=0.05)
