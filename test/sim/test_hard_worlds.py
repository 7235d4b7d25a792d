"""Difficult scenarios: how the simulator implements their keys, and how the drone handles them."""

import math
from dataclasses import replace

import numpy as np
import pytest
from lockstep_missions import SMALL_ROOM, override_scenario, run_mission
from map_builders import build_true_grid, get_cell_centres, make_navigator, make_scenario, make_sphere_capsules

from mint_ros.core.geometry import Box, compute_camera_pose
from mint_ros.elicit.messages import Proposition
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.mapping.grid import FREE, SEARCHED, CellGrid
from mint_ros.messages import Battery, FlightState, Floor, FloorMap, Odometry, Phase, Track, Tracks
from mint_ros.mission.executive import MissionExecutive
from mint_ros.mission.track_classifier import TrackClassifier
from mint_ros.perception.bounding_capsule import BoundingCapsule
from mint_ros.perception.depth_filter import remove_speckle
from mint_ros.perception.detection import Detection
from mint_ros.perception.motion_classifier import MotionClassifier
from mint_ros.perception.tracker import Tracker
from mint_ros.perception.view import View
from mint_ros.planning.region_names import RegionNamer
from mint_ros.settings import Settings
from mint_ros.sim.buildings.generator import generate_scenario
from mint_ros.sim.ground_truth import get_ground_truth_answer
from mint_ros.sim.odometry_noise import OdometryNoiseModel
from mint_ros.sim.planar_transform import PlanarTransform
from mint_ros.sim.scenario import SensorFaults, Walker
from mint_ros.sim.sensors import Sensors, frame_at
from mint_ros.sim.walkers import MIN_DRONE_DISTANCE_M, WalkerState

HALL = override_scenario(SMALL_ROOM, solids=[], smoke=[], fires=[], decoys=[], people=[])
CAMERA_POSITION = np.array([2.0, 4.0, 1.4])


@pytest.mark.parametrize("seed", range(5))
def test_planar_transform_inverse_round_trips(seed):
    rng = np.random.default_rng(seed)
    source, target, points = rng.normal(size=2), rng.normal(size=2), rng.normal(size=(7, 3))
    transform = PlanarTransform.from_point_pair(source, target, rng.uniform(-7, 7))
    assert transform.transform_points(source) == pytest.approx(target)
    assert transform.inverse.transform_points(transform.transform_points(points)) == pytest.approx(points)


@pytest.mark.slow
def test_rotated_building_uses_map_frame_for_brief_queries_and_flight(tmp_path):
    """A 90° rotation maps (x, y) in the 10 by 8 m room to (8 - y, x)."""
    rotated_90 = override_scenario(SMALL_ROOM, angle_deg=90)
    assert (rotated_90.brief.size, rotated_90.brief.home.at, rotated_90.brief.home.yaw_deg) == (
        (8, 10, 3),
        (6, 1.5),
        90,
    )

    def get_true_answer(kind, box_min, box_max, *points):
        return get_ground_truth_answer(
            Proposition("", kind, "", regions=(Box(box_min, box_max),), points=points), rotated_90
        )

    assert get_true_answer("person_in", (5, 7, 0), (7, 9, 3)) and not get_true_answer("person_in", (7, 1, 0), (9, 3, 3))
    endpoints = (6, 3, 1.4), (6, 7, 1.4)
    assert get_true_answer("blocked", (4.5, 0, 0), (8, 10, 3), *endpoints) and not get_true_answer(
        "blocked", (0, 0, 0), (8, 10, 3), *endpoints
    )

    result = run_mission(tmp_path, rotated_35 := override_scenario(SMALL_ROOM, angle_deg=35))
    assert not result.score.failures
    assert (
        math.dist(result.report["people"][0]["position"], rotated_35.get_map_transform().transform_points((8, 2, 0.15)))
        < 0.4
    )


def test_smoke_spreads_to_its_limit():
    smoke = {"min": [7, 0, 0], "max": [9, 8, 3], "density": 50, "spread_mps": 0.1, "spread_m": 2}
    sensors = Sensors(override_scenario(HALL, smoke=[smoke]))
    ranges = [np.median(sensors.frame(CAMERA_POSITION, 0.0, t=t).depth.pixels[44:46, 70:90]) for t in (0, 10, 20, 99)]
    assert ranges == pytest.approx([5, 4, 3, 3], abs=0.15)


