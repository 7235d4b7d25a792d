"""Maintain the fire map from colour images, for a drone with no thermal camera.

The hue test runs on every image, so that the drone keeps clear of flames before the slower model has evaluated them.
The model then adds the flames that the hue test misses, and removes look-alikes.
"""

from collections.abc import Iterable

import numpy as np

from mint_ros.messages import WEAK_RETURN
from mint_ros.perception.colour_flame_detection import WIDTH_PX, make_pseudo_thermal
from mint_ros.perception.fire import FireMap
from mint_ros.perception.flame_detection import FlameDetections
from mint_ros.perception.projection import resample_image
from mint_ros.perception.view import View
from mint_ros.sensors.decode import resize_camera


def update_fires_from_colour(fire_map: FireMap, view: View, results: Iterable[tuple[View, FlameDetections]]) -> None:
    """Update `fire_map` from the newest `view`, and from the model's `results` on earlier views."""
    fire_map.update_odometer(view)
    if view.frame.colour is not None:
        fire_map.add_hot_regions(make_pseudo_thermal(view), is_provisional=True)
    for evaluated_view, detections in results:
        _apply_detections(fire_map, evaluated_view, detections)


def _apply_detections(fire_map: FireMap, view: View, detections: FlameDetections) -> None:
    frame = view.frame
    assert frame.colour is not None
    camera = resize_camera(frame.colour.camera, WIDTH_PX)
    if hue_flames := [hue_flame for flame in detections.flames for hue_flame in flame.hue_flames]:
        fire_map.add_hot_regions(make_pseudo_thermal(view, hue_flames))
    for flame in detections.flames:
        if 2 * sum(hue_flame.mask.sum() for hue_flame in flame.hue_flames) < flame.mask.sum():
            fire_map.add_flame_region(view, camera, flame.mask)
    possible_flame_mask = detections.possible_flame_mask
    if frame.confidence is not None:  # smoke can hide flames
        is_smoke = resample_image(frame.confidence, frame.depth.camera, camera, WEAK_RETURN) < WEAK_RETURN
        possible_flame_mask = possible_flame_mask | is_smoke
    if np.ptp(frame.colour.pixels) != 0:  # a uniform image is a camera fault
        fire_map.remove_contradicted_fires(view, camera, possible_flame_mask)
