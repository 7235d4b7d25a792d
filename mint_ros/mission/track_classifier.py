"""Classifies tracks as confirmed or unconfirmed people, and selects those to inspect."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mint_ros.core.geometry import Box
from mint_ros.core.question_kinds import IS_PERSON
from mint_ros.elicit.dialogue import get_boolean_answer
from mint_ros.elicit.messages import Decision, Proposition, Query
from mint_ros.elicit.operator_model import OperatorAccuracyModel
from mint_ros.messages import Finding, Status, Track
from mint_ros.perception.motion_classifier import MIN_STANDING_HEIGHT_M
from mint_ros.perception.track_merging import LIKELY_CONFIDENCE
from mint_ros.perception.tracker import MIN_BODY_SEPARATION_M
from mint_ros.planning.region_names import RegionNamer

MIN_INSPECTION_CONFIDENCE = 0.15
CONFIRMATION_THRESHOLD = 0.9
DUPLICATE_RADIUS_M = 1.5
MIN_DUPLICATE_HEIGHT_M = 0.8  # by which the centres of two tracks of one person may differ in z
MIN_BOX_SIZE_M = (1.2, 1.2, 0.0)  # through smoke, a position is only an estimate
WRONG_REPORT_COST_S = 300.0  # the rescuers' time lost to a false report, or a person's to a missing one


class TrackClassifier:
    """Combines each track's confidence with the operator's answers and labels."""

    def __init__(self, region_namer: RegionNamer, accuracy_model: OperatorAccuracyModel) -> None:
        self.people: dict[int, Finding] = {}
        self.possible_people: dict[int, Finding] = {}
        self._exhausted_track_ids: set[int] = set()  # tracks for which no better viewpoint is reachable
        self._region_namer = region_namer
        self._accuracy_model = accuracy_model
        self._tracks: dict[int, Track] = {}
        self._resolved_ids: set[int] = set()
        self._inspections_closed = False
        self._reported_s: dict[int, float] = {}  # when each was first reported

    def update(
        self, tracks: Sequence[Track], queries: Sequence[Query], operator_labels: Mapping[int, bool], now: float
    ) -> None:
        """Reclassify the tracks. A reply is weighted as evidence; an entry in `operator_labels` is final.

        A reported person stays reported while the confidence is at least 0.5. A rejected one is listed as unconfirmed.
        """
        replies = {query.proposition.key: get_boolean_answer(query) for query in queries}
        self._tracks = {track.id: track for track in tracks}
        self._resolved_ids = {
            track.id for track in tracks if replies.get(_format_track_key(track)) is False or track.walking
        }
        self._resolved_ids |= set(operator_labels)
        duplicate_ids = {track.id for track in tracks if track.id not in operator_labels and self._is_duplicate(track)}
        self._resolved_ids |= duplicate_ids
        people, possible_people = {}, {}
        for track in tracks:
            confidence = self._accuracy_model.compute_fact_posterior(
                track.confidence, replies.get(_format_track_key(track))
            )
            confidence = float(operator_labels.get(track.id, confidence))
            finding = Finding(track.id, track.position, confidence, now, track.picture)
            # A walking person will leave the reported position, so they are listed as unconfirmed.
            is_reportable = (not track.walking or track.id in operator_labels) and track.id not in duplicate_ids
            # A standing figure that was not inspected may have been walking past, so only the operator confirms it.
            may_be_passing = (
                track.size[2] > MIN_STANDING_HEIGHT_M
                and not track.inspected
                and not replies.get(_format_track_key(track))
            )
            is_confirmable = track.id in operator_labels or (self._is_inspection_over(track) and not may_be_passing)
            if is_reportable and track.id in self.people and confidence >= 0.5:
                people[track.id] = replace(finding, time_s=self.people[track.id].time_s)
            elif is_reportable and is_confirmable and confidence >= CONFIRMATION_THRESHOLD:
                people[track.id] = replace(finding, time_s=self._reported_s.setdefault(track.id, now))
            elif max(confidence, track.confidence) >= MIN_INSPECTION_CONFIDENCE:
                possible_people[track.id] = replace(finding, time_s=self.possible_people.get(track.id, finding).time_s)
        self.people, self.possible_people = people, possible_people

    def restore_findings(self, status: Status) -> None:
        """Restore the findings of a `status` from before a restart or a battery change."""
        self.people = {finding.id: finding for finding in status.people}
        self.possible_people = {finding.id: finding for finding in status.possible_people}

    def mark_exhausted(self, track_ids: set[int]) -> None:
        """End the inspection of the tracks for which no better viewpoint is reachable."""
        self._exhausted_track_ids |= track_ids

    def _is_duplicate(self, track: Track) -> bool:
        """Return whether `track` duplicates a person reported earlier, as smoke or partial occlusion can cause."""
        ids = sorted(self.people, key=lambda track_id: (self.people[track_id].time_s, track_id))
        earlier_ids = ids[: ids.index(track.id)] if track.id in self.people else ids
        is_unconfirmed = track.confidence < CONFIRMATION_THRESHOLD and track.id not in self.people
        missed_inspection = (
            self._inspections_closed and not track.inspected and track.id not in self._exhausted_track_ids
        )
        radius_m = DUPLICATE_RADIUS_M if is_unconfirmed or missed_inspection else MIN_BODY_SEPARATION_M
        return any(
            math.dist(track.position[:2], position[:2]) < radius_m
            and abs(track.position[2] - position[2]) < max(radius_m, MIN_DUPLICATE_HEIGHT_M)
            for position in (self.people[track_id].position for track_id in earlier_ids)
        )

    def _is_inspection_over(self, track: Track) -> bool:
        is_closed = self._inspections_closed and track.confidence >= LIKELY_CONFIDENCE
        return track.inspected or track.id in self._exhausted_track_ids or is_closed

    def get_tracks_to_inspect(self) -> list[Track]:
        """Return the unconfirmed tracks that an inspection could resolve."""
        return [
            self._tracks[track_id]
            for track_id in self.possible_people
            if track_id not in self._resolved_ids | self._exhausted_track_ids
        ]

    def close_inspections(self) -> None:
        """End the inspections: each likely track, later ones too, is now confirmed by `update` or gets a decision."""
        self._inspections_closed = True

    def reopen_inspections(self) -> None:
        """Undo `close_inspections` when the search resumes. People who were confirmed stay confirmed."""
        self._inspections_closed = False

    def generate_decisions(self) -> Iterator[Decision]:
        """Yield a decision on whether to report each track that is unconfirmed after its inspection."""
        for finding in self.possible_people.values():
            track = self._tracks[finding.id]
            if self._is_inspection_over(track) and track.id not in self._resolved_ids:
                box_min, box_max = (
                    np.add(track.position, np.maximum(track.size, MIN_BOX_SIZE_M) * side).tolist()
                    for side in (-0.5, 0.5)
                )
                proposition = Proposition(
                    key=_format_track_key(track),
                    kind=IS_PERSON,
                    text=f"Is this a person, in {self._region_namer.get_name(track.position)}?",
                    gap="a doubtful sighting",
                    regions=(Box(tuple(box_min), tuple(box_max)),),
                    picture=track.picture,
                )
                # Rows: not a person, a person. Reporting is the better option from CONFIRMATION_THRESHOLD up.
                values = (
                    -2
                    * WRONG_REPORT_COST_S
                    * np.array([[CONFIRMATION_THRESHOLD, 0], [0, 1 - CONFIRMATION_THRESHOLD]], np.float32)
                )
                weights = np.array([1 - finding.confidence, finding.confidence], np.float32)
                options = ("report a person here", "leave it as a doubtful sighting and search on")
                yield Decision(values, weights, np.array([[False, True]]), (proposition,), options)


def _format_track_key(track: Track) -> str:
    return f"track {track.id}"