def test_odometry_drift_increases_in_smoke():
    def compute_drift(in_smoke):
        noise_model = OdometryNoiseModel(np.zeros(3), 0, SensorFaults(drift_in_smoke=0.1))
        return noise_model.measure_state(0, np.array([10.0, 0, 0]), np.zeros(3), 0, in_smoke).position - (10, 0, 0)

    assert [np.linalg.norm(compute_drift(is_in_smoke)) for is_in_smoke in (False, True)] == pytest.approx(
        [0.02, 1.02], abs=0.07
    )


def test_open_air_shows_sky_in_every_camera():
    frame = frame_at(
        override_scenario(HALL, open_air=[{"min": [0, 0, 0], "max": [10, 8, 3]}]), CAMERA_POSITION, 0.0, colour=True
    )
    assert np.isposinf(frame.depth.pixels[:40]).all() and np.isfinite(frame.depth.pixels[80:]).all()
    assert frame.thermal.pixels[:40].max() < 12
    assert np.ptp(frame.colour.pixels[:100, :, 2]) < 5


def test_depth_filter_removes_false_returns_and_preserves_thin_pipe():
    pipe_scenario = override_scenario(HALL, solids=[{"kind": "pipe", "min": [4, 3.98, 0], "max": [4.03, 4.01, 3]}])
    clean, speckled = (
        frame_at(override_scenario(pipe_scenario, flaws={"false_returns": fraction}), CAMERA_POSITION, 0.0)
        for fraction in (0, 0.005)
    )
    filtered = remove_speckle(View(speckled, compute_camera_pose(CAMERA_POSITION, 0.0))).frame

    def count_false_returns(frame):
        return (frame.depth.pixels < 0.7 * clean.depth.pixels.clip(0, 8)).sum()

    assert count_false_returns(speckled) > 20 and count_false_returns(filtered) <= 2
    assert (filtered.depth.pixels[:70] < 2.6).any(axis=1).mean() > 0.95


def test_depth_filter_removes_false_returns_in_smoke():
    smoke = [{"min": [0, 0, 0], "max": [10, 8, 3], "density": 2}]
    frame = frame_at(override_scenario(HALL, smoke=smoke, flaws={"false_returns": 0.005}), CAMERA_POSITION, 0.0)
    filtered = remove_speckle(View(frame, compute_camera_pose(CAMERA_POSITION, 0.0))).frame
    assert (frame.confidence == 255).sum() > 50 and (filtered.confidence == 255).sum() <= 2


def test_pedestrian_reverses_at_path_end_and_near_drone():
    def simulate_x_positions(drone_position):
        pedestrian_state = WalkerState(Walker(path=((0, 0), (6, 0))), np.random.default_rng(0))
        return [
            pedestrian_state.advance_by(0.05, np.array(drone_position)) or pedestrian_state.position[0]
            for _ in range(260)
        ]

    free, blocked = simulate_x_positions((3, 5, 1.4)), simulate_x_positions((5, 0, 1.4))
    assert (max(free), min(free[150:])) == pytest.approx((6, 0))
    assert max(blocked) == pytest.approx(5 - MIN_DRONE_DISTANCE_M, abs=0.06)


def test_pedestrian_aligns_in_colour_and_thermal_images():
    sensors = Sensors(override_scenario(HALL, walkers=[{"path": [[5, 5], [5, 1]]}]))
    before = sensors.frame(CAMERA_POSITION, 0.0, colour=True)
    sensors.walker_capsules = WalkerState(Walker(path=((5, 5), (5, 1))), np.random.default_rng(0)).get_capsules()
    after = sensors.frame(CAMERA_POSITION, 0.0, colour=True)
    sensors.close()
    changed_pixels = np.argwhere(abs(after.colour.pixels.astype(int) - before.colour.pixels).max(axis=2) > 30)
    assert changed_pixels.mean(axis=0) / 4 == pytest.approx(np.argwhere(after.thermal.pixels > 25).mean(axis=0), abs=4)


