"""Record surfaces that are too hot for a body, to reject detections on the nearby surfaces that they heat."""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.perception.projection import compute_world_rays, resample_depth
from mint_ros.perception.view import View

CELL_M = 0.4
HEATING_RADIUS_M = 1.2  # within which a hot surface heats others
MAX_SAMPLES = 40  # hot pixels taken from one view


class HotRegionFilter:
    """The grid cells of every hot surface observed so far."""

    def __init__(self) -> None:
        self._cells: set[tuple[int, ...]] = set()
        self._cell_centres = np.empty((0, 3))

    def update(self, view: View, hot_c: float) -> None:
        """Add the surfaces in the view's thermal image that are above `hot_c`."""
        assert view.frame.thermal is not None
        is_hot, camera = view.frame.thermal.pixels > hot_c, view.frame.thermal.camera
        if not is_hot.any():
            return
        depth, is_solid = resample_depth(view.frame, camera)
        pixels = np.flatnonzero(is_hot & is_solid)
        rows, columns = np.divmod(pixels[:: len(pixels) // MAX_SAMPLES + 1], camera.width)
        points = view.pose[:3, 3] + compute_world_rays(view, camera, columns, rows) * depth[rows, columns][:, None]
        cells = set(map(tuple, np.rint(points / CELL_M).astype(int).tolist()))
        if not cells <= self._cells:
            self._cells |= cells
            self._cell_centres = np.array(list(self._cells)) * CELL_M

    def is_near_hot_surface(self, point: Array) -> bool:
        """Return whether a hot surface is within HEATING_RADIUS_M of the (3,) `point` (m, map frame)."""
        return len(self._cell_centres) > 0 and bool(
            (((self._cell_centres - point) ** 2).sum(axis=1) < HEATING_RADIUS_M**2).any()
        )
