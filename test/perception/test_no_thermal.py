"""A drone with no thermal camera, and one that is larger or has a slow detector."""

import numpy as np
import pytest
from local_maps import compute_velocity, make_local_map, make_wall
from lockstep_missions import SMALL_ROOM, WAREHOUSE, override_scenario, run_mission

from mint_ros.core.geometry import REST_PITCH_RAD, compute_camera_pose
from mint_ros.mapping.grid import SMOKE, merge_updates
from mint_ros.messages import GimbalState, MapUpdate, Odometry, Surroundings
from mint_ros.mission.perception_component import MIN_SPEED_LIMIT_MPS, Perception
from mint_ros.perception import colour_flame_detection, owl
from mint_ros.perception.fire import FireMap
from mint_ros.perception.view import View
from mint_ros.planning.costmap import Costmap
from mint_ros.settings import Settings
from mint_ros.sim.sensors import Sensors


class EmptyDetector:
    """A mock colour detector that returns no detections, or fails."""

    def __init__(self, is_healthy=True):
        self.is_healthy = is_healthy

    def detect(self, image, width):
        return (np.empty((0, 4)), np.empty(0)) if self.is_healthy else None

    detect_fires = detect

    def close(self):
        pass


def run_perception(monkeypatch, scenario, positions, model):
    """Run perception facing east from each (x, y). Return the last message of each type, with map updates merged."""
    monkeypatch.setattr(owl, "OwlDetector", lambda *_: model)
    perception, sensors, last_messages = Perception(scenario.brief, Settings(thermal=False)), Sensors(scenario), {}
    for step, position_xy in enumerate(positions):
        t, position = 0.4 * step, np.array([*position_xy, 1.4])
        perception.receive(Odometry(t, position, np.zeros(3), 0.0))
        perception.receive(GimbalState(t, REST_PITCH_RAD))
        perception.receive(sensors.frame(position, 0.0, t=t, colour=True))
        for message in perception.step(t):
            is_increment = isinstance(message, MapUpdate) and MapUpdate in last_messages
            last_messages[type(message)] = merge_updates(last_messages[MapUpdate], message) if is_increment else message
    perception.close()
    sensors.close()
    return last_messages


@pytest.mark.slow
def test_pseudo_thermal_marks_flames_but_not_illuminated_surfaces():
    sensors, rng, detection_count = Sensors(WAREHOUSE), np.random.default_rng(0), 0
    for _ in range(25):
        position, yaw = rng.uniform((14, 2, 1), (22, 14, 2)), rng.uniform(-np.pi, np.pi)
        frame = sensors.frame(position, yaw, colour=True)
        detected_mask = (
            colour_flame_detection.make_pseudo_thermal(
                View(frame, compute_camera_pose(position, yaw))
            ).frame.thermal.pixels
            > 0
        )
        flame_mask = frame.thermal.pixels > 500
        assert flame_mask.any() or not detected_mask.any()
        assert detected_mask.any() or flame_mask.sum() < 300
        detection_count += detected_mask.any()
    sensors.close()
    assert detection_count >= 4


def test_colour_fire_keep_out_exceeds_lethal_radius(monkeypatch):
    scenario = override_scenario(SMALL_ROOM, solids=[], people=[], fires=[{"at": [7.5, 4, 0.7], "radius": 1.4}])
    fires = run_perception(monkeypatch, scenario, [(x, 4) for x in (2, 2.5, 3, 3.5)], EmptyDetector())[MapUpdate].fires
    assert 0.6 < (7.5 - 1.4) - (fires[:, 0] - fires[:, 3]).min() < 2.5


@pytest.mark.slow
@pytest.mark.parametrize(("is_healthy", "fire_count"), [(True, 0), (False, 1)])
def test_only_a_working_model_removes_a_colour_fire(monkeypatch, is_healthy, fire_count):
    scenario = override_scenario(SMALL_ROOM, solids=[], people=[], fires=[{"at": [7.5, 4, 0.7], "radius": 1.4}])
    update = run_perception(monkeypatch, scenario, [(3.5, 4)] * 9, EmptyDetector(is_healthy))[MapUpdate]
    assert len(update.fires) == fire_count


