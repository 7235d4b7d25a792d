"""Schedule neural inference: on crops of close candidates first, and periodically on the full image."""

import logging
import math
from dataclasses import dataclass, replace

from mint_ros.background import Background
from mint_ros.messages import Picture
from mint_ros.perception.detection import Detection
from mint_ros.perception.detectors import Camera, Detector, FireDetector
from mint_ros.perception.flame_detection import FlameDetections, detect_flames
from mint_ros.perception.neural_detection import (
    MISS_PROBABILITY,
    Detection2D,
    backproject_detection,
    compute_iou,
    get_picture,
    project_body,
    run_detector,
)
from mint_ros.perception.projection import Rect
from mint_ros.perception.track_candidate import REJECTION_THRESHOLD, TrackCandidate
from mint_ros.perception.tracker import Tracker
from mint_ros.perception.view import View

LATENCY_S = 0.4  # of one inference, on a simulated clock
FULL_IMAGE_PERIOD_S = 2.4  # while the thermal detector is the primary one
COLOUR_ONLY_PERIOD_S = 0.8  # between full images, with no thermal camera
MIN_NEURAL_INSPECTIONS = 2  # per candidate; more follow while its confidence is ambiguous
REINSPECTION_PERIOD_S = 1.2  # between those further inspections
MIN_MATCH_IOU = 0.25
MIN_TRACK_PROBABILITY = 0.3
MIN_COLD_TRACK_PROBABILITY = 0.6  # where the thermal detector found nothing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _InferenceJob:
    view: View
    odometer_m: float
    thermal_matches: list[tuple[TrackCandidate, Detection]]  # the thermal detections in this view
    target: tuple[TrackCandidate, Rect] | None  # None for the full image


@dataclass(frozen=True)
class _InferenceResult:
    job: _InferenceJob
    people: list[Detection2D] | None  # None if the model failed
    flames: FlameDetections | None  # None if the model failed, or was not run for fires


class DetectorScheduler:
    """Runs the neural detector in the background, and adds its scores to a tracker's candidates."""

    def __init__(
        self, model: Detector, camera: Camera, tracker: Tracker, *, real_time: bool, detect_fires: bool = False
    ) -> None:
        """If `detect_fires`, a model that is a `FireDetector` also evaluates each full image for flames."""
        self.is_healthy = True  # the last inference returned a result
        self._model, self._camera, self._tracker = model, camera, tracker
        self._fire_model = model if detect_fires and isinstance(model, FireDetector) else None
        self._flame_results: list[tuple[View, FlameDetections]] = []
        self._has_logged_error = False
        self._background: Background[_InferenceResult] = Background(real_time=real_time)
        self._last_full_image_t = -math.inf
        self._last_inspection_t: dict[int, float] = {}  # by candidate id

    def update(
        self, view: View, thermal_matches: list[tuple[TrackCandidate, Detection]], odometer_m: float, has_thermal: bool
    ) -> list[View]:
        """Apply a finished inference and start the next.

        Return the view whose full image has been processed, if any.
        """
        now, searched_views = view.frame.t, []
        if finished := self._background.collect(now):
            searched_views = self._apply_result(finished.job, finished.people, has_thermal)
            if finished.flames is not None:
                self._flame_results.append((finished.job.view, finished.flames))
        if (picture := get_picture(view, self._camera)) is None or self._background.busy:
            return searched_views
        target = self._select_target(view, thermal_matches)
        if target is not None:
            self._last_inspection_t[target[0].id] = now
        elif now - self._last_full_image_t >= (FULL_IMAGE_PERIOD_S if has_thermal else COLOUR_ONLY_PERIOD_S) - 1e-6:
            self._last_full_image_t = now
        else:
            return searched_views
        job = _InferenceJob(view, odometer_m, thermal_matches, target)
        self._background.start(lambda: self._run_job(job, picture), now=now, latency_s=LATENCY_S)
        return searched_views

    def pop_flame_results(self) -> list[tuple[View, FlameDetections]]:
        """Return the views that have been evaluated for flames since the previous call, with their results."""
        results, self._flame_results = self._flame_results, []
        return results

    def close(self) -> None:
        """Release the model's thread."""
        self._model.close()
        self._background.close()

    def _run_job(self, job: _InferenceJob, picture: Picture) -> _InferenceResult:
        """Run the model. A result is None if the model raises or its output is malformed."""
        people = flames = None
        try:
            people = run_detector(self._model, picture, None if job.target is None else job.target[1])
            if job.target is None and self._fire_model is not None:
                flames = detect_flames(self._fire_model, picture.pixels)
        except (Exception, SystemExit):  # the plugin's own code
            if not self._has_logged_error:
                log.exception("The detector failed. Floor in the images on which it fails stays unsearched by it.")
            self._has_logged_error = True
        return _InferenceResult(job, people, flames)

    def _select_target(
        self, view: View, thermal_matches: list[tuple[TrackCandidate, Detection]]
    ) -> tuple[TrackCandidate, Rect] | None:
        """Return the candidate in inspection range that has had the fewest inspections, and its image rectangle."""
        in_range = [
            (candidate, detection.rect)
            for candidate, detection in thermal_matches
            if candidate.is_inspection_view(view, detection)
        ]
        in_range += [
            (c, project_body(view, c.body))
            for c in self._tracker.candidates
            if not c.is_thermal and c.is_inspection_view(view)
        ]
        return min(
            (pair for pair in in_range if self._needs_inspection(pair[0], view.frame.t)),
            key=lambda pair: pair[0].neural_inspection_count,
            default=None,
        )

    def _needs_inspection(self, candidate: TrackCandidate, now: float) -> bool:
        if candidate.confidence < REJECTION_THRESHOLD:
            return False
        if candidate.neural_inspection_count < MIN_NEURAL_INSPECTIONS:
            return True
        return candidate.confidence < 0.8 and now - self._last_inspection_t[candidate.id] >= REINSPECTION_PERIOD_S

    def _apply_result(self, job: _InferenceJob, boxes: list[Detection2D] | None, has_thermal: bool) -> list[View]:
        self.is_healthy = boxes is not None
        if boxes is None:
            return []
        if job.target is not None:
            candidate, rect = job.target
            box = next(
                (box for box in boxes if compute_iou(box.rect, rect) >= MIN_MATCH_IOU),
                Detection2D(rect, MISS_PROBABILITY),
            )
            candidate.add_neural_inspection(job.view, box.rect, box.probability)
            if (
                not candidate.is_thermal
                and box.probability >= MIN_TRACK_PROBABILITY
                and (detection := backproject_detection(job.view, box))
            ):
                candidate.add_detection(job.view, replace(detection, neural_probability=None), job.odometer_m)
            return []
        min_probability = MIN_COLD_TRACK_PROBABILITY if has_thermal else MIN_TRACK_PROBABILITY
        unmatched_boxes = [
            box
            for box in boxes
            if box.probability >= min_probability
            and not any(
                compute_iou(box.rect, thermal_detection.rect) > 0.1 for _, thermal_detection in job.thermal_matches
            )
        ]
        detections = [detection for box in unmatched_boxes if (detection := backproject_detection(job.view, box))]
        for candidate, _ in self._tracker.add_detections(job.view, detections, job.odometer_m):
            candidate.set_cold(has_thermal)
        return [job.view]