@pytest.mark.slow
def test_walking_firefighter_is_avoided_and_not_reported_as_a_casualty(tmp_path):
    result = run_mission(tmp_path, override_scenario(SMALL_ROOM, walkers=[{"path": [[6.5, 7], [9, 7]]}]))
    assert not result.score.failures
    assert any(track.walking for track in result.last_messages[Tracks].tracks)


@pytest.mark.slow
def test_undercounted_briefing_does_not_end_search(tmp_path):
    people = [*SMALL_ROOM.model_dump(mode="json")["people"], {"id": "visitor", "at": [8.5, 6.8], "pose": "sitting"}]
    assert not run_mission(tmp_path, override_scenario(SMALL_ROOM, people=people)).score.failures


@pytest.mark.slow
def test_floor_in_dense_smoke_is_not_reported_as_searched(tmp_path):
    smoke = {"min": [6, 0, 0], "max": [10, 4, 3], "density": 4}
    floor_map = run_mission(
        tmp_path, override_scenario(SMALL_ROOM, smoke=[smoke], people=[], battery_s=60)
    ).last_messages[FloorMap]
    assert not (floor_map.floor[0, 36:, :14] == Floor.SEEN).any()


@pytest.mark.parametrize("seed", range(3))
def test_misleading_world_has_undercount_and_wrong_last_seen(seed):
    scenario = generate_scenario(seed, scale=0.5, world="misleading")
    (last_seen,) = scenario.briefing.last_seen
    assert scenario.briefing.missing == len(scenario.people) - 1 > 0
    assert min(math.dist(last_seen.at, person.at) for person in scenario.people) > last_seen.radius


@pytest.mark.slow
def test_every_difficulty_factor_is_generated():
    worlds = [generate_scenario(seed, scale=0.5, world="hard") for seed in range(8)]
    assert any(world.walkers for world in worlds) and any(world.angle_deg for world in worlds)
    assert any(world.flaws.false_returns for world in worlds) and any(world.flaws.drift_in_smoke for world in worlds)
    assert any(solid.kind == "pipe" for world in worlds for solid in world.solids)
    assert any(smoke.spread_mps for world in worlds for smoke in world.smoke)
    assert any(world.home.at[0] > yard.min[0] for world in worlds for yard in world.open_air)


@pytest.mark.parametrize(
    "overrides, expected_error",
    [
        ({"walkers": [{"path": [[3, 3], [30, 3]]}]}, r"walkers\[0\].path: is outside"),
        ({"walkers": [{"path": [[1.5, 2], [3, 3]]}]}, "starts on the pad"),
        ({"size": [290, 60, 3], "angle_deg": 45}, "angle_deg"),
    ],
)
def test_validation_error_names_invalid_key(overrides, expected_error):
    with pytest.raises(ValueError, match=expected_error):
        override_scenario(HALL, **overrides)


@pytest.mark.parametrize(
    "coordinates, expected_walking",
    [
        (np.arange(8) * 0.2, True),
        ([0.4, 0.6, 0.8, 0.6, 0.4, 0.2, 0], True),
        ([0, 0, 0, 0, 1, 1, 1, 1], False),
        ([0, 0.3, 0, 0.3, 0, 0.3, 0, 0.3], False),
    ],
    ids=["walk", "turn back", "jump to a neighbour", "noise"],
)
def test_only_steady_motion_is_classified_as_walking(coordinates, expected_walking):
    classifier = MotionClassifier()
    for step, x in enumerate(coordinates):
        body = BoundingCapsule(np.array([x, 0, 0.9]), np.array([0.2, 0]), 0.3, 1.8)
        classifier.add_detection(
            0.2 * step, Detection(body, (0, 0, 1, 1), is_fully_visible=True, is_centre_visible=True)
        )
    assert classifier.is_walking == expected_walking


def run_tracker(frames):
    """Return the tracks after `frames` at 5 Hz. Each frame is a list of (y, height, has_depth)."""
    tracker, frame = Tracker(), frame_at(HALL, CAMERA_POSITION, 0.0)
    for step, observations in enumerate(frames):
        bodies = [
            (BoundingCapsule(np.array([6, y, height / 2]), np.array([0.2, 0]), 0.3, height), is_ranged)
            for y, height, is_ranged in observations
        ]
        detections = [
            Detection(body, (0, 0, 1, 1), False, True, has_depth=has_depth, is_thermal=True)
            for body, has_depth in bodies
        ]
        tracker.add_detections(
            View(replace(frame, t=0.2 * step), compute_camera_pose(CAMERA_POSITION, 0.0)), detections, 0.0
        )
    return tracker.candidates


