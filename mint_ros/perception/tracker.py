"""Associate detections with tracked objects."""

import itertools
import math

from mint_ros.core.geometry import Array
from mint_ros.perception.bounding_capsule import (
    MAX_VERTICAL_GAP_M,
    MIN_UPRIGHT_HEIGHT_M,
    BoundingCapsule,
    compute_distance_to_segment,
)
from mint_ros.perception.detection import Detection
from mint_ros.perception.motion_classifier import MIN_STANDING_HEIGHT_M
from mint_ros.perception.projection import is_point_visible
from mint_ros.perception.track_candidate import TrackCandidate
from mint_ros.perception.triangulation import MAX_RANGE_RATIO, MIN_RANGE_RATIO
from mint_ros.perception.view import View

DRIFT_RATE = 0.003  # as a fraction of the distance flown
MAX_DRIFT_M = 0.6
MIN_BODY_SEPARATION_M = 0.55  # from one body's centre to another's axis

Association = tuple[float, int, TrackCandidate]  # the cost, the index of the detection, and the candidate


class Tracker:
    """Maintains one candidate for each detected object."""

    def __init__(self) -> None:
        self.candidates: list[TrackCandidate] = []
        self._track_ids = itertools.count(1)

    def add_detections(
        self, view: View, detections: list[Detection], odometer_m: float
    ) -> list[tuple[TrackCandidate, Detection]]:
        """Assign each detection to an existing candidate or a new one, and return the pairs."""
        active_candidates = [candidate for candidate in self.candidates if not candidate.is_duplicate]
        associations = [
            (cost, index, candidate)
            for index, detection in enumerate(detections)
            for candidate in active_candidates
            if (cost := _compute_association_cost(candidate, view, detection, odometer_m)) < 1
        ]
        associations, limb_associations = _filter_walking_associations(associations, detections)
        assignments: dict[int, TrackCandidate] = {}
        for _, index, candidate in sorted(
            associations, key=lambda association: (not detections[association[1]].has_depth, association[0])
        ):
            if index not in assignments and candidate not in assignments.values():
                assignments[index] = candidate
        for _, index, competitor in associations:
            if index in assignments and not competitor.is_duplicate and competitor not in assignments.values():
                assignments[index] = _resolve_conflict(assignments[index], competitor, detections[index])
        # A detection that matches an assigned candidate is a part of it, unless it is a body in its own right.
        part_indices = {
            index for _, index, _ in associations + limb_associations if not detections[index].is_separate_body
        }
        for index, detection in enumerate(detections):
            if index not in assignments and index not in part_indices:
                assignments[index] = TrackCandidate(next(self._track_ids), view, detection, odometer_m)
                self.candidates.append(assignments[index])
        for index, candidate in assignments.items():
            candidate.add_detection(view, detections[index], odometer_m)
        bodies = [candidate for index, candidate in assignments.items() if detections[index].is_separate_body]
        for candidate in bodies:
            candidate.mark_distinct({other.id for other in bodies if _is_apart(candidate, other)})
        return [(candidate, detections[index]) for index, candidate in assignments.items()]

    def penalize_missed_detections(self, view: View, detected: list[TrackCandidate]) -> None:
        """Raise the absence score of each thermal candidate that should be visible in `view` but is not
        in `detected`.
        """
        camera_position = view.pose[:3, 3]
        for candidate in self.candidates:
            centre = candidate.body.centre
            # An upright person may have walked away, whatever the track's confidence.
            is_static = candidate.confidence >= 0.8 and candidate.body.height < MIN_UPRIGHT_HEIGHT_M
            if (
                not candidate.is_thermal
                or candidate in detected
                or math.dist(camera_position, centre) > 3.5
                or is_static
            ):
                continue
            if is_point_visible(view, centre, 0.3):
                candidate.add_missed_detection()


def _filter_walking_associations(
    associations: list[Association], detections: list[Detection]
) -> tuple[list[Association], list[Association]]:
    """Prevent identity swaps between a walking person and a casualty: only tall detections match a walking track.

    Returns the valid associations, and those of low detections that may be limbs of a walking person in this view.
    """
    walking_associations = [
        association
        for association in associations
        if association[2].motion.is_walking and detections[association[1]].body.height > MIN_STANDING_HEIGHT_M
    ]
    assigned_indices, walking_ids = (
        {index for _, index, _ in walking_associations},
        {candidate.id for _, _, candidate in walking_associations},
    )
    others = [association for association in associations if association[1] not in assigned_indices]
    return walking_associations + [association for association in others if not association[2].motion.is_walking], [
        association for association in others if association[2].id in walking_ids
    ]