@pytest.mark.slow
def test_wall_behind_flames_is_not_detected_as_second_fire():
    sensors, fire, fire_map = Sensors(WAREHOUSE), WAREHOUSE.fires[0], FireMap()
    for bearing in np.arange(0, 2 * np.pi, 0.5):
        position = np.array([fire.at[0] - 3 * np.cos(bearing), fire.at[1] - 3 * np.sin(bearing), 1.4])
        if all(np.linalg.norm(position - position.clip(*box)) > 0.4 for box in WAREHOUSE.obstacles):
            frame = sensors.frame(position, bearing, t=bearing, colour=True)
            fire_map.update(
                colour_flame_detection.make_pseudo_thermal(View(frame, compute_camera_pose(position, bearing)))
            )
    sensors.close()
    ((x, y, radius),) = fire_map.fires
    assert fire.radius < radius - np.hypot(x - fire.at[0], y - fire.at[1]) < fire.radius + 1.5


@pytest.mark.slow
@pytest.mark.parametrize("density", [0.4, 0.8, 1.2])
def test_colour_flames_in_smoke_get_keep_out(monkeypatch, density):
    smoke = [{"min": [5.5, 0, 0], "max": [10, 8, 3], "density": density}]
    scenario = override_scenario(
        SMALL_ROOM, solids=[], people=[], smoke=smoke, fires=[{"at": [7.5, 4, 0.7], "radius": 1.4}]
    )
    fires = run_perception(monkeypatch, scenario, [(x, 4) for x in (3, 3.5, 4, 4.5)], EmptyDetector())[MapUpdate].fires
    assert 0.6 < (7.5 - 1.4) - (fires[:, 0] - fires[:, 3]).min() < 2.5


@pytest.mark.slow
def test_costmap_blocks_smoke_without_thermal_camera(monkeypatch):
    scenario = override_scenario(
        SMALL_ROOM, solids=[], people=[], smoke=[{"min": [5, 0, 0], "max": [10, 8, 3], "density": 2}]
    )
    update = run_perception(monkeypatch, scenario, [(2, 4)] * 2, EmptyDetector())[MapUpdate]
    for has_thermal in (False, True):
        costmap = Costmap(scenario.brief, 0.25, has_thermal=has_thermal)
        costmap.apply_update(update)
        costmap.refresh_costs(np.array([2, 4, 1.4]))
        (x0, y0, z), (x1, y1, _) = costmap.grid.get_indices([(5.7, 2.5, 1.35), (6.3, 5.7, 1.35)])
        assert costmap.grid.flags[tuple(costmap.grid.get_indices((5.9, 4.1, 1.35)))] & SMOKE
        assert costmap.costs[x0:x1, y0:y1, z].all() if has_thermal else not costmap.costs[x0:x1, y0:y1].any()


@pytest.mark.slow
def test_speed_limit_drops_when_detector_fails(monkeypatch):
    scenario, model = override_scenario(SMALL_ROOM, solids=[], people=[]), EmptyDetector()

    def generate_positions():
        yield from [(1, 4)] * 4
        model.is_healthy = False
        yield from [(2, 4), (3, 4), (4, 4)]

    assert run_perception(monkeypatch, scenario, [(1, 4)] * 4, model)[Surroundings].top_speed == 2
    assert (
        run_perception(monkeypatch, scenario, generate_positions(), model)[Surroundings].top_speed
        == MIN_SPEED_LIMIT_MPS
    )
    assert compute_velocity(make_local_map(top_speed=0.7))[0] == pytest.approx(0.7)


@pytest.mark.slow
def test_larger_radius_increases_wall_clearance(tmp_path):
    result = run_mission(tmp_path, SMALL_ROOM, radius_m=0.4)
    trajectory = result.get_positions(0)
    clearances = [np.linalg.norm(trajectory - trajectory.clip(*box), axis=1).min() for box in SMALL_ROOM.obstacles]
    assert not result.score.failures and min(*clearances, trajectory[:, :2].min()) > 0.4
    assert (
        compute_velocity(make_local_map(make_wall(0.45), radius=0.4))[0]
        < 0.05
        < compute_velocity(make_local_map(make_wall(0.45)))[0]
    )


def test_thermal_detector_requires_thermal_camera():
    with pytest.raises(ValueError, match="needs that camera"):
        Settings(detector="thermal", thermal=False)
