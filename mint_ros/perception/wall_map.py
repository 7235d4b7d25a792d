"""Stores points on walls in tiles, so that a query's cost does not depend on the size of the map."""

import itertools

import numpy as np

from mint_ros.core.geometry import Array

TILE_M = 6.0  # the scan's range, plus the largest drift that is corrected


class WallMap:
    """Points in odometry coordinates. Each belongs to an anchor: the drift filter's estimate of its error."""

    def __init__(self) -> None:
        # By tile index: (n, 6) rows of x, y, z, the normal's x and y, and the index of the scan that added the point.
        self._tiles: dict[tuple[int, int], Array] = {}
        self._scan_anchors = np.empty(0, np.int64)
        self._scan_offsets = np.empty((0, 2))  # m, from merging anchors

    def add_points(self, points: Array, anchor: int, shift: Array) -> None:
        """Add (n, 5) rows of x, y, z and a horizontal unit normal. `shift` is the (2,) odometry-to-map translation."""
        rows = np.column_stack([points, np.full(len(points), len(self._scan_anchors))])
        self._scan_anchors = np.append(self._scan_anchors, anchor)
        self._scan_offsets = np.vstack([self._scan_offsets, (0.0, 0.0)])
        indices = ((points[:, :2] + shift) // TILE_M).astype(int)
        for i, j in set(map(tuple, indices.tolist())):
            self._tiles[i, j] = np.vstack([self._tiles.get((i, j), rows[:0]), rows[(indices == (i, j)).all(axis=1)]])

    def get_nearby_points(self, position: Array) -> tuple[Array, Array]:
        """Return (n, 5) points, including all within TILE_M of the (2,) map `position`, and their (n,) anchors."""
        i, j = (position // TILE_M).astype(int).tolist()
        keys = itertools.product((i - 1, i, i + 1), (j - 1, j, j + 1))
        rows = np.concatenate([np.empty((0, 6)), *(self._tiles[key] for key in keys if key in self._tiles)])
        scans = rows[:, 5].astype(int)
        rows[:, :2] += self._scan_offsets.take(scans, axis=0)
        return rows[:, :5], self._scan_anchors[scans]

    def merge_anchors(self, kept_anchor: int, dropped_anchor: int, offset: Array) -> None:
        """Move the points of `dropped_anchor` by the (2,) `offset` (m) to the older `kept_anchor`, and renumber the
        rest.
        """
        is_merged = self._scan_anchors == dropped_anchor
        self._scan_offsets[is_merged] += offset
        self._scan_anchors[is_merged] = kept_anchor
        self._scan_anchors -= self._scan_anchors > dropped_anchor
