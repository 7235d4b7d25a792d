"""The collision monitor: on a point mass, and on the simulated airframe with routes through obstacles."""

from dataclasses import replace

import numpy as np
import pytest
from local_maps import (
    EAST_VELOCITY,
    SIZE,
    START_POSITION,
    VOXEL_M,
    ZERO_VELOCITY,
    compute_velocity,
    make_local_map,
    make_wall,
)
from lockstep_missions import SMALL_ROOM, override_scenario
from map_builders import RADIUS_M, compute_surface_distances, make_door_wall, make_scenario, make_sphere_capsules

from mint_ros.campaign.score import read_ground_truth, score_run
from mint_ros.core import airframe
from mint_ros.flight.collision_monitor import LOCAL_MAP_TIMEOUT_S, SMOKE_SPEED_MPS, CollisionMonitor
from mint_ros.flight.controller import FlightController
from mint_ros.localization.pose_filter import FILTERED_NOISE_M
from mint_ros.messages import Odometry, Route, Voxel
from mint_ros.mission.perception_component import Perception
from mint_ros.settings import Settings
from mint_ros.sim.simulator import Simulator

STEP_S, RESPONSE_S = 0.05, 0.15


def fly_point_mass(local_map, start, get_desired, duration_s, seed=0, noise_m=FILTERED_NOISE_M):
    """Return the (n, 3) true positions of a drone with a lagging response and limited acceleration."""
    monitor, rng = CollisionMonitor(local_map), np.random.default_rng(seed)
    positions, velocity = [np.array(start, float)], ZERO_VELOCITY
    for _ in range(round(duration_s / STEP_S)):
        measured_position = positions[-1] + rng.normal(0, noise_m, 3)
        setpoint = monitor.compute_safe_velocity(
            get_desired(measured_position), measured_position, velocity, 0.0
        ).velocity
        acceleration = (setpoint - velocity) / RESPONSE_S
        acceleration /= max(np.linalg.norm(acceleration) / airframe.MAX_ACCELERATION_MPS2, 1.0)
        positions.append(positions[-1] + velocity * STEP_S + acceleration * STEP_S**2 / 2)
        velocity = velocity + acceleration * STEP_S
    return np.array(positions)


@pytest.mark.parametrize("state", [Voxel.OCCUPIED, Voxel.UNKNOWN])
@pytest.mark.parametrize("distance", [0.3, 0.5, 0.8, 1.2])
def test_safe_speed_allows_stopping_before_obstacle(state, distance):
    speed = compute_velocity(make_local_map(make_wall(distance), state=state))[0]
    assert speed**2 / (2 * 3.0) <= max(distance - 0.25, 0)


