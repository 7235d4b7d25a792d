"""Merges the tracks from before a restart or a battery change with the current ones."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mint_ros.messages import Track
from mint_ros.perception.track_candidate import REJECTION_THRESHOLD

MAX_MATCH_DISTANCE_M = 1.25  # the drift of two flights, plus the error in a body's centre
LIKELY_CONFIDENCE = 0.5


def merge_tracks(prior_tracks: Sequence[Track], current_tracks: Sequence[Track]) -> tuple[Track, ...]:
    """Return every prior track under its own id, updated by its match, and the unmatched current tracks
    under new ids.
    """
    tracks = {track.id: track for track in prior_tracks}
    last_id = max(tracks, default=0)
    pairs = sorted(
        (current_track.confidence < REJECTION_THRESHOLD, distance_m, prior_track.id, index)
        for prior_track in prior_tracks
        for index, current_track in enumerate(current_tracks)
        if (distance_m := math.dist(prior_track.position, current_track.position)) < MAX_MATCH_DISTANCE_M
        and prior_track.confidence >= REJECTION_THRESHOLD
    )
    matched_ids: dict[int, int] = {}  # by index into `current_tracks`
    for *_, track_id, index in pairs:
        if index not in matched_ids and track_id not in matched_ids.values():
            matched_ids[index] = track_id
    for index, current_track in enumerate(current_tracks):
        if index not in matched_ids:
            tracks[last_id + current_track.id] = replace(current_track, id=last_id + current_track.id)
        elif _should_replace_track(current_track, prior_track := tracks[matched_ids[index]]):
            tracks[prior_track.id] = replace(
                current_track, id=prior_track.id, picture=current_track.picture or prior_track.picture
            )
    return tuple(tracks.values())


def _should_replace_track(current_track: Track, prior_track: Track) -> bool:
    """Return whether `current_track` supersedes `prior_track`.

    Only an inspection lowers a confidence, and none lowers that of an inspected track.
    """
    if current_track.confidence > prior_track.confidence:
        return current_track.inspected or not prior_track.inspected or prior_track.confidence < LIKELY_CONFIDENCE
    return current_track.inspected and not prior_track.inspected