@pytest.mark.parametrize("has_depth", [True, False], ids=["clear air", "through smoke"])
@pytest.mark.parametrize("speed", [0.0, 0.6, 1.4])
def test_only_stationary_person_is_classified_as_casualty(speed, has_depth):
    coordinates = 3 + abs(0.2 * speed * np.arange(40) % 4 - 2)
    assert all(
        track.motion.may_be_walking == (speed > 0)
        for track in run_tracker([[(y, 1.7, has_depth)] for y in coordinates])
    )


def test_casualty_is_not_associated_with_nearby_pedestrian_track():
    pedestrian, casualty = run_tracker([[(y, 1.7, True)] for y in np.arange(2, 4, 0.2)] + [[(4.2, 0.9, False)]] * 5)
    assert pedestrian.motion.is_walking and not casualty.motion.is_walking
    assert casualty.body.centre[1] == pytest.approx(4.2)


def test_duplicate_tracks_are_reported_once_and_neighbours_separately():
    def count_reported_people(separation_m):
        classifier = TrackClassifier(RegionNamer(HALL.brief), OperatorAccuracyModel())
        tracks = [
            Track(track_id, (5.0, 4 + track_id * separation_m, 0.5), (0.5, 0.5, 1.0), 0.99, True, b"")
            for track_id in range(2)
        ]
        for now in range(2):
            classifier.update(tracks, [], {}, now)
        return len(classifier.people)

    assert (count_reported_people(0.3), count_reported_people(0.9)) == (1, 2)


def test_open_search_area_boundary_has_larger_margin_than_wall():
    def get_min_passable_x(grid):
        costs = make_navigator(HALL, grid, CAMERA_POSITION).costmap.costs
        return get_cell_centres(grid)[costs > 0][:, 0].min()

    open_grid = CellGrid(HALL.size)
    open_grid.flags[:] = FREE
    walled_x, open_x = (get_min_passable_x(grid) for grid in (build_true_grid(HALL), open_grid))
    assert walled_x == pytest.approx(0.5)
    assert open_x - walled_x == pytest.approx(0.3, abs=0.11)  # a whole number of cells


@pytest.mark.slow
def test_temporarily_blocked_door_does_not_end_search():
    scenario = make_scenario((16, 8, 3), ((5, 0, 0), (5.2, 4.4, 3)), ((5, 6.4, 0), (5.2, 8, 3)))
    planner, grid = MissionExecutive(scenario.brief, Settings()), build_true_grid(scenario)
    grid.flags[(get_cell_centres(grid)[..., 0] < 13) & (grid.flags == FREE)] |= SEARCHED
    floor = np.full((1, *grid.floor_shape), Floor.UNSEEN, np.uint8)
    floor[:, :65] = Floor.SEEN

    def get_status(t, *pedestrians):
        update = grid.make_update(t, keep_out=make_sphere_capsules(pedestrians))
        planner.receive(Odometry(t, np.array([2.0, 6.0, 1.4]), np.zeros(3), 0.0))
        planner.receive(Battery(t, 1.0))
        planner.receive(FlightState(t))
        planner.receive(FloorMap(t, 0.2, grid.storey_heights, floor, 0 * floor, floor > 255, update.fires))
        planner.receive(update)
        *_, status = planner.step(t)
        return status.phase, status.outcome

    # The drone either rechecks the opening or starts to return. Neither is final.
    assert get_status(0.0, (5.1, 5.4, 1.4, 1.7)) in [(Phase.SEARCHING, ""), (Phase.RETURNING, "searched_all_it_could")]
    statuses = [get_status(t, (5.1, 5.4, 1.4, 1.7)) for t in np.arange(0.5, 40, 0.5)]
    assert (Phase.RETURNING, "searched_all_it_could") in statuses
    assert get_status(42.0) == (Phase.SEARCHING, "")
