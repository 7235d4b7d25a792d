"""Run the mission's person detection on a recording."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mint_ros.mission.track_classifier import CONFIRMATION_THRESHOLD, MIN_INSPECTION_CONFIDENCE
from mint_ros.perception.people import PeopleFinder
from mint_ros.perception.view import View
from mint_ros.settings import Settings


class PeopleSearch:
    """Finds people in a recording whose lowest floor is at `floor_z`."""

    def __init__(self, detector: Any, floor_z: float) -> None:
        self._finder = PeopleFinder(Settings(detector=detector))
        self._floor_z = floor_z
        self._last_view: View | None = None

    def update(self, view: View) -> None:
        """Process the next view."""
        self._last_view = replace(view, ground_z=self._floor_z, storey_heights=(self._floor_z,))
        self._finder.update(self._last_view)

    def write_findings(self, directory: Path) -> dict[str, list[dict[str, Any]]]:
        """Write each finding's image to `directory`, and return the people and the possible people."""
        if self._last_view is not None:  # a frame without images collects the detector's last result
            frame = self._last_view.frame
            self._finder.update(
                replace(self._last_view, frame=replace(frame, t=frame.t + 1, colour=None, thermal=None))
            )
        findings: dict[str, list[dict[str, Any]]] = {"people": [], "possible_people": []}
        for track in self._finder.tracks:
            if track.confidence < MIN_INSPECTION_CONFIDENCE:
                continue
            image_path = f"people/{track.id}.jpg" if track.picture else None
            if image_path:
                (directory / "people").mkdir(exist_ok=True)
                (directory / image_path).write_bytes(track.picture)
            position = np.round(track.position, 2).tolist()
            is_confirmed = track.inspected and track.confidence >= CONFIRMATION_THRESHOLD
            entry = {"position": position, "confidence": round(float(track.confidence), 3), "picture": image_path}
            findings["people" if is_confirmed else "possible_people"].append(entry)
        return findings

    def close(self) -> None:
        """Release the model's thread."""
        self._finder.close()
