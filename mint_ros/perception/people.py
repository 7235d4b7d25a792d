"""Detect and track people in a stream of views."""

import math
from dataclasses import replace

import numpy as np

from mint_ros.core.debouncer import Debouncer
from mint_ros.core.geometry import Array
from mint_ros.messages import Fault, Track
from mint_ros.perception.capability import (
    LOW_CONTRAST_RANGE_M,
    THERMAL_RANGE_M,
    SearchedView,
    assess_model,
    assess_segmentation,
)
from mint_ros.perception.detection import Detection
from mint_ros.perception.detector_scheduler import MIN_NEURAL_INSPECTIONS, DetectorScheduler
from mint_ros.perception.detectors import Detector, load_detector_class
from mint_ros.perception.flame_detection import FlameDetections
from mint_ros.perception.hot_region_filter import HotRegionFilter
from mint_ros.perception.neural_detection import get_picture
from mint_ros.perception.shape_classifier import PERSON_SCORE
from mint_ros.perception.thermal_contrast import ThermalThresholds
from mint_ros.perception.thermal_detection import compute_view_thresholds, detect_warm_objects
from mint_ros.perception.track_candidate import REJECTION_THRESHOLD, TrackCandidate
from mint_ros.perception.tracker import Tracker
from mint_ros.perception.view import View
from mint_ros.settings import Settings

MIN_THERMAL_INSPECTIONS = 3  # close thermal views that complete an inspection
WALKING_KEEP_OUT_TIMEOUT_S = 2.0  # after a walking person's last detection
CAPABILITY_DELAY_S = 2.0  # for which a loss or a return of contrast or light must last
CAMERA_TIMEOUT_S = 2.0  # a camera with no image for this long counts as absent


