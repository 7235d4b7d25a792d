"""The hue test: a fast detector of flames in colour images, for a drone with no thermal camera.

Smoke desaturates a flame but preserves its hues, so the test is their order: a red rim, then orange, round a
brighter yellow core. A painted surface has one hue under any lighting.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.messages import Picture
from mint_ros.perception.projection import compute_depth_noise, resample_depth
from mint_ros.perception.segmentation import segment_by_depth
from mint_ros.perception.view import View
from mint_ros.sensors.decode import resize_camera

PSEUDO_FLAME_C = 600.0
EXTRA_MARGIN_M = 0.6  # colour shows only the bright part of a fire, and smoke dims that
WIDTH_PX = 160
MIN_RED, MIN_CHROMA = 122, 10  # flames emit light, so they are brighter than the smoke in front of them
RIM_HUE, ORANGE_HUE, CORE_HUE = 0.12, 0.5, 0.75  # lower bounds, from 0 for red to 1 for yellow
MIN_RIM_PX = 10
MIN_ORANGE_FRACTION, MIN_CORE_FRACTION = 0.12, 0.02  # of a flame's pixels
FLAME_DEPTH_M, FLAME_STEP_M = 0.7, 0.1  # depth extent of the visible side; maximum step between pixels
_NEIGHBOURHOOD_KERNEL = np.ones((13, 13), np.uint8)


class HueFlame(NamedTuple):
    """A region that passes the hue test, as (h, w) masks of the image from `resize_for_flames`."""

    mask: Array
    core: Array
    lit_region: Array  # the flame-coloured pixels that are connected to the core


def resize_for_flames(image: Array) -> Array:
    """Return the (h, w, 3) RGB `image` resized to WIDTH_PX across."""
    height = max(round(image.shape[0] * WIDTH_PX / image.shape[1]), 1)
    return cv2.resize(image, (WIDTH_PX, height), interpolation=cv2.INTER_AREA)


def make_pseudo_thermal(view: View, flames: Sequence[HueFlame] | None = None) -> View:
    """Return `view` with a synthetic thermal image that is hot at `flames`: by default, all in its colour image."""
    assert view.frame.colour is not None
    if flames is None:
        flames = segment_flames(resize_for_flames(view.frame.colour.pixels))
    camera = resize_camera(view.frame.colour.camera, WIDTH_PX)
    depth, is_solid = resample_depth(view.frame, camera)
    flame_mask = np.zeros(depth.size, bool)
    for mask, core, lit_region in flames:
        if not (core_with_depth := core & is_solid).any():  # in dense smoke, where the flame has no depth
            flame_mask |= (lit_region & ~is_solid).ravel()
            continue
        # The fuel is in front of the core, and thin flames return the depth of the background.
        front_m = np.quantile(depth[core_with_depth], 0.25)
        is_near_front = abs(depth - front_m - FLAME_DEPTH_M / 4) < FLAME_DEPTH_M / 2 + 2 * compute_depth_noise(front_m)
        if segments := segment_by_depth(mask & is_solid & is_near_front, depth, FLAME_STEP_M):
            flame_mask[max(segments, key=len)] = True
    celsius = flame_mask.reshape(depth.shape) * np.float32(PSEUDO_FLAME_C)
    return replace(view, frame=replace(view.frame, thermal=Picture(celsius, camera)))


def segment_flames(colour: Array) -> list[HueFlame]:
    """Return the regions of the (h, w, 3) RGB image, from `resize_for_flames`, that pass the hue test."""
    red, green, blue = np.ascontiguousarray(colour.transpose(2, 0, 1), np.float32)
    chroma = red - blue
    hue = (green - blue) / np.maximum(chroma, 1)
    is_flame_colour = (chroma >= MIN_CHROMA) & (red >= MIN_RED) & (hue > RIM_HUE) & (hue < 1.1)
    _, region_labels = cv2.connectedComponents(is_flame_colour.view(np.uint8))
    # A surface that a flame illuminates is darker than the adjacent flame.
    max_chroma, max_red = (
        cv2.dilate(chroma * is_flame_colour, _NEIGHBOURHOOD_KERNEL),
        cv2.dilate(red * is_flame_colour, _NEIGHBOURHOOD_KERNEL),
    )
    is_flame_colour &= red >= max_red - 0.08 * max_chroma - 8
    rim = is_flame_colour & (hue < ORANGE_HUE) & (chroma > 0.7 * max_chroma)
    _, rim_labels, stats, _ = cv2.connectedComponentsWithStats(
        cv2.dilate(rim.view(np.uint8), _NEIGHBOURHOOD_KERNEL[:3, :3])
    )
    flames = []
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > MIN_RIM_PX) + 1:
        flame_rim, hull_mask = rim & (rim_labels == label), np.zeros(rim.shape, np.uint8)
        cv2.fillConvexPoly(hull_mask, cv2.convexHull(cv2.findNonZero(flame_rim.view(np.uint8))), (1,))
        flame = is_flame_colour & hull_mask.view(bool)
        core = flame & (hue >= CORE_HUE) & (green > np.median(green[flame_rim] + 0.3 * chroma[flame_rim]))
        orange = flame & (hue >= ORANGE_HUE) & (hue < CORE_HUE)
        if (
            flame_rim.sum() >= MIN_RIM_PX
            and orange[flame].mean() > MIN_ORANGE_FRACTION
            and core[flame].mean() > MIN_CORE_FRACTION
        ):
            flames.append(HueFlame(flame, core, np.isin(region_labels, region_labels[core])))
    return flames
