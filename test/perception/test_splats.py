import math
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from plyfile import PlyData
from textured_room import (
    CRATE,
    ROOM,
    compute_psnr,
    generate_trajectory,
    render_rgbd,
    render_room_view,
    render_trajectory,
)

from mint_ros.core.geometry import REST_PITCH_RAD, Box, compute_camera_pose, is_inside_boxes
from mint_ros.errors import InputError
from mint_ros.messages import GimbalState, Odometry
from mint_ros.perception.splats import cpu, files, pictures
from mint_ros.perception.splats.component import SplatMapper
from mint_ros.perception.splats.keyframes import BYTES_PER_PIXEL, KeyframeBuffer, get_camera_positions, make_keyframe
from mint_ros.perception.splats.messages import PlaceRequest, PoseRequest
from mint_ros.perception.splats.model import ALPHA, DEPTH, make_isotropic_gaussians
from mint_ros.perception.splats.trainer import BYTES_PER_SPLAT, GaussianTrainer
from mint_ros.settings import Settings

KEYFRAMES = [make_keyframe(view, 96) for view in render_trajectory()]
OUTSIDE_BOX = Box((8.0, 1.0, 0.0), (9.0, 2.0, 1.0))


def train_splats(keyframes, epoch_count, max_bytes=1e7):
    trainer = GaussianTrainer(max_bytes)
    for item in keyframes:
        trainer.add_keyframe(item)
        assert len(trainer.splats) <= trainer.max_splats
    for _ in trainer.train_epochs(keyframes, epoch_count):
        assert len(trainer.splats) <= trainer.max_splats
    return trainer


def compute_view_psnr(splats, view):
    return compute_psnr(pictures.render_image(splats, view.camera, view.pose), view.colour)


def get_centre_pixel(jpeg):
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
    return pixels[pixels.shape[0] // 2, pixels.shape[1] // 2].astype(int)


@pytest.mark.slow
def test_training_improves_held_out_psnr_and_matches_depth():
    held_out, training_frames = KEYFRAMES[8], KEYFRAMES[:8] + KEYFRAMES[9:]
    splats = train_splats(training_frames, 25).splats
    assert compute_view_psnr(splats, held_out) > max(
        compute_view_psnr(train_splats(training_frames, 0).splats, held_out) + 5, 26
    )
    image = cpu.rasterize(splats, held_out.camera, held_out.pose).image
    assert np.median(np.abs(image[..., DEPTH] / image[..., ALPHA] - held_out.depth)) < 0.05


def test_map_at_memory_limit_is_downsampled_without_losing_coverage():
    assert len(train_splats(KEYFRAMES, 0).splats) > 600
    splats = train_splats(KEYFRAMES, 10, max_bytes=400 * BYTES_PER_SPLAT).splats
    assert min(compute_view_psnr(splats, item) for item in KEYFRAMES) > 19


def test_splats_in_observed_free_space_are_removed():
    trainer, stale_box = GaussianTrainer(1e7), Box((1.4, 1.9, 0.9), (2.0, 2.5, 1.5))
    trainer.add_splats(
        make_isotropic_gaussians(np.array([[1.7, 2.2, 1.2]]), np.array([0.1]), np.ones((1, 3)), 0.9), np.array([0.02])
    )
    trainer.add_keyframe(KEYFRAMES[0])
    assert not is_inside_boxes((stale_box,), trainer.splats[:, :3]).any()


@pytest.mark.parametrize("reading", [np.nan, np.inf, -np.inf, 0.0, 1e9])
def test_invalid_depth_leaves_splats_finite(reading):
    view = render_trajectory()[0]
    invalid_frame = replace(
        view.frame, depth=replace(view.frame.depth, pixels=np.full_like(view.frame.depth.pixels, reading))
    )
    assert np.isfinite(
        train_splats([make_keyframe(replace(view, frame=invalid_frame), 96), KEYFRAMES[1]], 3).splats
    ).all()


def test_keyframe_buffer_skips_duplicates_and_evicts_evenly():
    keyframes = KeyframeBuffer(96, spacing_m=0.05, max_bytes=6 * 96 * 72 * BYTES_PER_PIXEL)
    views = render_trajectory(40)
    assert all(keyframes.add_view(view) for view in views)
    assert keyframes.add_view(views[-1]) is None
    assert len(keyframes.items) == 6
    assert np.diff([0, *(item.t for item in keyframes.items)]).max() < views[-1].frame.t / 2.5


def test_plyfile_reads_saved_scales_opacities_and_colours(tmp_path):
    splats = make_isotropic_gaussians(np.array([[1.0, 2.0, 3.0]]), np.ones(1), np.array([[0.9, 0.5, 0.1]]), opacity=0.7)
    splats[0, 3:10] = [*np.log([0.01, 0.02, 0.3]), 2, 0, 0, 2]
    files.save_splats(tmp_path, splats, np.zeros((1, 3)))
    (vertex,) = PlyData.read(tmp_path / "splats.ply")["vertex"]
    assert [vertex[axis] for axis in "xyz"] == [1, 2, 3]
    assert [math.exp(vertex[f"scale_{i}"]) for i in range(3)] == pytest.approx([0.01, 0.02, 0.3])
    assert 1 / (1 + math.exp(-vertex["opacity"])) == pytest.approx(0.7)
    assert [0.5 + vertex[f"f_dc_{i}"] / math.sqrt(4 * math.pi) for i in range(3)] == pytest.approx([0.9, 0.5, 0.1])
    assert [vertex[f"rot_{i}"] for i in range(4)] == pytest.approx([0.5**0.5, 0, 0, 0.5**0.5])


def test_best_viewpoint_of_room_is_inside_it():
    points = np.mgrid[0:8:0.1, 0:4:0.1, 0:2.6:0.1].reshape(3, -1).T
    x, y, z = points.T
    walls = points[(z == 0) | (y == 0) | (y > 3.85) | (x > 7.85) | (np.abs(x - 4) < 0.05)]
    splats = make_isotropic_gaussians(walls, np.full(len(walls), 0.08), np.ones_like(walls), 0.95)
    outside_position, inside_position = (0.8, 2.0, 1.4), (4.4, 2.0, 1.4)
    assert (
        pictures.find_best_viewpoint(
            splats, np.array([outside_position, inside_position]), Box((4, 0, 0), (8, 4, 2.6))
        ).position
        == inside_position
    )


def test_saved_map_renders_only_observed_targets(tmp_path):
    splats = train_splats(KEYFRAMES, 5).splats
    files.save_splats(tmp_path, splats, get_camera_positions(KEYFRAMES))
    saved = files.load(tmp_path)
    assert compute_view_psnr(saved[0], KEYFRAMES[3]) == pytest.approx(compute_view_psnr(splats, KEYFRAMES[3]), abs=0.01)
    for target in (CRATE, (4.4, 2.9, 0.45)):
        assert get_centre_pixel(pictures.place_jpeg(*saved, target)) == pytest.approx([230, 20, 20], abs=30)
    assert pictures.place_jpeg(*saved, OUTSIDE_BOX) is None

    (tmp_path / "splats.ply").write_bytes((tmp_path / "splats.ply").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"splats\.ply.*truncated"):
        files.load(tmp_path)


@pytest.fixture
def mapper(tmp_path):
    mapper = SplatMapper(None, Settings(out=tmp_path))
    yield mapper
    mapper._worker.kill()


def feed_trajectory(mapper):
    for t, position, yaw in generate_trajectory():
        mapper.receive(Odometry(t, position, np.zeros(3), yaw))
        mapper.receive(GimbalState(t, REST_PITCH_RAD))
        mapper.receive(render_room_view(compute_camera_pose(position, yaw), t).frame)
        mapper.step(t)


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGSTOP, signal.SIGKILL])
def test_stopped_or_killed_worker_does_not_block_or_lose_keyframes(mapper, tmp_path, signal_number):
    assert os.sched_getscheduler(mapper._worker.pid) == os.SCHED_IDLE
    mapper._worker.send_signal(signal_number)
    feed_trajectory(mapper)
    mapper.close()
    splats, _ = files.load(tmp_path)
    assert min(compute_view_psnr(splats, item) for item in KEYFRAMES[::5]) > 18
    assert is_inside_boxes((Box(tuple(np.subtract(ROOM.min, 0.3)), tuple(np.add(ROOM.max, 0.3))),), splats[:, :3]).all()


