"""Run a mission's image detectors on single image files, which have no depth or pose."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.perception.detector_scheduler import MIN_TRACK_PROBABILITY
from mint_ros.perception.detectors import Detector, FireDetector, load_detector_class
from mint_ros.perception.fire import MIN_FLAME_C
from mint_ros.perception.flame_detection import detect_flames
from mint_ros.perception.neural_detection import FULL_IMAGE_WIDTH_PX, validate_result
from mint_ros.perception.thermal_image_detection import ThermalImageDetector, render_white_hot
from mint_ros.sensors.image_file import read_colour_image, read_thermal_image
from mint_ros.settings import Settings

MAX_ASPECT_RATIO = 8  # the model's cost grows with the height of an image of fixed width


@dataclass(frozen=True)
class ScoredBox:
    """One person or fire in an image."""

    box: tuple[float, ...]  # left, top, right and bottom, in pixels from the image's top left corner
    confidence: float


@dataclass(frozen=True)
class ImageDetections:
    """What a mission would act on in one image, most confident first."""

    people: list[ScoredBox]
    fires: list[ScoredBox]


def check_image_file(path: Path, *, is_thermal: bool) -> None:
    """Raise InputError unless `ImageFileDetector` can process the file at `path`."""
    height, width = (read_thermal_image(path) if is_thermal else read_colour_image(path)).shape[:2]
    if height > MAX_ASPECT_RATIO * width:
        raise InputError(f"{path}: height {height} is over {MAX_ASPECT_RATIO} times width {width}. Crop the image")


class ImageFileDetector:
    """Detects people and fires in colour images or, if `is_thermal`, in thermal ones."""

    def __init__(self, settings: Settings, *, is_thermal: bool) -> None:
        detector_class, self._is_thermal = load_detector_class(settings.detector), is_thermal
        if detector_class.camera is None:
            raise InputError(f"--detector: {settings.detector!r} needs depth, which an image file lacks. Use fused")
        if not is_thermal and detector_class.camera != "colour":
            raise InputError(f"--detector: {settings.detector!r} does not use colour images. Add --thermal")
        self._requires_celsius = detector_class.camera == "thermal"
        model = detector_class(settings)  # type: ignore[call-arg]
        self._model: Detector = ThermalImageDetector(model) if is_thermal and not self._requires_celsius else model

    def detect_file(self, path: Path) -> tuple[Array, ImageDetections]:
        """Return the file's (h, w, 3) RGB pixels for display, and its detections. Raise InputError on a failure."""
        return self._detect_thermal(path) if self._is_thermal else self._detect_colour(path)

    def close(self) -> None:
        """Release the model."""
        self._model.close()

    def _detect_colour(self, path: Path) -> tuple[Array, ImageDetections]:
        image = read_colour_image(path)
        people = self._detect_people(image, path)
        detections = detect_flames(self._model if isinstance(self._model, FireDetector) else None, image)
        if detections is None:
            raise InputError(f"{path}: the detector could not evaluate the image for fires. Check --detector")
        fires = [_create_box(_compute_bounds(flame.mask), flame.probability, image) for flame in detections.flames]
        return image, ImageDetections(people, fires)

    def _detect_thermal(self, path: Path) -> tuple[Array, ImageDetections]:
        values = read_thermal_image(path)
        is_celsius = values.dtype != np.uint8
        if self._requires_celsius and not is_celsius:
            raise InputError(f"{path}: the detector needs temperatures. Pass 16-bit 0.01 K or floating-point Celsius")
        flame_mask = (values > MIN_FLAME_C) & is_celsius
        # Dilation merges the fragments of one fire.
        region_count, labels = cv2.connectedComponents(cv2.dilate(flame_mask.view(np.uint8), np.ones((5, 5), np.uint8)))
        masks = (flame_mask & (labels == label) for label in range(1, region_count))
        fires = [_create_box(_compute_bounds(mask), 1.0, values) for mask in masks]
        return render_white_hot(values), ImageDetections(self._detect_people(values, path), fires)

    def _detect_people(self, image: Array, path: Path) -> list[ScoredBox]:
        if (result := self._model.detect(image.copy(), FULL_IMAGE_WIDTH_PX)) is None:
            raise InputError(f"{path}: the detector could not evaluate the image. Check --detector and its settings")
        return [
            _create_box(box, probability, image)
            for box, probability in zip(*validate_result(*result), strict=True)
            if probability >= MIN_TRACK_PROBABILITY
        ]


def _compute_bounds(mask: Array) -> Array:
    """Return the (4,) left, top, right and bottom of the (h, w) `mask`, as fractions of its size."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([left, top, left + width, top + height]) / np.tile(mask.shape[::-1], 2)


def _create_box(fractions: Array, probability: float, image: Array) -> ScoredBox:
    box = fractions.astype(float).clip(0, 1) * np.tile(image.shape[1::-1], 2)
    return ScoredBox(tuple(box.round(1).tolist()), round(float(probability), 3))
