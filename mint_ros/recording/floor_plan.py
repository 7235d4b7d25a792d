"""A floor plan in the form that Nav2's map_server loads."""

from pathlib import Path

import numpy as np
from PIL import Image

from mint_ros.mapping.voxel_map import VoxelMap
from mint_ros.messages import Voxel

OBSTACLE_HEIGHTS_M = (0.25, 1.8)  # above the floor
OCCUPIED, FREE, UNKNOWN = 0, 254, 205


def write_floor_plan(directory: Path, occupancy: VoxelMap, floor_z: float) -> None:
    """Write `floor_plan.yaml` and `floor_plan.pgm`, cropped to the observed cells."""
    resolution = occupancy.blocks.voxel_m
    origin, voxels, _ = occupancy.extract_box(np.full(3, -1e6), np.full(3, 1e6))
    low, high = np.maximum(np.round((np.add(OBSTACLE_HEIGHTS_M, floor_z) - origin[2]) / resolution), 0).astype(int)
    band = voxels[..., low : max(high, low + 1)]
    cells = np.full(band.shape[:2], UNKNOWN, np.uint8)
    cells[(band == Voxel.FREE).any(axis=2)] = FREE
    cells[(band == Voxel.OCCUPIED).any(axis=2)] = OCCUPIED
    known_cells = np.argwhere(cells != UNKNOWN) if (cells != UNKNOWN).any() else np.zeros((1, 2), int)
    min_cell, max_cell = known_cells.min(axis=0), known_cells.max(axis=0)
    # The image's bottom row has the minimum y.
    Image.fromarray(np.rot90(cells[min_cell[0] : max_cell[0] + 1, min_cell[1] : max_cell[1] + 1])).save(
        directory / "floor_plan.pgm"
    )
    x, y = origin[:2] + min_cell * resolution
    # UNKNOWN encodes an occupancy of 50 / 255, so `free_thresh` must be below that.
    (directory / "floor_plan.yaml").write_text(
        f"image: floor_plan.pgm\nmode: trinary\nresolution: {resolution:g}\norigin: [{x:.3f}, {y:.3f}, 0.0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n",
        encoding="utf-8",
    )