@pytest.mark.parametrize("state", [Voxel.OCCUPIED, Voxel.UNKNOWN])
@pytest.mark.parametrize("seed", range(4))
def test_no_collision_with_random_boxes_at_max_speed(state, seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform((3, 1, 0), (5, 4, 2), (4, 3)).round(1)
    boxes = [(low, np.minimum(low + rng.uniform(0.2, 1.2, 3).round(1), SIZE)) for low in corners]
    local_map, scenario = make_local_map(*boxes, state=state), make_scenario(SIZE, *boxes)
    for low, high in boxes:

        def get_desired(position, target=(low + high) / 2):
            return 2 * (target - position) / np.linalg.norm(target - position)

        trajectory = fly_point_mass(local_map, (0.6, 3, 1.4), get_desired, 5.0, seed)
        # Unknown space is no surface, so the hull may graze it by a fraction of a voxel.
        min_distance_m = RADIUS_M if state is Voxel.OCCUPIED else RADIUS_M - VOXEL_M / 2
        assert min_distance_m < compute_surface_distances(scenario, trajectory).min() < RADIUS_M + 0.2


@pytest.mark.parametrize("width_m, offset_m", [(0.7, -0.12), (0.7, 0.2), (0.76, 0.0), (0.76, -0.25), (0.9, 0.3)])
def test_monitor_slows_and_centres_drone_in_door(width_m, offset_m):
    boxes = make_door_wall(SIZE, 3.03, 3.04, width_m)
    trajectory = fly_point_mass(
        make_local_map(*boxes), (0.8, 3.04 + offset_m, 1.4), lambda position: EAST_VELOCITY, 6.0
    )
    assert trajectory[-1, 0] > 4.5
    trajectory = trajectory[trajectory[:, 0] < 4.5]
    assert compute_surface_distances(make_scenario(SIZE, *boxes), trajectory).min() > RADIUS_M + 0.02
    speeds = np.diff(trajectory[:, 0]) / STEP_S
    assert speeds[abs(trajectory[1:, 0] - 2.9) < 0.3].min() < 0.75 * speeds.max()


def test_monitor_stops_before_too_narrow_door_and_reports_obstacle():
    boxes = make_door_wall(SIZE, 3.0, 3.0, 0.52)
    local_map = make_local_map(*boxes)
    trajectory = fly_point_mass(local_map, (0.8, 3.05, 1.4), lambda position: EAST_VELOCITY, 6.0)
    assert trajectory[:, 0].max() < 3.0
    assert compute_surface_distances(make_scenario(SIZE, *boxes), trajectory).min() > RADIUS_M
    obstacle = (
        CollisionMonitor(local_map).compute_safe_velocity(EAST_VELOCITY, trajectory[-1], ZERO_VELOCITY, 0.0).obstacle
    )
    assert obstacle == pytest.approx((3.0, 3.0, 1.4), abs=0.4)


def test_speed_is_limited_in_smoke_but_not_in_free_space():
    np.testing.assert_allclose(compute_velocity(make_local_map()), EAST_VELOCITY)
    assert compute_velocity(make_local_map(in_smoke=True))[0] == pytest.approx(SMOKE_SPEED_MPS)


def test_monitor_deflects_below_unknown_space_without_floor_collision():
    def make_overhang(height_m):
        local_map = make_local_map(((0, 0, 0), (6, 6, 0.05)))
        local_map.voxels[32:, :, round(10 * height_m) + 2 :] = Voxel.UNKNOWN
        return local_map

    velocity = compute_velocity(make_overhang(1.4), position=np.array([3.05, 3.0, 1.4]))
    assert velocity[0] > 0.3 and velocity[2] < 0
    trajectory = fly_point_mass(make_overhang(0.3), (2.0, 3.0, 0.45), lambda position: EAST_VELOCITY, 4.0)
    assert trajectory[:, 2].min() > 0.05 + RADIUS_M
    assert trajectory[:, 0].max() < 3.2


def test_stale_local_map_gives_zero_velocity():
    assert not compute_velocity(make_local_map(), now=LOCAL_MAP_TIMEOUT_S + 0.1).any()


def test_monitor_allows_only_outward_motion_in_keep_out_zone():
    fire = make_local_map(keep_out=make_sphere_capsules([3.5, 3.0, 1.4, 1.0]))
    assert compute_velocity(fire)[0] <= 0
    assert np.diff(fly_point_mass(fire, START_POSITION, lambda position: -EAST_VELOCITY, 0.6)[:, 0])[-1] / STEP_S < -1


def test_monitor_allows_flight_above_keep_out_capsule():
    local_map = make_local_map(keep_out=np.float32([[3, 0, 0.15, 3, 6, 0.15, 1.0]]))
    assert fly_point_mass(local_map, (0.8, 3, 1.6), lambda position: EAST_VELOCITY, 4.0)[-1, 0] > 5
    x, _, z = fly_point_mass(local_map, (0.8, 3, 0.6), lambda position: EAST_VELOCITY, 4.0).T
    assert np.hypot(x - 3, z - 0.15).min() > 0.97


def test_monitor_retreats_from_margin_against_desired_velocity():
    x = fly_point_mass(
        make_local_map(make_wall(0.26)), START_POSITION, lambda position: EAST_VELOCITY, 2.0, noise_m=0.0
    )[:, 0]
    assert x.max() <= START_POSITION[0]
    assert START_POSITION[0] - 0.15 < x[-1] < START_POSITION[0] - 0.02


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_routes_through_obstacles_cause_no_fault(tmp_path, seed):
    people = [{"id": "standing", "at": [3.8, 1.0], "yaw_deg": 0, "pose": "standing"}]
    scenario = override_scenario(SMALL_ROOM, people=people, fires=[{"at": [1.5, 5.8, 1.5], "radius": 1.2}])
    settings, rng = Settings(out=tmp_path, detector="thermal", seed=seed), np.random.default_rng(seed)
    components = [
        Simulator(scenario, settings),
        *(component(scenario.brief, settings) for component in (Perception, FlightController)),
    ]
    targets = [(3.8, 1.0, 1.4), (1.5, 5.8, 1.5), (9.0, 2.0, 1.4), (-3.0, 2.0, 1.4), (4.0, 4.0, 6.0), (2.0, -4.0, 1.0)]
    position = np.array([*scenario.home.at, 0.2])
    for tick in range(800):
        if tick % 80 == 0:
            target = np.array(targets[rng.integers(len(targets))] if tick else (*scenario.home.at, 1.4))
            yaw = np.arctan2(*(target - position)[1::-1])
            components[2].receive(Route(tick * 0.05, np.array([position, target]), np.full(2, yaw)))
        for component in components:
            for message in component.step(tick * 0.05):
                position = getattr(message, "position", position)
                for subscriber in components:
                    if isinstance(message, subscriber.listens):
                        subscriber.receive(message)
    components[0].close()
    (tmp_path / "report.json").write_text('{"people": [], "questions": []}')
    assert score_run(scenario, tmp_path).faults == ["still in the air"]
    assert np.ptp(read_ground_truth(tmp_path)[:, 1:3], axis=0).max() > 1.5


def test_touchdown_speed_limit_includes_horizontal_velocity():
    low, desired = np.array([*START_POSITION[:2], 0.3]), np.array([1.5, 0, -0.3])
    assert np.linalg.norm(compute_velocity(make_local_map(), desired, low, is_landing=True)) == pytest.approx(0.4)


def test_floor_is_an_obstacle_except_while_landing():
    local_map, low, down = (
        make_local_map(((0, 0, 0), (6, 6, 0.05))),
        np.array([*START_POSITION[:2], 0.33]),
        np.array([0, 0, -1.0]),
    )
    assert compute_velocity(local_map, down, low)[2] >= 0
    assert compute_velocity(local_map, down, low, is_landing=True)[2] == pytest.approx(-0.4)


@pytest.mark.parametrize("seed", range(5))
def test_drone_reaches_goal_from_inside_surface_margin(seed):
    shelf = make_local_map(((2, 2, 0), (4, 4, 1.12)))  # its top is 0.28 m below the drone
    goal = START_POSITION + 1.8 * np.array([np.cos(seed), np.sin(seed), 0])
    trajectory = fly_point_mass(shelf, START_POSITION, lambda position: 2 * (goal - position), 6.0, seed, noise_m=0.02)
    assert trajectory[:, 2].min() > 1.12 + RADIUS_M
    assert np.linalg.norm(trajectory[-1] - goal) < 0.15


def test_route_ending_at_furniture_height_is_not_treated_as_landing():
    table = np.array([(x, y, 0.75) for x in np.arange(2, 3.1, 0.05) for y in np.arange(2, 4, 0.05)], np.float32)
    controller, position = FlightController(SMALL_ROOM.brief, Settings()), np.array([3.0, 3.0, 1.06])
    controller.receive(Odometry(0.0, position, np.zeros(3), 0.0))
    controller.receive(replace(make_local_map(), points=table, ground_z=0.75))
    controller.receive(Route(0.0, np.array([position, [3.5, 3.0, 0.75]]), np.zeros(2)))
    setpoint, *_ = controller.step(0.0)
    assert setpoint.velocity[0] > 0.1
    assert setpoint.velocity[2] > -0.06