def _is_apart(a: TrackCandidate, b: TrackCandidate) -> bool:
    return math.dist(a.body.centre[:2], b.body.centre[:2]) > MIN_BODY_SEPARATION_M


def _resolve_conflict(a: TrackCandidate, b: TrackCandidate, detection: Detection) -> TrackCandidate:
    """Return which of two matching candidates gets `detection`; `a` has the lower cost.

    If both are the same body, one is marked as a duplicate. This merges partial views of head and feet, and position
    estimates made through smoke.
    """
    if a.has_depth and b.has_depth and a.body.compute_vertical_gap(b.body) > MAX_VERTICAL_GAP_M:
        return a
    if b.id in a.distinct_ids and _is_apart(a, b):
        return a
    is_separate = math.dist(a.body.centre[:2], b.body.centre[:2]) > 0.75
    if not detection.has_depth or (
        is_separate and ((a.was_fully_visible and b.was_fully_visible) or not detection.is_centre_visible)
    ):
        return a
    survivor, duplicate = sorted(
        (a, b), key=lambda candidate: (not candidate.is_thermal, candidate.confidence < 0.8, candidate.id)
    )
    duplicate.mark_duplicate()
    return survivor


def _compute_association_cost(candidate: TrackCandidate, view: View, detection: Detection, odometer_m: float) -> float:
    """Return the cost of assigning `detection` to `candidate`. A cost under 1 is a possible match."""
    tracked_body, detected_body, camera_position = candidate.body, detection.body, view.pose[:3, 3]
    distance_m = math.dist(tracked_body.centre[:2], detected_body.centre[:2])
    drift_m = min(DRIFT_RATE * abs(odometer_m - candidate.odometer_m), MAX_DRIFT_M)
    if not detection.has_depth or not candidate.has_depth:
        bearing_errors = (
            [] if detection.has_depth else [_compute_bearing_error(tracked_body, camera_position, detected_body)]
        )
        bearing_errors += (
            []
            if candidate.has_depth
            else [_compute_bearing_error(detected_body, candidate.last_camera_position, tracked_body)]
        )
        return 0.7 * min(bearing_errors) / (0.7 + drift_m) + 0.3 * min(distance_m / 5, 1)
    if tracked_body.compute_vertical_gap(detected_body) > MAX_VERTICAL_GAP_M + drift_m / 2:
        return math.inf
    # The tracked position is a mean, which lags behind a person who is not yet classified as walking.
    if detected_body.height > MIN_UPRIGHT_HEIGHT_M and (
        displacement_m := candidate.motion.compute_displacement_m(view.frame.t, detected_body.centre)
    ) < min(distance_m, MIN_BODY_SEPARATION_M):
        return displacement_m / (0.75 + drift_m)
    if distance_m > 2.2:
        return math.inf
    is_upright = min(tracked_body.height, detected_body.height) > MIN_UPRIGHT_HEIGHT_M
    if is_upright and detection.is_separate_body and candidate.distinct_ids:  # in a group, both centres are on a torso
        return distance_m / (MIN_BODY_SEPARATION_M + drift_m)
    if detection.is_fully_visible and candidate.was_fully_visible:
        return distance_m / min(0.75 + drift_m, 1.25)
    # A part can lie anywhere along the body; two parts can be a body's length apart.
    longer, shorter = (
        (tracked_body, detected_body) if tracked_body.length > detected_body.length else (detected_body, tracked_body)
    )
    ends = longer.centre[:2] - longer.half_axis, longer.centre[:2] + longer.half_axis
    tolerance_m = 0.0 if detection.is_fully_visible or candidate.was_fully_visible else 0.25
    axis_cost = compute_distance_to_segment(shorter.centre, *ends) / (MIN_BODY_SEPARATION_M + tolerance_m + drift_m)
    return max(axis_cost, distance_m / (1.2 + tolerance_m + drift_m / 2))


def _compute_bearing_error(body: BoundingCapsule, camera_position: Array, estimate: BoundingCapsule) -> float:
    """Return the distance (m) from `body` to the plausible part of the ray from `camera_position` to `estimate`.

    The estimate has no depth. Furniture under it and occluded feet make its range too long.
    """
    ray = estimate.centre - camera_position
    near, far = camera_position + MIN_RANGE_RATIO * ray, camera_position + MAX_RANGE_RATIO * ray
    vertical_gap = max(body.base_z - max(near[2], far[2]), min(near[2], far[2]) - body.top_z)
    return max(compute_distance_to_segment(body.centre, near, far), float(vertical_gap))
