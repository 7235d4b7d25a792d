"""A detector of your own: regions at body temperature in the thermal image, with no neural model.

    PYTHONPATH=examples mint-ros fly --detector new_detector:BodyHeatDetector

To select it as `--detector body-heat`, register it in your package's pyproject.toml:

    [project.entry-points."mint_ros.detectors"]
    body-heat = "new_detector:BodyHeatDetector"
"""

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.perception.detectors import MAX_BOX_COUNT, Detector
from mint_ros.settings import Settings

MIN_BODY_C, MAX_BODY_C = 25.0, 40.0
MIN_PIXEL_COUNT = 12


class BodyHeatDetector(Detector):
    """Replace the body of `detect` with your own model. Locating, tracking and reporting the boxes is done for you."""

    camera = "thermal"  # or "colour"
    range_m = 5.0  # measure this: the floor within it is reported to the rescuers as searched

    def __init__(self, settings: Settings) -> None:
        """Load the model here, before take-off. `settings.detector_model` can name its weights."""

    def detect(self, image: Array, width: int) -> tuple[Array, Array] | None:
        """Return (n, 4) boxes as image fractions and (n,) probabilities, for an (h, w) image in degrees Celsius."""
        is_warm = image > MIN_BODY_C
        if is_warm.mean() > 0.9:
            return None  # no contrast, so a person cannot be excluded, and the floor stays unsearched
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(is_warm.astype(np.uint8))
        boxes, probabilities = [], []
        for label, (left, top, box_width, box_height, pixel_count) in enumerate(statistics[1:], start=1):
            if pixel_count >= MIN_PIXEL_COUNT:
                boxes.append((left, top, left + box_width, top + box_height))
                probabilities.append(0.95 if image[labels == label].max() < MAX_BODY_C else 0.1)  # else a heater
        if len(boxes) > MAX_BOX_COUNT:
            return None
        image_height, image_width = image.shape
        return np.reshape(boxes, (-1, 4)) / np.tile((image_width, image_height), 2), np.array(probabilities)
