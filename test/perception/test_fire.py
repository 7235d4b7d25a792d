"""The keep-out round fires, on simulated images."""

import math

import numpy as np
import pytest
from detection_scenes import (
    SCENE_CENTRE,
    ViewGenerator,
    make_approach_poses,
    make_decoy,
    make_facing_pose,
    make_hall,
    make_solid,
)

from mint_ros.perception.fire import FireMap

FORKLIFT = make_solid([11, 11.4, 0], [13, 12.6, 2], "forklift")


def make_fire(radius, at=SCENE_CENTRE):
    return {"at": [*at, 1.5], "radius": radius}


def compute_margins(cylinder, radius, at=SCENE_CENTRE):
    """Return the minimum and maximum distance (m) by which `cylinder` (x, y, radius) extends beyond the fire."""
    centre_error = math.dist(cylinder[:2], at)
    return cylinder[2] - radius - centre_error, cylinder[2] - radius + centre_error


def measure_stop_distance(generator, bearing):
    """Approach the fire in 0.1 m steps, and return the distance (m) at which the drone enters the keep-out."""
    fire_map = FireMap()
    for distance in np.arange(8, 0.3, -0.1):
        position, yaw = make_facing_pose(bearing, distance)
        fires = generator.feed_views(fire_map, [(position, yaw)]).fires
        if (np.linalg.norm(fires[:, :2] - position[:2], axis=1) < fires[:, 2]).any():
            return distance
    return 0.0


@pytest.mark.slow
@pytest.mark.parametrize(("radius", "solids"), [(0.5, []), (1.8, [FORKLIFT]), (3.0, [FORKLIFT])])
@pytest.mark.parametrize("bearing", [0.0, 0.8, 1.6])
def test_keep_out_margin_is_within_bounds(radius, solids, bearing):
    generator = ViewGenerator(make_hall(fires=[make_fire(radius)], solids=solids))
    (cylinder,) = generator.feed_views(FireMap(), make_approach_poses(bearing, end=radius + 1, hover_s=1)).fires
    min_margin, max_margin = compute_margins(cylinder, radius)
    assert min_margin >= 0.25 and max_margin <= 0.75


@pytest.mark.parametrize("yaw_offset", [0.0, 0.7, 0.85])
@pytest.mark.parametrize("distance", [3.5, 5.0])
def test_first_partial_view_does_not_underestimate_radius(yaw_offset, distance):
    generator = ViewGenerator(make_hall(fires=[make_fire(1.8)], solids=[FORKLIFT]))
    fires = generator.feed_views(FireMap(), [make_facing_pose(1.0, distance, yaw_offset=yaw_offset)]).fires
    near_edge = make_facing_pose(1.0, 1.8 + 0.15)[0][:2]
    assert (np.linalg.norm(fires[:, :2] - near_edge, axis=1) < fires[:, 2]).any()


@pytest.mark.slow
@pytest.mark.parametrize("radius", [0.5, 1.8, 3.0])
@pytest.mark.parametrize("density", [1.5, 6.0])
def test_keep_out_in_smoke_stops_drone_outside_lethal_radius(radius, density):
    smoke = {"min": [2, 2, 0], "max": [22, 22, 4], "density": density}
    assert (
        radius + 0.1
        < measure_stop_distance(ViewGenerator(make_hall(fires=[make_fire(radius)], smoke=[smoke])), 0.4)
        < radius + 1.2
    )


def test_measurement_replaces_bearing_only_estimate():
    smoke = {"min": [14.5, 8, 0], "max": [17, 16, 4], "density": 3.0}
    generator = ViewGenerator(make_hall(fires=[make_fire(1.8)], smoke=[smoke]))
    fire_map = generator.feed_views(FireMap(), [make_facing_pose(0.0, 4.0)])
    assert len(fire_map.fires) == 1
    (cylinder,) = generator.feed_views(fire_map, [make_facing_pose(3.0, 4.0)]).fires
    assert compute_margins(cylinder, 1.8)[1] < 0.75


def test_flames_occluded_by_hot_object_get_keep_out():
    assert measure_stop_distance(ViewGenerator(make_hall(fires=[make_fire(1.1)], solids=[FORKLIFT])), 1.6) > 1.1 + 0.25


def test_adjacent_fires_are_not_merged():
    positions = (12.0, 10.7), (12.0, 13.3)
    generator = ViewGenerator(make_hall(fires=[make_fire(1.0, at) for at in positions]))
    fires = generator.feed_views(FireMap(), make_approach_poses(0.0, end=3.5, hover_s=1)).fires
    np.testing.assert_allclose(fires[np.argsort(fires[:, 1])], [(*at, 1.4) for at in positions], atol=0.15)


def test_fire_position_is_updated_after_drift():
    generator = ViewGenerator(make_hall(fires=[make_fire(1.8)], solids=[FORKLIFT]))
    fire_map = generator.feed_views(FireMap(), make_approach_poses(1.6, end=3))
    generator.feed_views(fire_map, [((1.0 + 20 * (lap % 2), 1.0, 1.4), -1.5) for lap in range(12)])
    generator.drift[:2] = (0.4, -0.4)
    (cylinder,) = generator.feed_views(fire_map, make_approach_poses(3.5, end=3)).fires
    assert compute_margins(cylinder, 1.8, SCENE_CENTRE + generator.drift[:2])[0] >= 0.25


def test_heater_is_not_detected_as_fire():
    generator = ViewGenerator(make_hall(decoys=[make_decoy("heater", (1, 1, 1))]))
    assert generator.feed_views(FireMap(), make_approach_poses(0.0)).fires.shape == (0, 3)
