"""Time an occupancy update at 10 cm, free space included, against OctoMap on the same frames.

python benchmarks/occupancy.py BAG [WIDTH]    depth is shrunk to at most WIDTH pixels (default 320)
"""

import sys
import time
from pathlib import Path

import numpy as np
import pyoctomap

from mint_ros.mapping.frustum import MAX_DEPTH_M, make_frustum
from mint_ros.mapping.voxel_map import BLOCK_VOXELS, VoxelMap
from mint_ros.messages import Frame, Picture, Voxel
from mint_ros.perception.projection import resample_depth
from mint_ros.perception.view import View
from mint_ros.recording.options import MapOptions
from mint_ros.recording.reader import Recording
from mint_ros.sensors.decode import resize_camera

RESOLUTION_M = 0.1
MAX_FRAME_COUNT = 100

if __name__ == "__main__":
    recording, width = Recording(Path(sys.argv[1]), MapOptions()), int(sys.argv[2]) if sys.argv[2:] else 320
    track = recording.poses["depth"][:, :3, 3]
    # A ray through an image corner is longer than its depth.
    low, high = np.floor(np.nanmin(track, axis=0) - 2 * MAX_DEPTH_M), np.nanmax(track, axis=0) + 2 * MAX_DEPTH_M
    block_shape = np.ceil((high - low) / (BLOCK_VOXELS * RESOLUTION_M)).astype(int)
    ours = VoxelMap(low, tuple(block_shape.tolist()), RESOLUTION_M)
    theirs, spent = pyoctomap.OcTree(RESOLUTION_M), []
    for _, view in recording.read_views(recording.frame_indices[:MAX_FRAME_COUNT]):
        camera = resize_camera(view.frame.depth.camera, min(width, view.frame.depth.camera.width))
        depth, solid = resample_depth(view.frame, camera)
        solid &= depth <= MAX_DEPTH_M  # so that OctoMap traces no ray that ours ignores
        # OctoMap's point conversion is not timed, and it uses its fastest mode: one ray per voxel, and lazy evaluation.
        rows, columns = np.nonzero(solid)
        points = camera.unproject_pixels(columns, rows, depth[solid]) @ view.pose[:3, :3].T + view.pose[:3, 3]
        same = View(Frame(view.frame.t, Picture(np.where(solid, depth, np.nan), camera)), view.pose)
        start = time.process_time()
        ours.integrate_frame(same.frame, make_frustum(same))
        middle = time.process_time()
        theirs.insertPointCloud(points, view.pose[:3, 3].copy(), lazy_eval=True, discretize=True)
        spent.append((middle - start, time.process_time() - middle))
    fast, slow = 1000 * np.mean(spent[1:], axis=0)  # the first frame loads the kernels
    print(f"{camera.width}x{camera.height}: {fast:.2f} ms against {slow:.1f} ms of CPU, {slow / fast:.1f} times faster")

    origin, voxels, _ = ours.extract_box(low, high)
    known = np.argwhere(voxels != Voxel.UNKNOWN)
    known = known[:: max(len(known) // 20_000, 1)]
    nodes = [theirs.search(centre) for centre in origin + (known + 0.5) * RESOLUTION_M]
    same = [
        node is not None and theirs.isNodeOccupied(node) == (voxels[tuple(voxel)] == Voxel.OCCUPIED)
        for node, voxel in zip(nodes, known, strict=True)
    ]
    print(f"OctoMap gives {np.mean(same):.1%} of the measured voxels the same state")