class PeopleFinder:
    """Turns views into tracks, with the detector that `settings.detector` names."""

    def __init__(self, settings: Settings, model: Detector | None = None) -> None:
        """`model` provides `detect` and `close` in place of a new instance of the detector's class."""
        self._detector_class = detector_class = load_detector_class(settings.detector)
        self.requires_colour = detector_class.camera == "colour"
        self._uses_thermal = detector_class.uses_thermal_segmentation
        self._tracker = Tracker()
        self._hot_regions = HotRegionFilter()
        self._scheduler: DetectorScheduler | None = None
        if detector_class.camera:
            model = model or detector_class(settings)  # type: ignore[call-arg]
            self._scheduler = DetectorScheduler(
                model,
                detector_class.camera,
                self._tracker,
                real_time=settings.real_time,
                detect_fires=not settings.thermal,
            )
        self._odometer_m = 0.0
        self._camera_position: Array | None = None
        self._t = self._thermal_t = self._model_image_t = -math.inf
        self._has_thermal, self._has_model = self._uses_thermal, self._scheduler is not None
        self._thermal_range_m = THERMAL_RANGE_M
        self._low_contrast, self._low_visibility = Debouncer(CAPABILITY_DELAY_S), Debouncer(CAPABILITY_DELAY_S)
        self._inspected_ids: set[int] = set()

    @property
    def range_m(self) -> float:
        """The range within which a person in a searched view gets at least an unconfirmed track."""
        if self._has_contrast:
            return self._thermal_range_m
        return self._detector_class.range_m if self._scheduler else min(self._thermal_range_m, LOW_CONTRAST_RANGE_M)

    @property
    def alarms(self) -> tuple[str, ...]:
        """The Faults that now limit the detectors."""
        conditions = {
            Fault.LOW_THERMAL_CONTRAST: self._has_thermal and not self._has_contrast,
            Fault.LOW_VISIBILITY: self._low_visibility.is_active and not self._has_contrast,
        }
        return tuple(fault for fault, is_active in conditions.items() if is_active)

    @property
    def _has_contrast(self) -> bool:
        """Whether the thermal segmentation is the primary detector."""
        return self._has_thermal and not self._low_contrast.is_active

    def update(self, view: View) -> list[SearchedView]:
        """Process the next view, and return the views on which detection has now completed."""
        frame, camera_position, camera = view.frame, view.pose[:3, 3], self._detector_class.camera
        self._odometer_m += 0.0 if self._camera_position is None else math.dist(camera_position, self._camera_position)
        self._camera_position, self._t = camera_position, frame.t
        if get_picture(view, camera) is not None:
            self._model_image_t = frame.t
        self._has_model = frame.t - self._model_image_t < CAMERA_TIMEOUT_S
        self._has_model &= self._scheduler is not None and self._scheduler.is_healthy

        thermal_matches, searched_views = [], []
        if self._uses_thermal and frame.thermal is not None:
            thresholds = compute_view_thresholds(view)
            self._thermal_t = frame.t
            self._low_contrast.update(frame.t, not thresholds.has_contrast)
            # Without contrast a segment may be only a part of a body, so a model that can see takes over.
            is_secondary = self._low_contrast.is_active and self._has_model and not self._low_visibility.is_active
            thermal_matches = self._run_thermal_detection(view, thresholds, is_secondary)
            searched_view = assess_segmentation(view, thresholds)
            if thresholds.has_contrast:
                self._thermal_range_m = searched_view.range_m
            if thresholds.has_contrast or not is_secondary:
                searched_views.append(searched_view)
        self._has_thermal = frame.t - self._thermal_t < CAMERA_TIMEOUT_S
        if self._scheduler is not None:
            for model_view in self._scheduler.update(view, thermal_matches, self._odometer_m, self._has_contrast):
                picture = get_picture(model_view, camera)
                if picture is not None and not self._has_contrast:
                    searched_views.append(assess_model(model_view, picture, self._detector_class.range_m))
                    self._low_visibility.update(frame.t, searched_views[-1].conclusive_fraction < 0.5)
        self._inspected_ids.update(
            candidate.id for candidate in self._tracker.candidates if self._is_inspected(candidate)
        )
        return searched_views

    @property
    def raw_tracks(self) -> tuple[Track, ...]:
        """The tracks before calibration."""
        # The neural detector alone runs too infrequently to classify motion.
        unsettled_ids = {
            candidate.id
            for candidate in self._tracker.candidates
            if candidate.is_thermal and candidate.motion.may_be_walking
        }
        return tuple(
            candidate.to_track(candidate.id in self._inspected_ids and candidate.id not in unsettled_ids)
            for candidate in self._tracker.candidates
        )

    @property
    def tracks(self) -> tuple[Track, ...]:
        """All tracks so far, including rejected ones, with calibrated confidence."""
        calibrate = self._detector_class.calibration.calibrate_confidence
        return tuple(
            replace(track, confidence=calibrate(track.confidence, has_thermal=self._has_contrast))
            for track in self.raw_tracks
        )

    def get_keep_out_capsules(self) -> Array:
        """Return (n, 7) float32 capsules round everything that may be a person.

        Each row holds both ends of the axis (x, y, z), then the radius that the drone's centre stays out of, in m.
        """
        present = [
            candidate
            for candidate in self._tracker.candidates
            if not candidate.motion.is_walking
            or self._t - candidate.motion.last_detection_s < WALKING_KEEP_OUT_TIMEOUT_S
        ]
        capsules = [
            candidate.get_keep_out_capsules() for candidate in present if candidate.confidence >= REJECTION_THRESHOLD
        ]
        return np.concatenate([np.empty((0, 7)), *capsules]).astype(np.float32)

    def pop_flame_results(self) -> list[tuple[View, FlameDetections]]:
        """Return the views that the model has evaluated for flames since the previous call, with their results."""
        return [] if self._scheduler is None else self._scheduler.pop_flame_results()

    def close(self) -> None:
        """Release the model's thread."""
        if self._scheduler is not None:
            self._scheduler.close()

    def _run_thermal_detection(
        self, view: View, thresholds: ThermalThresholds, is_secondary: bool
    ) -> list[tuple[TrackCandidate, Detection]]:
        """With `is_secondary`, only whole bodies are tracked, and those that smoke hides from the model."""
        detections = [
            detection
            for detection in detect_warm_objects(view, thresholds)
            if not (is_secondary and detection.has_depth and detection.shape_probability != PERSON_SCORE)
        ]
        thermal_matches = self._tracker.add_detections(view, detections, self._odometer_m)
        if thresholds.has_contrast:
            self._tracker.penalize_missed_detections(view, [candidate for candidate, _ in thermal_matches])
        self._hot_regions.update(view, thresholds.hot_c)
        for candidate in self._tracker.candidates:
            if candidate.is_thermal and candidate.shape_score.probability <= 0.5:
                candidate.set_near_hot_region(self._hot_regions.is_near_hot_surface(candidate.body.centre))
        return thermal_matches

    def _is_inspected(self, candidate: TrackCandidate) -> bool:
        if candidate.is_thermal and (self._has_contrast or candidate.neural_inspection_count < MIN_NEURAL_INSPECTIONS):
            return candidate.thermal_inspection_count >= MIN_THERMAL_INSPECTIONS and (
                candidate.neural_inspection_count >= 1 or not self._has_model
            )
        return candidate.neural_inspection_count >= MIN_NEURAL_INSPECTIONS
