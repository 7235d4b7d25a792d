"""A depth image in the form that the map's kernels read, and the blocks that it can affect."""

import math
from typing import NamedTuple

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, Scalar
from mint_ros.core.jit import njit
from mint_ros.perception.view import View

NOISE_M, NOISE_PER_M = airframe.DEPTH_NOISE_M, airframe.DEPTH_NOISE_PER_M
MAX_DEPTH_M = airframe.DEPTH_RANGE_M[1]
TILE_PX = 8


class Frustum(NamedTuple):
    """The free space that one depth image observed."""

    free_depth: Array  # (h, w) float32 m along the optical axis, up to which each ray is free despite noise
    intrinsics: Array  # (4,) float32 fx, fy, cx, cy, with the top-left pixel's corner at (0, 0)
    rotation: Array  # (3, 3) float32, from the optical frame to the map
    position: Array  # (3,) float64 m, of the camera in the map frame


def make_frustum(view: View) -> Frustum:
    """Return the frustum of `view`. Invalid pixels clear nothing; out-of-range pixels clear to max range (REP 117)."""
    depth, camera = view.frame.depth.pixels, view.frame.depth.camera
    intrinsics = np.array([camera.fx, camera.fy, camera.cx + 0.5, camera.cy + 0.5], np.float32)
    return Frustum(
        _compute_free_depth(depth), intrinsics, view.pose[:3, :3].astype(np.float32), view.pose[:3, 3].copy()
    )


@njit(cache=True)
def _compute_free_depth(depth: Array) -> Array:
    free_depth = np.empty(depth.shape, np.float32)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            z = min(depth[row, column], MAX_DEPTH_M) if depth[row, column] > 0 else 0.0
            free_depth[row, column] = z - 2 * (NOISE_M + NOISE_PER_M * z * z)
    return free_depth


@njit(cache=True, inline="always")
def to_optical(rotation: Array, x: Scalar, y: Scalar, z: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """Rotate an offset from the camera (m, map axes) into the optical frame."""
    return (
        rotation[0, 0] * x + rotation[1, 0] * y + rotation[2, 0] * z,
        rotation[0, 1] * x + rotation[1, 1] * y + rotation[2, 1] * z,
        rotation[0, 2] * x + rotation[1, 2] * y + rotation[2, 2] * z,
    )


@njit(cache=True, fastmath=True)
def find_visible_blocks(frustum: Frustum, origin: Array, block_m: float, shape: tuple, range_m: float) -> Array:
    """Return the (n, 3) indices of the blocks that may intersect `frustum`, within `range_m` of the camera."""
    free_depth, (fx, fy, cx, cy) = frustum.free_depth, frustum.intrinsics
    height, width = free_depth.shape
    tiles = np.zeros((-(-height // TILE_PX), -(-width // TILE_PX)), np.float32)
    for row in range(height):
        for tile in range(tiles.shape[1]):
            max_depth = tiles[row // TILE_PX, tile]
            for column in range(tile * TILE_PX, min((tile + 1) * TILE_PX, width)):
                max_depth = max(max_depth, free_depth[row, column])
            tiles[row // TILE_PX, tile] = max_depth
    # Half the extent of a block along each optical axis.
    half_x, half_y, half_z = np.abs(frustum.rotation).sum(axis=0) * block_m / 2
    camera = (frustum.position - origin) / block_m
    low = np.maximum(np.floor(camera - range_m / block_m), 0).astype(np.int64)
    high = np.minimum(np.floor(camera + range_m / block_m) + 1, np.array(shape)).astype(np.int64)
    blocks, count = np.empty((np.maximum(high - low, 0).prod(), 3), np.int64), 0
    for i in range(low[0], high[0]):
        for j in range(low[1], high[1]):
            for k in range(low[2], high[2]):
                east, north, up = i + 0.5 - camera[0], j + 0.5 - camera[1], k + 0.5 - camera[2]
                x, y, z = to_optical(frustum.rotation, east * block_m, north * block_m, up * block_m)
                near, far = max(z - half_z, 0.01), z + half_z
                if far <= near or math.sqrt(x * x + y * y + z * z) > range_m + block_m:
                    continue
                left = fx * min((x - half_x) / near, (x - half_x) / far) + cx
                right = fx * max((x + half_x) / near, (x + half_x) / far) + cx
                top = fy * min((y - half_y) / near, (y - half_y) / far) + cy
                bottom = fy * max((y + half_y) / near, (y + half_y) / far) + cy
                if right < 0 or left >= width or bottom < 0 or top >= height:
                    continue
                is_visible = False
                for row in range(int(max(top, 0)) // TILE_PX, int(min(bottom, height - 1)) // TILE_PX + 1):
                    for tile in range(int(max(left, 0)) // TILE_PX, int(min(right, width - 1)) // TILE_PX + 1):
                        is_visible |= tiles[row, tile] > near
                if is_visible:
                    blocks[count, 0], blocks[count, 1], blocks[count, 2] = i, j, k
                    count += 1
    return blocks[:count]
