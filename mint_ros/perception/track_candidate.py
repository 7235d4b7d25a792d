"""The accumulated state of one tracked object that may be a person."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.messages import Frame, Track
from mint_ros.perception.bounding_capsule import MIN_UPRIGHT_HEIGHT_M
from mint_ros.perception.detection import Detection
from mint_ros.perception.motion_classifier import MIN_STANDING_HEIGHT_M, MotionClassifier
from mint_ros.perception.projection import Rect, is_point_visible
from mint_ros.perception.thumbnail import encode_thumbnail
from mint_ros.perception.triangulation import Triangulator
from mint_ros.perception.view import View

REJECTION_THRESHOLD = 0.15  # a confidence below this is not a person
INSPECTION_RANGE_M = 2.87  # a person must be observed from within 3 m; the difference allows for position error
MAX_BEARING_RAD = math.radians(40)  # of an inspected body, from the camera's heading
DEFAULT_KEEP_OUT_M = 1.1  # 0.8 m, plus a margin for the error in the estimated axis
MEASURED_KEEP_OUT_M = 1.0  # replaces DEFAULT_KEEP_OUT_M once depth has shown the whole body
UNCERTAIN_KEEP_OUT_M = 1.25  # replaces it without depth, and for a lying body until it is seen whole from above
MIN_ELEVATION_RAD = math.radians(20)  # of the camera, for a view from above; a lower one shows only the near side
BODY_LENGTH_M = 1.8  # of an adult
MIN_AXIS_LENGTH_M = 0.8  # a shorter footprint does not give a lying body's direction
MAX_LYING_HEIGHT_M = 0.45  # a taller part of a body may be the legs of an upright person
WALKING_MARGIN_M = 0.5
MIN_BODY_THICKNESS_M = 0.2  # a body on the floor is thicker; empty clothes are not


@dataclass
class WeightedScore:
    """A weighted mean of probabilities, with a prior of 0.5.

    Frames of one object have correlated errors, so this is a mean and not a product of likelihoods: it never
    becomes more confident than its samples.
    """

    probability: float = 0.5
    weight: float = 0.4
    count: int = 0

    def add_sample(self, sample: float, weight: float) -> None:
        """Add a probability to the mean. The total weight is capped, so a better view can always outweigh old ones."""
        self.probability += (sample - self.probability) * weight / (self.weight + weight)
        self.weight = min(self.weight + weight, 6.0)
        self.count += 1


class TrackCandidate:
    """The state of one tracked object, fused from all its detections."""

    def __init__(self, track_id: int, view: View, detection: Detection, odometer_m: float) -> None:
        self.id = track_id
        self.body = detection.body
        self.has_depth = self.was_fully_visible = self._was_centre_visible = self._base_measured = self.is_thermal = (
            False
        )
        self._was_observed_from_above = False  # fully, by the thermal camera: a neural box may include furniture
        self.last_camera_position = view.pose[:3, 3]
        self.odometer_m = odometer_m  # distance flown at the last detection
        self.shape_score, self.neural_score = WeightedScore(), WeightedScore()
        self.thermal_inspection_count = 0  # close views with the centre visible, by the thermal detector
        self.neural_inspection_count = 0  # the same, by the neural detector
        self.is_cold = False  # it was in a thermal image, at background temperature
        self.is_duplicate = False  # of another candidate, which replaces it
        self.distinct_ids: set[int] = set()  # of the candidates that one view has shown beside this one
        self.is_near_hot_region = False  # which would explain its temperature
        self.absence_score = WeightedScore(probability=0.0, weight=3.0)  # probability that the object is absent
        self.motion = MotionClassifier()
        self._triangulator = Triangulator()
        self._body_weight = 0.0  # total weight of the measurements in `body`
        self._best_view: tuple[Frame, Rect] | None = None  # the best view, until it is encoded
        self._best_quality = 0.0
        self._thumbnail = b""

    def add_detection(self, view: View, detection: Detection, odometer_m: float) -> None:
        """Fuse a detection into the state. `odometer_m` is the distance flown at the time of `view`."""
        completeness = 1.0 if detection.is_fully_visible else 0.15 if detection.is_centre_visible else 0.01
        observed = detection  # triangulation assumes a stationary body, so motion is classified without it
        if not detection.has_depth and not self.has_depth:
            body = self._triangulator.correct_range(detection.body, view.pose[:3, 3], completeness)
            detection = replace(detection, body=body)
        # A measured support overrides an assumed one.
        if self._base_measured and not detection.base_measured:
            detection = replace(detection, body=detection.body.replace_base(self.body.base_z))
        elif detection.base_measured and not self._base_measured:
            self.body, self._base_measured = self.body.replace_base(detection.body.base_z), True
        range_m = math.dist(view.pose[:3, 3], detection.body.centre)
        proximity_weight = (3.0 / max(range_m, 2.0)) ** 2
        quality = proximity_weight * completeness * (1.0 if detection.has_depth else 0.002)
        # A thermal segment bounds a body more tightly than a neural box does.
        if detection.is_thermal and not self.is_thermal:
            self._body_weight = 0.0
        self.motion.add_detection(view.frame.t, detection if detection.has_depth else observed)
        if self.motion.is_walking and (detection.has_depth or detection.is_centre_visible):
            self._body_weight = 0.0
        # A bearing may be of another person in line with this one, so it moves no measured body that lies or sits.
        may_move = detection.has_depth or not self.has_depth or self.body.height > MIN_STANDING_HEIGHT_M
        if may_move and (detection.is_thermal or not self.is_thermal):
            self._update_body(view, detection, quality, odometer_m)
        self.is_thermal |= detection.is_thermal
        self.absence_score.add_sample(0.0, 3.0)

        weight = min(max(proximity_weight, 0.4), 1.5)
        if detection.shape_probability is not None:
            self.shape_score.add_sample(detection.shape_probability, weight)
        if detection.neural_probability is not None:
            self.neural_score.add_sample(detection.neural_probability, weight)
        self.thermal_inspection_count += detection.is_thermal and self.is_inspection_view(view, detection)
        self._update_best_view(view, detection.rect, quality * (4 if view.frame.colour and detection.has_depth else 1))

    def add_neural_inspection(self, view: View, rect: Rect, probability: float) -> None:
        """Record the neural detector's `probability` for a view that satisfies `is_inspection_view`."""
        self.neural_score.add_sample(probability, 3.0)
        self.neural_inspection_count += 1
        self._update_best_view(view, rect, 1.0)

    def add_missed_detection(self) -> None:
        """Record a thermal image in which the object should have been detected, but was not."""
        self.absence_score.add_sample(1.0, 1.0)

    def set_cold(self, is_cold: bool) -> None:
        """Set whether a thermal image showed the object at background temperature."""
        self.is_cold = is_cold

    def set_near_hot_region(self, is_near: bool) -> None:
        """Set whether a nearby hot region would explain the object's temperature."""
        self.is_near_hot_region = is_near

    def mark_distinct(self, track_ids: set[int]) -> None:
        """Record that the candidates with `track_ids` are other bodies."""
        self.distinct_ids |= track_ids

    def mark_duplicate(self) -> None:
        """Reject this candidate, because another one tracks the same object."""
        self.is_duplicate = True

    def is_inspection_view(self, view: View, detection: Detection | None = None) -> bool:
        """Return whether the body's centre is within inspection range, inside the image and not occluded."""
        centre = self.body.centre
        if math.dist(view.pose[:3, 3], centre) > (INSPECTION_RANGE_M if self.has_depth else INSPECTION_RANGE_M - 0.15):
            return False
        # A steeply tilted camera also sees beside and behind the drone. The inspection must be from the front.
        offset, heading = centre[:2] - view.pose[:2, 3], view.pose[:2, 2]
        if offset @ heading < math.cos(MAX_BEARING_RAD) * math.hypot(*offset) * math.hypot(*heading):
            return False
        if detection is None:
            return self._was_centre_visible and is_point_visible(view, centre, 0.7)
        # In a view along the body's axis, its own legs or head occlude its centre.
        return (detection.is_centre_visible or self.was_fully_visible) and is_point_visible(
            view, centre, 1.0 if detection.is_fully_visible else 0.5
        )

    def _update_best_view(self, view: View, rect: Rect, quality: float) -> None:
        if quality > 1.3 * self._best_quality:
            self._best_view, self._best_quality = (view.frame, rect), quality

    def _update_body(self, view: View, detection: Detection, quality: float, odometer_m: float) -> None:
        # Odometry drifts, so the weight of earlier measurements decays with the distance flown.
        self._body_weight *= math.exp(-max(odometer_m - self.odometer_m, 0.0) / 30.0) * (
            0.8 if detection.is_fully_visible else 1.0
        )
        is_partial = (
            self.was_fully_visible and not detection.is_fully_visible and self.body.height < MIN_UPRIGHT_HEIGHT_M
        )
        observed_body = self.body.shift_to_contain(detection.body) if is_partial else detection.body
        self.body = self.body.interpolate_towards(observed_body, quality / (self._body_weight + quality))
        self._body_weight = min(self._body_weight + quality, max(self._body_weight, 5 * quality))
        self.odometer_m = max(odometer_m, self.odometer_m)
        self.last_camera_position = view.pose[:3, 3]
        self.has_depth |= detection.has_depth
        self.was_fully_visible |= detection.is_fully_visible
        x, y, z = self.last_camera_position - detection.body.centre
        is_above = math.atan2(z, math.hypot(x, y)) > MIN_ELEVATION_RAD
        self._was_observed_from_above |= detection.is_fully_visible and detection.is_thermal and is_above
        self._was_centre_visible |= detection.is_centre_visible

    @property
    def confidence(self) -> float:
        """The raw probability that this is a person."""
        is_heated_surface = (
            self.is_near_hot_region and max(self.shape_score.probability, self.neural_score.probability) <= 0.5
        )
        if self.is_duplicate or is_heated_surface or self.absence_score.probability > 0.6:
            return 0.05
        if self.is_thermal:
            # The neural score resolves an ambiguous shape, but has too many false negatives to override a clear one.
            factor = float(np.interp(self.neural_score.probability, (0.1, 0.5, 0.7, 0.9), (0.5, 1.0, 1.0, 6.0)))
            if not self.shape_score.count:  # smoke that blocks the depth camera also blocks the colour camera
                factor = max(factor, 1.0)
            odds = self.shape_score.probability / (1 - self.shape_score.probability) * factor
            return odds / (1 + odds)
        is_flat = self.body.height < MIN_BODY_THICKNESS_M
        max_confidence = (0.1 if self.is_cold else 0.4) if is_flat else 1.0
        return min(self.neural_score.probability, max_confidence)

    def to_track(self, inspected: bool) -> Track:
        """Return the Track message for this candidate, and encode its thumbnail if there is a better view."""
        confidence = self.confidence
        if self._best_view is not None and confidence >= REJECTION_THRESHOLD:
            self._thumbnail, self._best_view = encode_thumbnail(*self._best_view), None
        (x, y, z), (size_x, size_y, size_z) = self.body.centre.tolist(), self.body.size.tolist()
        return Track(
            self.id, (x, y, z), (size_x, size_y, size_z), confidence, inspected, self._thumbnail, self.motion.is_walking
        )

    def get_keep_out_capsules(self) -> Array:
        """Return (n, 7) capsules round the person's axis: both ends, then the radius, in m."""
        body = self.body
        may_be_legs = (
            not self.was_fully_visible and body.height > MAX_LYING_HEIGHT_M and body.length < MIN_AXIS_LENGTH_M
        )
        if body.height > MIN_UPRIGHT_HEIGHT_M or may_be_legs:
            # The head of a partly visible body may be above the visible part.
            height = (
                body.height
                if self.was_fully_visible and body.height < MIN_STANDING_HEIGHT_M
                else max(body.height, BODY_LENGTH_M)
            )
            radius = MEASURED_KEEP_OUT_M if self.was_fully_visible else DEFAULT_KEEP_OUT_M
            radius = (radius if self.has_depth else UNCERTAIN_KEEP_OUT_M) + WALKING_MARGIN_M * self.motion.is_walking
            positions = body.centre[None, :2] if body.length < 1.3 else body.sample_axis(2 + int(body.length / 0.5))
            return np.array([[x, y, body.base_z, x, y, body.base_z + height, radius] for x, y in positions])
        if MIN_AXIS_LENGTH_M < body.length < BODY_LENGTH_M:
            # The rest of a lying body may be occluded, by the body itself too, at either end of the visible part.
            body = replace(body, half_axis=body.half_axis * (2 * BODY_LENGTH_M / body.length - 1))
        start, end = body.sample_axis(2)
        radius = MEASURED_KEEP_OUT_M if self._was_observed_from_above else UNCERTAIN_KEEP_OUT_M
        return np.array([[*start, body.centre[2], *end, body.centre[2], radius]])
