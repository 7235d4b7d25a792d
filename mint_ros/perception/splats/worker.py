"""The worker process that fits splats during a mission, at idle priority.

It is a process because a low-priority thread can be preempted while it holds the GIL.
"""

import contextlib
import itertools
import math
import sys
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.perception.splats import files, pictures
from mint_ros.perception.splats.keyframes import Keyframe, get_camera_positions
from mint_ros.perception.splats.messages import PlaceRequest, PoseRequest, SplatView, WorkerJob
from mint_ros.perception.splats.trainer import GaussianTrainer, select_rasteriser

STEPS_PER_KEYFRAME = 30  # after which the worker is idle
FINAL_EPOCHS, MAX_FINAL_STEPS = 10, 250  # bounds `add_unsaved_keyframes` to about three seconds
WIDTH_LIMITS_PX = (16, 1280)


def serve_jobs(connection: Connection) -> None:
    """Run jobs as they arrive, and train between them.

    The first message is (output directory, splat memory in bytes).
    """
    output_directory, max_bytes = connection.recv()
    trainer, remaining_steps = GaussianTrainer(max_bytes, select_rasteriser()), 0
    keyframes: list[Keyframe] = []
    while True:
        job: WorkerJob = connection.recv()
        for keyframe in job.new_keyframes:
            trainer.add_keyframe(keyframe)
        keyframes = [item for item in (*keyframes, *job.new_keyframes) if item.t in job.retained_stamps]
        remaining_steps = min(
            remaining_steps + STEPS_PER_KEYFRAME * len(job.new_keyframes), STEPS_PER_KEYFRAME * len(keyframes)
        )
        if job.save:
            files.save_splats(output_directory, trainer.splats, get_camera_positions(keyframes))
        connection.send(
            tuple(_render_request(request, trainer.splats, get_camera_positions(keyframes)) for request in job.requests)
        )
        while remaining_steps and not connection.poll():
            trainer.train_online_step(keyframes)
            remaining_steps -= 1


def add_unsaved_keyframes(output_directory: Path, max_bytes: float, keyframes: list[Keyframe], saved_t: float) -> None:
    """Add to the saved map the keyframes after `saved_t`, which the worker process did not save."""
    trainer = GaussianTrainer(max_bytes)
    if saved_t > -math.inf:
        splats, _ = files.load(output_directory)
        trainer.add_splats(splats, np.ones(len(splats)))
    unsaved = [item for item in keyframes if item.t > saved_t]
    for keyframe in unsaved:
        trainer.add_keyframe(keyframe)
    for _ in itertools.islice(trainer.train_epochs(unsaved, FINAL_EPOCHS), MAX_FINAL_STEPS):
        pass
    files.save_splats(output_directory, trainer.splats, get_camera_positions(keyframes))


def _render_request(request: PoseRequest | PlaceRequest, splats: Array, camera_positions: Array) -> SplatView:
    viewpoint = None
    if isinstance(request, PlaceRequest):
        if np.isfinite([request.place.min, request.place.max]).all():
            viewpoint = pictures.find_best_viewpoint(splats, camera_positions, request.place)
    elif np.isfinite([*request.position, request.yaw, request.pitch]).all():
        viewpoint = pictures.CameraPose(request.position, request.yaw, request.pitch)
    if viewpoint is None:
        return SplatView(request.id, (0.0, 0.0, 0.0), 0.0, 0.0, b"")
    jpeg_data = pictures.render_jpeg(splats, viewpoint, min(max(request.width, WIDTH_LIMITS_PX[0]), WIDTH_LIMITS_PX[1]))
    return SplatView(request.id, viewpoint.position, viewpoint.yaw, viewpoint.pitch, jpeg_data)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):  # the mission is over
        serve_jobs(Connection(int(sys.argv[1])))
