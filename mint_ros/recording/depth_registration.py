"""Reproject a depth image to the colour camera's pose."""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.messages import Picture


def register_depth(depth: Picture, confidence: Array | None, transform: Array) -> tuple[Picture, Array | None]:
    """Reproject `depth` and its (h, w) `confidence` to another pose, with the same intrinsics.

    Args:
        transform: (4, 4) from the old optical frame to the new one, in m.
    """
    if np.abs(transform - np.eye(4)).max() < 1e-3:
        return depth, confidence
    c = depth.camera
    pixels, source_indices = _reproject_depth(depth.pixels, np.array([c.fx, c.fy, c.cx, c.cy]), transform)
    return Picture(pixels, c), None if confidence is None else confidence.ravel()[source_indices]


@njit(cache=True)
def _reproject_depth(depth: Array, intrinsics: Array, transform: Array) -> tuple[Array, Array]:
    """Return the z-buffered (h, w) depth in m, and each pixel's flat index in the source image.

    A point covers slightly more than one pixel, so that there are no holes. `intrinsics` is (fx, fy, cx, cy).
    """
    (height, width), (fx, fy, cx, cy) = depth.shape, intrinsics
    reprojected, source_indices = np.full(depth.shape, np.nan, np.float32), np.zeros(depth.shape, np.int64)
    for row in range(height):
        for column in range(width):
            d = min(depth[row, column], 1e6)
            a, b = (column - cx) / fx * d, (row - cy) / fy * d
            z = transform[2, 0] * a + transform[2, 1] * b + transform[2, 2] * d + transform[2, 3]
            if not (depth[row, column] > 0 and z > 0.01):
                continue
            u = (transform[0, 0] * a + transform[0, 1] * b + transform[0, 2] * d + transform[0, 3]) / z * fx + cx
            v = (transform[1, 0] * a + transform[1, 1] * b + transform[1, 2] * d + transform[1, 3]) / z * fy + cy
            for i in range(max(math.ceil(v - 0.6), 0), min(math.floor(v + 0.6) + 1, height)):
                for j in range(max(math.ceil(u - 0.6), 0), min(math.floor(u + 0.6) + 1, width)):
                    if not reprojected[i, j] <= z:
                        reprojected[i, j], source_indices[i, j] = z if d < 1e6 else np.inf, row * width + column
    return reprojected, source_indices
