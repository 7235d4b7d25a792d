"""Detects a lack of progress: the drone is stationary, circles, or oscillates between two goals."""

import math
from collections.abc import Hashable

MIN_ADVANCE_M = 0.3
MIN_NEW_CELLS = 150  # of the map, about 1 cubic metre


class ProgressChecker:
    """Progress is growth of the map, or a new minimum distance to a goal since the map last grew."""

    def __init__(self) -> None:
        self._progress_s = -math.inf
        self._known_cell_count = 0
        self._min_remaining_m: dict[Hashable, float] = {}

    def reset(self, now: float) -> None:
        """Restart the stall timer, as after a hold or a recovery."""
        self._progress_s = now
        self._min_remaining_m.clear()

    def update(self, now: float, goal: Hashable, remaining_m: float, known_cell_count: int) -> float:
        """Return the seconds since the last progress.

        Args:
            goal: Identifies where the drone is going.
            remaining_m: The length of the path there.
            known_cell_count: How many cells of the map have been measured or searched so far.
        """
        if known_cell_count >= self._known_cell_count + MIN_NEW_CELLS or self._progress_s == -math.inf:
            self._known_cell_count = known_cell_count
            self.reset(now)
        if remaining_m < self._min_remaining_m.setdefault(goal, remaining_m) - MIN_ADVANCE_M:
            self._min_remaining_m[goal], self._progress_s = remaining_m, now
        return now - self._progress_s
