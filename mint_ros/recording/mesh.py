"""A coloured mesh of the keyframes, from Open3D's truncated signed distance field. Importing this is slow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import open3d

from mint_ros.core.geometry import Array
from mint_ros.perception.splats.keyframes import MAX_DEPTH_M, Keyframe

o3d: Any = open3d  # its type annotations reject calls that its documentation shows

MIN_VOXEL_M = 0.02
BLOCK_VOXELS = 8  # along a side
BYTES_PER_BLOCK = 24_000  # its voxels, and their part of marching cubes and of the mesh


def write_mesh(path: Path, keyframes: Sequence[Keyframe], budget_bytes: float) -> float | None:
    """Write the finest mesh that fits `budget_bytes`, and return its voxel size (m); None if there is no surface."""
    voxel_m = MIN_VOXEL_M
    while (grid := integrate_keyframes(keyframes, voxel_m, int(budget_bytes / BYTES_PER_BLOCK))) is None:
        voxel_m *= 1.5
    if not grid.hashmap().size():
        return None
    mesh = grid.extract_triangle_mesh(weight_threshold=0.5).to_legacy()
    del grid
    return voxel_m if mesh.has_triangles() and o3d.io.write_triangle_mesh(str(path), mesh) else None


def integrate_keyframes(
    keyframes: Sequence[Keyframe], voxel_m: float, max_block_count: int, truncation_voxels: float = 4.0
) -> Any:
    """Return a VoxelBlockGrid of the keyframes, or None if it would exceed `max_block_count`."""
    dtypes = (o3d.core.float32, o3d.core.uint16, o3d.core.uint16)
    grid = o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight", "color"), dtypes, (1, 1, 3), voxel_m, BLOCK_VOXELS, max_block_count
    )
    for keyframe in keyframes:
        c, depth_mm = keyframe.camera, _to_millimetres(keyframe.depth)
        if not depth_mm[: c.height // 4 * 4 : 4, : c.width // 4 * 4 : 4].any():
            continue  # Open3D samples every fourth pixel, and raises an error if none is valid
        # Open3D rounds pixel coordinates down.
        intrinsics = o3d.core.Tensor([[c.fx, 0, c.cx + 0.5], [0, c.fy, c.cy + 0.5], [0, 0, 1]], o3d.core.float64)
        settings = (intrinsics, o3d.core.Tensor(np.linalg.inv(keyframe.pose)), 1000.0, MAX_DEPTH_M, truncation_voxels)
        depth = o3d.t.geometry.Image(depth_mm)
        blocks = grid.compute_unique_block_coordinates(depth, *settings)
        if grid.hashmap().size() + len(blocks) > max_block_count:
            return None
        grid.integrate(blocks, depth, o3d.t.geometry.Image(keyframe.colour), *settings)
    return grid


def _to_millimetres(depth: Array) -> Array:
    return np.where((depth > 0) & (depth < MAX_DEPTH_M - 0.01), 1000 * depth.astype(np.float32), 0).astype(np.uint16)
