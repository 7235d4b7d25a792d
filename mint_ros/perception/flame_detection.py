"""Detect flames in one colour image, by combining a neural model with the image's colours.

The model alone mistakes dark rooms and fireplaces for fires, and the hue test alone mistakes sunsets for them and
misses flames that saturate to white.
"""

from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.perception.colour_flame_detection import HueFlame, resize_for_flames, segment_flames
from mint_ros.perception.detectors import FireDetector
from mint_ros.perception.neural_detection import FULL_IMAGE_WIDTH_PX, validate_result

MIN_FIRE_PROBABILITY = 0.5  # of a box that adds a fire
MIN_SUPPORT_PROBABILITY = 0.25  # of a box that keeps a fire for which there is other evidence
MIN_LUMINOUS_PIXELS, MIN_LUMINOUS_FRACTION = 4, 0.005  # of a box that holds flames
# 8-bit levels of luminous pixels. Video saturates at 235, and compression lowers that.
MIN_RED, MIN_GREEN, MIN_CHROMA, MIN_WHITE = 200, 80, 60, 228
# 8-bit levels of flames in smoke, which dims them and raises their darkest channel.
MAX_HAZY_RED, MIN_HAZY_CHROMA, MIN_HAZE_LEVEL = 220, 35, 40
MAX_HAZY_WHITE_FRACTION = 0.03  # of the image: with more saturated pixels, the haze is lens flare


@dataclass(frozen=True)
class Flame:
    """The flames of one fire."""

    mask: Array  # (h, w), of the image from `resize_for_flames`
    probability: float
    hue_flames: tuple[HueFlame, ...] = ()  # the parts that pass the hue test


@dataclass(frozen=True)
class FlameDetections:
    """The flames in one image."""

    flames: list[Flame]
    possible_flame_mask: Array  # (h, w): `flames`, and the pixels where the model can neither add nor exclude a fire


def detect_flames(model: FireDetector | None, image: Array) -> FlameDetections | None:
    """Return the flames in the (h, w, 3) RGB `image`, or None if `model` could not evaluate it.

    Without a model, the hue test decides. Raises ValueError or TypeError if the model's result is malformed.
    """
    colour = resize_for_flames(image)
    result = (np.empty((0, 4)), np.empty(0)) if model is None else model.detect_fires(image.copy(), FULL_IMAGE_WIDTH_PX)
    if result is None:
        return None
    luminous_mask = _find_luminous_pixels(colour)
    flames: list[Flame] = []
    possible_flame_mask = np.zeros_like(luminous_mask)
    supporting_boxes = []
    for box, probability in zip(*validate_result(*result), strict=True):
        if probability < MIN_SUPPORT_PROBABILITY:
            break
        box_mask = _rasterize_box(box, luminous_mask.shape)
        supporting_boxes.append(box_mask)
        mask = box_mask & luminous_mask
        if mask.sum() >= max(MIN_LUMINOUS_PIXELS, MIN_LUMINOUS_FRACTION * box_mask.sum()):
            possible_flame_mask |= mask
            if probability >= MIN_FIRE_PROBABILITY:
                _merge_flame(flames, Flame(mask, float(probability)))
    for hue_flame in segment_flames(colour):
        is_supported = any(_is_overlapping(box_mask, hue_flame.mask) for box_mask in supporting_boxes)
        if model is None or is_supported or _is_dimmed_by_smoke(colour, hue_flame.mask):
            possible_flame_mask |= hue_flame.mask
            _merge_flame(flames, Flame(hue_flame.mask, MIN_FIRE_PROBABILITY, (hue_flame,)))
    return FlameDetections(flames, possible_flame_mask)


def _find_luminous_pixels(colour: Array) -> Array:
    """Return the (h, w) mask of the pixels of the RGB image that are bright orange or yellow, or saturated."""
    red, green, blue = colour.transpose(2, 0, 1).astype(np.int16)
    is_warm = (red >= MIN_RED) & (red - blue >= MIN_CHROMA) & (red >= green) & (green >= np.maximum(blue, MIN_GREEN))
    return is_warm | (colour.min(axis=2) >= MIN_WHITE)


def _is_dimmed_by_smoke(colour: Array, mask: Array) -> bool:
    """Return whether the (h, w) `mask` of the RGB image may be flames in smoke, which the model does not recognise."""
    red, _, blue = colour[mask].T.astype(np.int16)
    is_hazy = red.max() < MAX_HAZY_RED and (red - blue).max() >= MIN_HAZY_CHROMA and blue.min() >= MIN_HAZE_LEVEL
    return bool(is_hazy and (colour.min(axis=2) >= MIN_WHITE).mean() < MAX_HAZY_WHITE_FRACTION)


def _rasterize_box(box: Array, shape: tuple[int, ...]) -> Array:
    """Return the mask, of `shape`, of the (4,) `box`: left, top, right and bottom as fractions of the image."""
    left, top, right, bottom = np.rint(box.clip(0, 1) * np.tile(shape[::-1], 2)).astype(int)
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def _is_overlapping(a: Array, b: Array) -> bool:
    """Return whether over half of the smaller of two (h, w) masks is inside the other."""
    return bool(2 * (a & b).sum() > min(a.sum(), b.sum()))


def _merge_flame(flames: list[Flame], new_flame: Flame) -> None:
    """Merge `new_flame` into the first of `flames` that it overlaps, or append it."""
    for index, flame in enumerate(flames):
        if _is_overlapping(flame.mask, new_flame.mask):
            probability = max(flame.probability, new_flame.probability)
            flames[index] = Flame(flame.mask | new_flame.mask, probability, flame.hue_flames + new_flame.hue_flames)
            return
    flames.append(new_flame)
