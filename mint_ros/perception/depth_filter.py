"""Remove isolated false returns from a depth image."""

from dataclasses import replace

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.messages import WEAK_RETURN, Picture
from mint_ros.perception.view import View

ABSOLUTE_TOLERANCE_M, RELATIVE_TOLERANCE = 0.1, 0.1  # on the depth difference of adjacent pixels on one surface


def remove_speckle(view: View) -> View:
    """Replace each depth pixel that matches no neighbour with its median neighbour. Lines, such as pipes, remain."""
    depth, confidence = view.frame.depth, view.frame.confidence
    is_strong = np.ones(depth.pixels.shape, bool) if confidence is None else confidence >= WEAK_RETURN
    outlier_indices, median_indices = _find_outlier_pixels(depth.pixels, is_strong)
    if not len(outlier_indices):
        return view
    pixels = depth.pixels.copy()
    pixels.flat[outlier_indices] = pixels.flat[median_indices]
    if confidence is not None:
        confidence = confidence.copy()
        confidence.flat[outlier_indices] = confidence.flat[median_indices]
    return replace(view, frame=replace(view.frame, depth=Picture(pixels, depth.camera), confidence=confidence))


@njit(cache=True)
def _find_outlier_pixels(depth: Array, is_strong: Array) -> tuple[Array, Array]:
    """Return the (n,) flat indices of the isolated pixels of the (h, w) `depth` (m), and of their median neighbours.

    Only pixels in the (h, w) mask `is_strong` support their neighbours.
    """
    height, width = depth.shape
    outlier_indices, median_indices, count = np.empty(depth.size, np.int32), np.empty(depth.size, np.int32), 0
    neighbour_indices, neighbour_depths = np.empty(8, np.int32), np.empty(8, np.float32)
    for row in range(height):
        for column in range(width):
            z = depth[row, column]
            tolerance = ABSOLUTE_TOLERANCE_M + RELATIVE_TOLERANCE * z
            if not 0 < z < np.inf or not is_strong[row, column]:
                continue
            if column and is_strong[row, column - 1] and abs(depth[row, column - 1] - z) <= tolerance:
                continue
            neighbour_count, is_supported = 0, False
            for i in range(max(row - 1, 0), min(row + 2, height)):
                for j in range(max(column - 1, 0), min(column + 2, width)):
                    if i != row or j != column:
                        neighbour_indices[neighbour_count], neighbour_depths[neighbour_count] = (
                            i * width + j,
                            depth[i, j],
                        )
                        is_supported |= is_strong[i, j] and abs(depth[i, j] - z) <= tolerance
                        neighbour_count += 1
            if neighbour_count and not is_supported:
                outlier_indices[count], median_indices[count] = (
                    row * width + column,
                    neighbour_indices[neighbour_depths[:neighbour_count].argsort()[neighbour_count // 2]],
                )
                count += 1
    return outlier_indices[:count], median_indices[:count]
