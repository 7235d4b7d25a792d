"""The path that the drone has flown safely, which keep-out capsules should not block."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit

STEP_M = 0.1
IGNORED_RECENT_POINTS = 15  # not yet known to be safe: they would let a keep-out shrink as the drone advances
CLEARANCE_M = 0.03


class TraversedPath:
    """The drone's trajectory, sampled every STEP_M."""

    def __init__(self) -> None:
        self._points = np.empty((0, 3))

    def add_position(self, position: Array) -> None:
        if not len(self._points) or math.dist(self._points[-1], position) > STEP_M:
            self._points = np.vstack([self._points, position])

    def shrink_capsules(self, capsules: Array, tolerances_m: Array | float) -> Array:
        """Shrink each capsule that contains part of the trajectory, so that it excludes the trajectory.

        Args:
            capsules: (n, 7) both ends of the axis, then the radius, in m.
            tolerances_m: Scalar or (n,). A capsule that the trajectory enters by more than this is not changed.

        Returns:
            A new (n, 7) float32 array.
        """
        shrunk = np.array(capsules, np.float32, order="C")
        distances, radii = _compute_min_distances(shrunk, self._points[:-IGNORED_RECENT_POINTS]), shrunk[:, 6]
        shrunk[:, 6] = np.where(
            (radii - tolerances_m < distances) & (distances < radii), distances - CLEARANCE_M, radii
        )
        return shrunk


@njit("float64[::1](float32[:, ::1], float64[:, ::1])", cache=True)
def _compute_min_distances(capsules: Array, points: Array) -> Array:
    """Return the distance from the axis of each of the (n, 7) capsules to the nearest of the (m, 3) points, or inf."""
    distances = np.empty(len(capsules))
    for index in range(len(capsules)):
        x0, y0, z0, x1, y1, z1, _ = capsules[index]
        ax, ay, az = x1 - x0, y1 - y0, z1 - z0
        inverse_length2, min_distance2 = 1 / max(ax * ax + ay * ay + az * az, 1e-9), np.inf
        for row in range(len(points)):
            x, y, z = points[row, 0] - x0, points[row, 1] - y0, points[row, 2] - z0
            t = min(max((x * ax + y * ay + z * az) * inverse_length2, 0.0), 1.0)
            min_distance2 = min(min_distance2, (x - t * ax) ** 2 + (y - t * ay) ** 2 + (z - t * az) ** 2)
        distances[index] = math.sqrt(min_distance2)
    return distances
