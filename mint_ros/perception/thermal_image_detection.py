"""Detect people in thermal images with a colour model. It needs no temperatures, so 8-bit cameras work too."""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.perception.detectors import Detector
from mint_ros.sensors.contrast import stretch_contrast

# Temperatures are clipped at the higher of these, since a fire would leave no contrast for people.
MAX_SKIN_C, MAX_RISE_C = 38.0, 8.0  # the second is above the image's median
MIN_SPAN_C = 4.0  # from black to white, so that noise is not amplified
WIDTH_FACTOR = 1.3  # of the model's input: without colour, people who sit together need more resolution to separate


def render_white_hot(image: Array) -> Array:
    """Return (h, w, 3) uint8 grey pixels for an (h, w) image: uint8 white-hot, or float32 degrees Celsius."""
    if image.dtype != np.uint8:
        finite_values = image[np.isfinite(image)]
        max_c = max(MAX_SKIN_C, float(np.median(finite_values)) + MAX_RISE_C) if finite_values.size else MAX_SKIN_C
        image = stretch_contrast(np.minimum(image, max_c), MIN_SPAN_C)
    return np.dstack([image] * 3)


class ThermalImageDetector(Detector):
    """Adapts a colour detector to thermal images. They may share one model, if their calls are sequential."""

    camera = "thermal"
    range_m = 4.0

    def __init__(self, colour_detector: Detector) -> None:
        self._colour_detector = colour_detector

    def detect(self, image: Array, width: int) -> tuple[Array, Array] | None:
        """Detect people as `Detector.detect` does. `image` is (h, w): uint8 white-hot, or float32 degrees Celsius."""
        # On real images, black-hot gives fewer false detections than white-hot.
        return self._colour_detector.detect(255 - render_white_hot(image), round(WIDTH_FACTOR * width))

    def close(self) -> None:
        self._colour_detector.close()
