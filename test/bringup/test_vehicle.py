"""The vehicle file, the camera mount and downsampler, and a real drone's graph on mock hardware."""

import contextlib
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mission_process import MINT_ROS, MISSION_TIMEOUT_S, SMALL_ROOM, MissionProcess, read_ground_truth
from ros_graph import wait_until

from mint_ros.cli import main
from mint_ros.core.geometry import Pinhole, compute_camera_pose
from mint_ros.core.share import get_share_directory
from mint_ros.core.vehicle import Mount
from mint_ros.messages import Frame, Odometry, Picture, VehicleState
from mint_ros.mission.brief import load_brief, save_brief
from mint_ros.nodes.onboard.camera_downsampler import CameraDownsampler, downsample_frame
from mint_ros.perception.pose_buffer import PoseBuffer
from mint_ros.settings import Settings
from mint_ros.sim.scenario import load_scenario

D455_PATH, BRIEF_PATH = (get_share_directory() / "config" / "vehicles" / name for name in ("d455.yaml", "mission.yaml"))
ORIGIN = np.zeros(3)
BLANK_IMAGE = Picture(np.ones((4, 4), np.float32), Pinhole.from_fov(4, 4))


def test_only_fixed_camera_tilts_with_body():
    north_nose_down = Odometry(0.0, ORIGIN, ORIGIN, math.pi / 2, 0.0, math.radians(20))
    fixed_pose, stabilised_pose = (
        Mount(offset_m=(0.2, 0.0, 0.0), stabilised=is_stabilised).compute_camera_pose(north_nose_down)
        for is_stabilised in (False, True)
    )
    np.testing.assert_allclose(fixed_pose[:3, 2], [0, math.cos(math.radians(30)), -0.5], atol=1e-9)
    np.testing.assert_allclose(stabilised_pose[:3, :3], compute_camera_pose(ORIGIN, math.pi / 2)[:3, :3], atol=1e-9)
    np.testing.assert_allclose([fixed_pose[:3, 3], stabilised_pose[:3, 3]], [[0, 0.188, -0.068]] * 2, atol=1e-3)


def test_frame_pose_interpolates_roll_at_its_stamp():
    poses = PoseBuffer(Settings(vehicle=D455_PATH))
    for message in (
        Odometry(0.0, ORIGIN, ORIGIN, 0.0),
        Odometry(1.0, ORIGIN, ORIGIN, 0.0, 0.4),
        Frame(0.5, BLANK_IMAGE),
    ):
        poses.add_message(message)
    (view,) = poses.pop_views()
    np.testing.assert_allclose(view.pose[:3, 0], [0, -math.cos(0.2), -math.sin(0.2)], atol=1e-9)


def test_downsampling_preserves_thin_obstacle_position():
    camera, depth = Pinhole.from_fov(640, 360), np.full((360, 640), 5.0, np.float32)
    depth[:, 100], depth[:, 101] = 2.0, np.nan
    downsampled = downsample_frame(Frame(0.0, Picture(depth, camera))).depth
    assert downsampled.pixels.shape == (downsampled.camera.height, downsampled.camera.width) == (120, 213)
    rows, columns = np.nonzero(downsampled.pixels == 2.0)
    assert len(rows) == 120
    np.testing.assert_allclose((columns - downsampled.camera.cx) / downsampled.camera.fx, (100 - camera.cx) / camera.fx)


def test_downsampler_outputs_5_hz_and_drops_frames_from_other_clock():
    downsampler, published = CameraDownsampler(load_brief(BRIEF_PATH), Settings()), []
    for t in [1e9, *np.arange(60) / 30]:
        downsampler.receive(Frame(t, BLANK_IMAGE))
        published += downsampler.step(t % 1e9 + 0.03)
    np.testing.assert_allclose([frame.t for frame in published], np.arange(10) / 5)


@pytest.mark.parametrize(
    ("change", "expected_error"),
    [
        ({"--brief": None}, "brief: a real drone"),
        ({"--autopilot": None}, "autopilot: a real drone"),
        ({"--vehicle": None}, "vehicle: a real drone"),
        ({"--operator": "truthful"}, "needs a person"),
        ({"--detector": "thermal"}, "cameras.thermal"),
        ({"/dev/ttyTHS1,921600": "/bin/true"}, "connection"),
        ({"/dev/ttyTHS1,921600": "udpin:127.0.0.1:99999"}, "connection"),
        ({"[0.12,": "[12,"}, "mount.offset_m[0]"),
        ({"/visual_slam/": "visual slam/"}, "vio_topic"),
    ],
)
def test_invalid_real_drone_configuration_is_rejected(tmp_path, capsys, change, expected_error):
    ((old, new),), text = change.items(), D455_PATH.read_text()
    options = {"--sim": "none", "--autopilot": "px4", "--operator": "terminal", "--brief": BRIEF_PATH}
    options |= {"--vehicle": tmp_path / "v.yaml", "--out": tmp_path / "run"} | (change if old[0] == "-" else {})
    (tmp_path / "v.yaml").write_text(text if old[0] == "-" else text.replace(old, new))
    assert main(["fly", *(f"{name}={value}" for name, value in options.items() if value)]) == 2
    assert expected_error in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_real_drone_takes_off_after_arming_and_lands_on_sigint(tmp_path, ros_graph):
    hardware_directory, states = tmp_path / "hardware", ros_graph.collect_messages(VehicleState)
    save_brief(load_scenario(SMALL_ROOM).brief, tmp_path / "brief.yaml")
    with contextlib.ExitStack() as stack:
        command = [
            sys.executable,
            Path(__file__).parents[1] / "helpers" / "mock_drone.py",
            "ardupilot",
            hardware_directory,
        ]
        drone = stack.enter_context(subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))
        stack.callback(drone.kill)
        wait_until(lambda: (hardware_directory / "vehicle.yaml").exists() or drone.poll(), MISSION_TIMEOUT_S)
        options = ["--sim=none", "--autopilot=ardupilot", "--operator=terminal", "--brief", tmp_path / "brief.yaml"]
        options += ["--no-splats"]
        flight = stack.enter_context(
            contextlib.closing(MissionProcess(tmp_path, *options, "--vehicle", hardware_directory / "vehicle.yaml"))
        )
        flight.wait_for_condition(lambda: states and states[-1].stage == "ready")
        assert max(row["z"] for row in read_ground_truth(hardware_directory)) < 0.11
        # Under load the odometry may be stale, or the planner still loading, so retry as an operator would.
        flight.wait_for_condition(
            lambda: subprocess.run([*MINT_ROS, "arm"]).returncode == 0 or states[-1].stage == "flying"
        )
        flight.wait_for_condition(lambda: read_ground_truth(hardware_directory)[-1]["z"] > 0.8)
        flight.send_signal(signal.SIGINT)
        assert flight.wait_for_exit() == 130
        assert "Landed: the mission has ended" in flight.output
        assert read_ground_truth(hardware_directory)[-1]["z"] < 0.11
