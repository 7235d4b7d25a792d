"""The protocol of a detector plugin, the built-in detectors, and their loader."""

from abc import abstractmethod
from typing import ClassVar, Literal, Protocol, runtime_checkable

from mint_ros.core.geometry import Array
from mint_ros.core.plugins import PluginRole
from mint_ros.errors import InputError
from mint_ros.perception.confidence_calibration import Calibration
from mint_ros.settings import Settings

type Camera = Literal["colour", "thermal"]

# Inspections are made from up to the minimum. Beyond the maximum, depth is too noisy to locate a box.
MIN_RANGE_M, MAX_RANGE_M = 3.0, 6.0
MAX_BOX_COUNT = 32
# From `benchmarks/detection.py fit`.
THERMAL_COEFFICIENTS, NEURAL_COEFFICIENTS, FUSED_COEFFICIENTS = (2.15, 0.43), (1.64, 1.49), (2.0, 0.42)


class Detector(Protocol):
    """Finds people in images. It is constructed with `(settings)`. A subclass inherits the defaults.

    The drone locates each box with the depth image, tracks it, inspects it from close by and keeps clear of it.
    """

    # The camera whose images `detect` gets. None, with `uses_thermal_segmentation`, means that it is never called.
    camera: ClassVar[Camera | None]
    # The distance (m, 3 to 6) within which `detect` finds a visible person. Only floor this near counts as searched.
    range_m: ClassVar[float]
    # If True, the built-in thermal segmentation also runs on every thermal image, and searches floor within 7 m.
    uses_thermal_segmentation: ClassVar[bool] = False
    calibration: ClassVar[Calibration] = Calibration()  # of a track's confidence; the default leaves it unchanged

    @abstractmethod
    def detect(self, image: Array, width: int) -> tuple[Array, Array] | None:
        """Return the (n, 4) boxes and the (n,) probabilities that each holds a person, with n from 0 to 32.

        A box is (left, top, right, bottom) in fractions of the image's width and height, from its top left corner.
        A probability from 0.3 starts a track. Return None if the image could not be evaluated: its floor then stays
        unsearched, as it does after an exception or an invalid result. Calls are sequential, on a worker thread.

        Args:
            image: (h, w, 3) uint8 RGB, or (h, w) float32 degrees Celsius. It is a whole image or a crop round a track.
            width: The width (pixels) to which a model that accepts any size should resize `image`.
        """

    def close(self) -> None:
        """Release resources, and cancel a `detect` call in progress. Called once, also after an interruption."""


@runtime_checkable
class FireDetector(Protocol):
    """An optional method of a colour detector. A drone with no thermal camera uses it if the detector has it."""

    def detect_fires(self, image: Array, width: int) -> tuple[Array, Array] | None:
        """Return boxes and the probabilities that they hold flames, in the format of `Detector.detect`.

        It is called after `detect`, with the same whole image. A probability from 0.5 adds a fire, and one from 0.25
        keeps a fire that the hue test or an earlier image added.
        """


class ThermalDetector(Detector):
    """`thermal`: the thermal segmentation alone."""

    camera = None
    range_m = MAX_RANGE_M
    uses_thermal_segmentation = True
    calibration = Calibration(THERMAL_COEFFICIENTS, THERMAL_COEFFICIENTS)

    def __init__(self, settings: Settings) -> None:
        pass

    def detect(self, image: Array, width: int) -> None:
        return None


class NeuralDetector(Detector):
    """`neural`: an open-vocabulary model on colour images."""

    camera = "colour"
    range_m = 4.0
    calibration = Calibration(NEURAL_COEFFICIENTS, FUSED_COEFFICIENTS)

    def __init__(self, settings: Settings) -> None:
        from mint_ros.perception.owl import OwlDetector  # loads torch

        self._model = OwlDetector(settings.detector_model, settings.detector_labels)

    def detect(self, image: Array, width: int) -> tuple[Array, Array]:
        return self._model.detect(image, width)

    def detect_fires(self, image: Array, width: int) -> tuple[Array, Array]:
        return self._model.detect_fires(image, width)


class FusedDetector(NeuralDetector):
    """`fused`: the thermal segmentation, with the neural model to resolve its ambiguous shapes."""

    uses_thermal_segmentation = True


DETECTOR_ROLE = PluginRole(
    "detector",
    "mint_ros.detectors",
    Detector,
    ("settings",),
    built_ins={
        "fused": FusedDetector,
        "neural": NeuralDetector,
        "thermal": ThermalDetector,
        "vlm": "mint_ros.perception.vlm:VlmDetector",
    },
)


def load_detector_class(name: str) -> type[Detector]:
    """Return the class that `name` selects. Raise InputError if it is unknown or incomplete, or declares bad values."""
    detector_class: type[Detector] = DETECTOR_ROLE.load_class(name)
    camera, range_m = detector_class.camera, detector_class.range_m
    if camera not in ("colour", "thermal") and not (camera is None and detector_class.uses_thermal_segmentation):
        raise InputError(f"detector: {name!r} has camera = {camera!r}. Set it to 'colour' or 'thermal'.")
    if not (isinstance(range_m, int | float) and MIN_RANGE_M <= range_m <= MAX_RANGE_M):
        raise InputError(
            f"detector: {name!r} has range_m = {range_m!r}. Set it to a number from {MIN_RANGE_M:g} to {MAX_RANGE_M:g}."
        )
    if not isinstance(detector_class.calibration, Calibration):
        raise InputError(f"detector: {name!r} has a calibration that is not a {Calibration.__module__}.Calibration.")
    return detector_class


def get_required_camera(name: str) -> Camera:
    """Return the camera without which the detector `name` finds nobody."""
    return load_detector_class(name).camera or "thermal"


def check_detector(settings: Settings) -> None:
    """Raise InputError if `settings.detector` is invalid, or needs a camera that is off. No model is loaded."""
    if get_required_camera(settings.detector) == "thermal" and not settings.thermal:
        raise InputError(
            f"detector: {settings.detector!r} needs the thermal camera, but `thermal` is false. Use another detector."
        )