@pytest.mark.slow
def test_live_mapper_answers_requests_and_saves_during_flight(monkeypatch, tmp_path):
    # At idle priority, a busy test machine would never schedule the worker.
    monkeypatch.setattr("mint_ros.perception.splats.component._set_idle_priority", lambda pid: None)
    mapper = SplatMapper(None, Settings(out=tmp_path))
    try:
        feed_trajectory(mapper)
        mapper.receive(PoseRequest("pose", (2.0, 1.5, 1.2), 0.6, -0.2, width=96))
        mapper.receive(PoseRequest("nonsense", (math.nan, 0.0, 0.0), 0.0, 0.0))
        mapper.receive(PlaceRequest("crate", CRATE))
        mapper.receive(PlaceRequest("outside", OUTSIDE_BOX))
        replies, deadline = {}, time.monotonic() + 120
        while len(replies) < 4 and time.monotonic() < deadline:
            replies |= {reply.id: reply for reply in mapper.step(5.0)}
            time.sleep(0.02)
        assert len(files.load(tmp_path)[0])
    finally:
        mapper.close()
    expected_image = render_rgbd(pictures.make_camera(96), pictures.CameraPose((2.0, 1.5, 1.2), 0.6, -0.2).pose)[1]
    assert (
        compute_psnr(
            cv2.imdecode(np.frombuffer(replies["pose"].picture, np.uint8), cv2.IMREAD_COLOR_RGB), expected_image
        )
        > 18
    )
    assert get_centre_pixel(replies["crate"].picture) == pytest.approx([230, 20, 20], abs=40)
    assert replies["outside"].picture == replies["nonsense"].picture == b""
    assert mapper._worker.poll() is not None


@pytest.mark.slow
def test_node_imports_no_numba_and_worker_imports_no_torch():
    script = (
        "import sys, mint_ros.perception.splats.component; assert 'numba' not in sys.modules;"
        "import mint_ros.perception.splats.worker; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
