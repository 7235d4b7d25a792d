"""Time a forward and backward pass of the CPU rasteriser against the torch reference, on one thread.

python benchmarks/rasteriser.py DIR    an output directory of `mint-ros map` or of a mission
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from mint_ros.perception.splats import cpu, files, pictures, reference
from mint_ros.perception.splats.model import CHANNELS

if __name__ == "__main__":
    torch.set_num_threads(1)
    splats, camera_positions = files.load(Path(sys.argv[1]))
    camera = pictures.make_camera(320)
    gradient = np.random.default_rng(0).normal(size=(camera.height, camera.width, CHANNELS)).astype(np.float32)
    durations_s = []
    for camera_position in camera_positions[np.linspace(0, len(camera_positions) - 1, 5).astype(int)]:
        x, y, z = np.median(splats[:, :3], axis=0) - camera_position
        pose = pictures.CameraPose(tuple(camera_position), np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))).pose
        for rasterize in (cpu.rasterize, reference.rasterize):
            start = time.process_time()
            rasterize(splats, camera, pose).backward(gradient)
            durations_s.append(time.process_time() - start)
    cpu_ms, reference_ms = 1000 * np.reshape(durations_s, (-1, 2))[1:].mean(axis=0)  # the first view loads the kernels
    print(
        f"{len(splats)} splats at 320x240: {cpu_ms:.1f} ms against {reference_ms:.0f} ms of CPU, "
        f"{reference_ms / cpu_ms:.0f} times faster"
    )
