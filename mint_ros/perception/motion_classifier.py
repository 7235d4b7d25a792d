"""Classify a tracked person as walking or stationary."""

import math
from collections import deque
from itertools import pairwise

from mint_ros.core.geometry import Array
from mint_ros.perception.bounding_capsule import MIN_UPRIGHT_HEIGHT_M
from mint_ros.perception.detection import Detection

MIN_STANDING_HEIGHT_M = 1.3
MIN_DISPLACEMENT_M, DISPLACEMENT_WINDOW_S = 0.7, 2.0  # exceeds the apparent motion caused by a viewpoint change
DETECTION_TIMEOUT_S = 1.0  # a longer gap between detections clears the position history
MIN_STATIONARY_S = 2.4  # in this time even a slow walker who turns back moves MIN_DISPLACEMENT_M
WALKING_TIMEOUT_S = 6.0  # stationary for this long, a walking person counts as stopped


class MotionClassifier:
    """The recent position history of one upright object."""

    def __init__(self) -> None:
        self.is_walking = False
        self.last_detection_s = -math.inf
        self._is_standing = self._was_stationary = False
        self._recent_positions: deque[tuple[float, Array]] = deque()  # measured by depth
        # With or without depth, within MIN_DISPLACEMENT_M
        self._stationary_positions: deque[tuple[float, Array]] = deque()

    @property
    def may_be_walking(self) -> bool:
        """Whether the person is standing, and has not been stationary for MIN_STATIONARY_S since last walking."""
        return self._is_standing and not self._was_stationary

    def add_detection(self, t: float, detection: Detection) -> None:
        if t <= self.last_detection_s:  # the neural detector's results arrive late
            return
        position = detection.body.centre[:2]
        if t - self.last_detection_s > DETECTION_TIMEOUT_S:
            if self._recent_positions:
                # Else they may have stopped there
                self.is_walking &= math.dist(self._recent_positions[-1][1], position) > MIN_DISPLACEMENT_M
            self._recent_positions.clear()
            self._stationary_positions.clear()
        self.last_detection_s = t
        self._is_standing |= detection.body.height > MIN_STANDING_HEIGHT_M
        self._stationary_positions.append((t, position))
        while (
            any(math.dist(previous, position) > MIN_DISPLACEMENT_M for _, previous in self._stationary_positions)
            or self._stationary_duration_s > 2 * WALKING_TIMEOUT_S
        ):
            self._stationary_positions.popleft()
        # Positions without depth vary with the viewpoint, so they can delay the stationary state but not show walking.
        if detection.has_depth and detection.body.height > MIN_UPRIGHT_HEIGHT_M:
            self._recent_positions.append((t, position))
            while self._recent_positions[0][0] < t - DISPLACEMENT_WINDOW_S:
                self._recent_positions.popleft()
            if self._has_steady_displacement():
                self.is_walking, self._was_stationary, self._stationary_positions = True, False, deque([(t, position)])
        self._was_stationary |= self._stationary_duration_s >= MIN_STATIONARY_S - 1e-6
        self.is_walking &= self._stationary_duration_s < WALKING_TIMEOUT_S

    def compute_displacement_m(self, t: float, position: Array) -> float:
        """Return the horizontal distance (m) from the last measured position to `position`; inf if none is recent."""
        is_recent = self._recent_positions and t - self._recent_positions[-1][0] <= DETECTION_TIMEOUT_S / 2
        return math.dist(self._recent_positions[-1][1], position[:2]) if is_recent else math.inf

    @property
    def _stationary_duration_s(self) -> float:
        return self._stationary_positions[-1][0] - self._stationary_positions[0][0]

    def _has_steady_displacement(self) -> bool:
        """Return whether the object moved MIN_DISPLACEMENT_M in several similar steps, unlike an association jump."""
        positions = [position for _, position in self._recent_positions]
        max_step_m = max((math.dist(*pair) for pair in pairwise(positions)), default=0.0)
        return max(math.dist(position, positions[-1]) for position in positions) > max(
            MIN_DISPLACEMENT_M, 2.5 * max_step_m
        )
