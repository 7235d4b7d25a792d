"""Fires in colour images: the model's combination with the hue test, and the removal of contradicted fires."""

from dataclasses import replace

import numpy as np
import pytest
from detection_scenes import SCENE_CENTRE, ViewGenerator, make_facing_pose, make_hall, make_solid

from mint_ros.core.geometry import Pinhole, compute_camera_pose
from mint_ros.messages import Frame, Picture
from mint_ros.perception.colour_fire_tracking import update_fires_from_colour
from mint_ros.perception.fire import FireMap
from mint_ros.perception.flame_detection import detect_flames
from mint_ros.perception.view import View

FIRE = {"at": [*SCENE_CENTRE, 0.7], "radius": 1.4}
CAMERA = Pinhole.from_fov(160, 120)


class ScriptedModel:
    """Returns the whole image as one box with a fixed probability."""

    def __init__(self, probability):
        self.probability = probability

    def detect_fires(self, image, width):
        return [(0, 0, 1, 1)], [self.probability]


def render_view(scenario, bearing=0.0, distance=4.0, yaw_offset=0.0):
    generator = ViewGenerator(scenario, colour=True)
    view = generator.render_view(*make_facing_pose(bearing, distance, yaw_offset=yaw_offset))
    generator.sensors.close()
    return view


def repeat_view(view, count, start_s=0.0):
    return [replace(view, frame=replace(view.frame, t=start_s + 0.8 * index)) for index in range(count)]


def count_fires(fire_map, views, probability):
    """Return the number of fires after each of `views`, which the model evaluates at once."""
    counts = []
    for view in views:
        detections = detect_flames(ScriptedModel(probability), view.frame.colour.pixels)
        update_fires_from_colour(fire_map, view, [(view, detections)])
        counts.append(len(fire_map.fires))
    return counts


def make_white_flame_view(flame_depth_m):
    """Return a level view from the origin, of a saturated flame whose base is on a wall 3 m away."""
    colour, depth = np.full((120, 160, 3), 60, np.uint8), np.full((120, 160), 3, np.float32)
    colour[45:75, 70:90], depth[:65] = 250, flame_depth_m
    frame = Frame(0.0, Picture(depth, CAMERA), colour=Picture(colour, CAMERA))
    return View(frame, compute_camera_pose(np.zeros(3), 0.0, 0.0))


@pytest.fixture(scope="module")
def fire_view():
    return render_view(make_hall(fires=[FIRE]))


def test_hue_test_adds_keep_out_before_model_has_run(fire_view):
    fire_map = FireMap()
    for view in repeat_view(fire_view, 6):
        update_fires_from_colour(fire_map, view, [])
        assert len(fire_map.fires) == 1


def test_look_alike_is_removed_until_model_supports_it(fire_view):
    fire_map = FireMap()
    assert count_fires(fire_map, repeat_view(fire_view, 6), 0.0) == [1, 1, 0, 0, 0, 0]
    assert count_fires(fire_map, repeat_view(fire_view, 4, 5.0), 0.3) == [1] * 4


def test_one_supporting_view_restarts_contradiction_count(fire_view):
    fire_map = FireMap()
    for view, probability in zip(repeat_view(fire_view, 8), [0, 0, 0.3] * 2 + [0, 0], strict=True):
        assert count_fires(fire_map, [view], probability) == [1]


def test_model_cannot_remove_flames_in_smoke():
    smoke = [{"min": [10, 8, 0], "max": [14, 16, 4], "density": 0.6}]
    assert count_fires(FireMap(), repeat_view(render_view(make_hall(fires=[FIRE], smoke=smoke)), 5), 0.0) == [1] * 5


@pytest.mark.parametrize("flame_depth_m", [3.0, 9.0, np.inf])
def test_white_flame_is_located_at_its_base(flame_depth_m):
    fire_map = FireMap()
    assert count_fires(fire_map, [make_white_flame_view(flame_depth_m)], 0.9) == [1]
    ((x, y, radius),) = fire_map.fires
    assert abs(y) < 0.1 and 1.0 < x - radius < 2.4


def test_uncertain_model_keeps_white_flame_but_does_not_add_it():
    fire_map, views = FireMap(), repeat_view(make_white_flame_view(3.0), 9)
    assert count_fires(fire_map, views[:1], 0.3) == [0]
    assert count_fires(fire_map, views[1:2], 0.9) == [1]
    assert count_fires(fire_map, views[2:6], 0.3) == [1] * 4
    assert count_fires(fire_map, views[6:], 0.1) == [1, 1, 0]


def test_box_without_luminous_pixels_is_not_a_fire():
    assert not detect_flames(ScriptedModel(0.97), np.full((48, 64, 3), (90, 40, 30), np.uint8)).flames


def count_fires_after_thermal_views(fire_view, later_view):
    fire_map = FireMap()
    for view in [fire_view, *repeat_view(later_view, 4, 1.0)]:
        fire_map.update(view)
    return len(fire_map.fires)


def test_thermal_fire_is_removed_when_same_view_is_cold(fire_view):
    assert count_fires_after_thermal_views(fire_view, render_view(make_hall())) == 0


@pytest.mark.parametrize(
    ("solids", "pose"),
    [
        ([make_solid([14.5, 9, 0], [14.7, 15, 4])], {}),
        ([], {"bearing": 2.0}),
        ([], {"distance": 9.0}),
        ([], {"yaw_offset": 2.0}),
    ],
    ids=["occluded", "other side", "distant", "out of view"],
)
def test_view_that_could_not_show_flames_does_not_remove_fire(fire_view, solids, pose):
    assert count_fires_after_thermal_views(fire_view, render_view(make_hall(solids=solids), **pose)) == 1


@pytest.mark.parametrize("celsius", [0.0, np.nan])
def test_blank_thermal_image_does_not_remove_fire(fire_view, celsius):
    thermal = replace(fire_view.frame.thermal, pixels=np.full_like(fire_view.frame.thermal.pixels, celsius))
    blank_view = replace(fire_view, frame=replace(fire_view.frame, thermal=thermal))
    assert count_fires_after_thermal_views(fire_view, blank_view) == 1
