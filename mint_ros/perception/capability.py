"""Where, in one view, a detector would have found a person."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.messages import WEAK_RETURN, Picture
from mint_ros.perception.projection import resample_image
from mint_ros.perception.thermal_contrast import ThermalThresholds
from mint_ros.perception.view import View

THERMAL_RANGE_M, LOW_CONTRAST_RANGE_M = 7.0, 4.0
MIN_THERMAL_PX_PER_M, MIN_COLOUR_PX_PER_M = 11.0, 20.0  # across a body
MIN_BRIGHTNESS, MAX_BRIGHTNESS = 20, 250  # of 255, in the brightest channel; averaged over a window
BRIGHTNESS_WINDOW_RAD = 0.15  # wider than a lying body at full range, so dark clothing is not darkness


class Capability(IntEnum):
    """What a detector's result says about the scene at one pixel."""

    NONE = 0  # outside its image
    INCONCLUSIVE = 1  # it could have missed a person
    CONCLUSIVE = 2


@dataclass(frozen=True, kw_only=True)
class SearchedView(View):
    """A view on which a detector has finished."""

    capability: Array  # (h, w) uint8 Capability, aligned with the depth image
    range_m: float  # beyond which `capability` is NONE

    @property
    def conclusive_fraction(self) -> float:
        """The fraction of the detector's pixels that are CONCLUSIVE."""
        pixel_count = int(np.count_nonzero(self.capability))
        return int(np.count_nonzero(self.capability == Capability.CONCLUSIVE)) / max(pixel_count, 1)


def assess_segmentation(view: View, thresholds: ThermalThresholds) -> SearchedView:
    """Return the capability of the thermal segmentation. A body in front of a warm pixel merges with it."""
    assert view.frame.thermal is not None
    celsius = view.frame.thermal.pixels
    is_conclusive = celsius < (thresholds.warm_c if thresholds.has_contrast else -np.inf)
    range_m = THERMAL_RANGE_M if thresholds.has_contrast else LOW_CONTRAST_RANGE_M
    capability = np.isfinite(celsius).view(np.uint8) + is_conclusive
    return _make_searched_view(view, view.frame.thermal, capability, range_m, MIN_THERMAL_PX_PER_M)


def assess_model(view: View, picture: Picture, range_m: float) -> SearchedView:
    """Return the capability of a model with range `range_m` that has evaluated the view's whole `picture`."""
    if picture is not view.frame.colour:
        capability = np.isfinite(picture.pixels).view(np.uint8) * np.uint8(Capability.CONCLUSIVE)
        return _make_searched_view(view, picture, capability, range_m, MIN_THERMAL_PX_PER_M)
    window_px = max(round(BRIGHTNESS_WINDOW_RAD * picture.camera.fx), 1)
    red, green, blue = cv2.split(cv2.blur(picture.pixels, (window_px, window_px)))
    is_exposed = (cv2.max(cv2.max(red, green), blue) >= MIN_BRIGHTNESS) & (
        cv2.min(cv2.min(red, green), blue) <= MAX_BRIGHTNESS
    )
    searched = _make_searched_view(view, picture, is_exposed.view(np.uint8) + 1, range_m, MIN_COLOUR_PX_PER_M)
    if view.frame.confidence is not None:  # smoke that stops the depth camera has also faded the colours before it
        searched.capability[(view.frame.confidence < WEAK_RETURN) & (searched.capability > 0)] = Capability.INCONCLUSIVE
    return searched


def _make_searched_view(
    view: View, picture: Picture, capability: Array, range_m: float, min_px_per_m: float
) -> SearchedView:
    """Align the (h, w) `capability` of `picture` with the depth image, and limit `range_m` by its resolution."""
    camera = picture.camera
    return SearchedView(
        view.frame,
        view.pose,
        view.ground_z,
        view.storey_heights,
        capability=resample_image(capability, camera, view.frame.depth.camera, Capability.NONE),
        range_m=min(range_m, min(camera.fx, camera.fy) / min_px_per_m),
    )
