"""MavlinkPlatform against the mock firmwares, over loopback UDP."""

import contextlib
import math
import os
import tty
from dataclasses import replace

import numpy as np
import pytest
from mission_process import SMALL_ROOM, assert_mission_succeeded, read_ground_truth
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from mint_ros.campaign import lockstep
from mint_ros.core.share import get_share_directory
from mint_ros.messages import ArmOrder, CameraState, Odometry, Setpoint, Stage, VisualOdometry
from mint_ros.platforms.mavlink import frames
from mint_ros.platforms.mavlink.connection import MavlinkConnection
from mint_ros.platforms.mavlink.firmware_profiles import FIRMWARE_PROFILES
from mint_ros.platforms.mavlink.mavlink_platform import MavlinkPlatform
from mint_ros.settings import Settings
from mint_ros.sim.firmware.simulator import FirmwareSimulator
from mint_ros.sim.scenario import load_scenario

D455 = get_share_directory() / "config" / "vehicles" / "d455.yaml"
ARM_COMMAND = mavlink.MAV_CMD_COMPONENT_ARM_DISARM
CLIMB_VELOCITY, ZERO_VELOCITY = (0.0, 0.0, 0.8), (0.0, 0.0, 0.0)


class MavlinkHarness:
    """Connects the simulator and MavlinkPlatform. The test acts as the planner and the operator."""

    def __init__(self, output_directory, autopilot, firmware=None):
        scenario = load_scenario(SMALL_ROOM)
        scenario = scenario.model_copy(update={"home": scenario.home.model_copy(update={"yaw_deg": 30.0})})
        settings = Settings(out=output_directory, autopilot=autopilot, operator="terminal")
        self.simulator = FirmwareSimulator(scenario, settings.model_copy(update={"autopilot": firmware or autopilot}))
        self.firmware, self.platform = self.simulator.firmware, MavlinkPlatform(scenario.brief, settings)
        self.now, self.odometry = 0.0, None
        self.transform_vio = lambda pose: pose

    @property
    def ground_truth(self):
        return self.simulator.get_ground_truth(self.now)

    def run(self, duration_s, velocity=CLIMB_VELOCITY, yaw_rate=0.0, until=lambda: False):
        for _ in range(round(duration_s / 0.05)):
            self.now += 0.05
            for message in self.simulator.step(self.now):
                if isinstance(message, VisualOdometry):
                    self.platform.receive(self.transform_vio(message))
            if velocity:
                self.platform.receive(Setpoint(self.now, np.array(velocity), yaw_rate))
            self.odometry = next(
                (message for message in self.platform.step(self.now) if type(message) is Odometry), self.odometry
            )
            if until():
                return

    def take_off(self):
        self.run(4)
        assert self.platform.request_arming() == ""
        self.run(10, until=lambda: self.ground_truth.position[2] > 1.0)
        self.run(1, ZERO_VELOCITY)
        assert self.platform.stage is Stage.FLYING

    def assert_lands(self, velocity, reason):
        self.run(16, velocity, until=lambda: self.platform.stage is Stage.LANDED)
        assert (self.platform.stage, self.firmware.armed) == (Stage.LANDED, False)
        assert self.ground_truth.position[2] < 0.11
        assert reason in self.platform.reason

    def close(self):
        self.platform.close()
        self.simulator.close()


@pytest.fixture(params=FIRMWARE_PROFILES)
def harness(request, tmp_path):
    with contextlib.closing(MavlinkHarness(tmp_path, request.param)) as bench:
        yield bench


@pytest.mark.slow
@pytest.mark.parametrize("autopilot", FIRMWARE_PROFILES)
def test_mission_with_a_tilting_camera_finds_the_person(tmp_path, autopilot):
    pitches = []
    settings = Settings(out=tmp_path, autopilot=autopilot, vehicle=D455, detector="thermal")
    lockstep.run_mission(
        load_scenario(SMALL_ROOM), settings, lambda message: pitches.append(getattr(message, "pitch", 0.0))
    )
    assert_mission_succeeded(tmp_path)
    assert math.degrees(max(pitches)) > 8
    assert np.diff([row["z"] for row in read_ground_truth(tmp_path) if row["z"] < 0.2]).min() / 0.05 > -0.7


@pytest.mark.slow
def test_no_commands_or_odometry_before_arm_command(harness):
    harness.run(10)
    harness.platform.receive(ArmOrder(harness.now - 5))
    harness.run(3)
    assert harness.platform.stage is Stage.READY
    assert (harness.firmware.commands, harness.firmware.last_setpoint_s, harness.odometry) == ([], -math.inf, None)


def test_camera_fault_prevents_arming(harness):
    harness.platform.receive(CameraState("cameras.thermal: no usable image"))
    harness.run(4)
    assert harness.platform.request_arming() == "cameras.thermal: no usable image"
    harness.platform.receive(CameraState(""))
    harness.run(0.1)
    assert harness.platform.request_arming() == ""


@pytest.mark.slow
@pytest.mark.parametrize("clock_offset_s", [0, 100], ids=["one clock", "two clocks"])
def test_arming_pose_becomes_home_and_setpoints_use_map_frame(harness, monkeypatch, clock_offset_s):
    original_encode = frames.encode_odometry
    monkeypatch.setattr(frames, "encode_odometry", lambda vio: original_encode(replace(vio, t=vio.t + clock_offset_s)))
    harness.take_off()
    harness.run(1.0, (1.0, 0.5, 0.1), 0.5)
    np.testing.assert_allclose(harness.ground_truth.velocity, (1.0, 0.5, 0.1), atol=0.1)
    assert 0.3 < harness.ground_truth.yaw - math.radians(30) < 0.5
    harness.run(0.3, (-1.0, 0.5, 0.0))
    odometry, ground_truth = harness.odometry, harness.ground_truth
    assert odometry.t == pytest.approx(harness.now, abs=0.002)
    np.testing.assert_allclose(odometry.position, ground_truth.position, atol=0.12)
    np.testing.assert_allclose(
        [odometry.roll, odometry.pitch, odometry.yaw],
        [ground_truth.roll, ground_truth.pitch, ground_truth.yaw],
        atol=0.01,
    )
    assert min(abs(ground_truth.roll), abs(ground_truth.pitch)) > 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("transform_vio", "expected_reason"),
    [
        (lambda pose: None, "no fresh visual"),
        (lambda pose: replace(pose, t=0.0), "no fresh visual"),
        (lambda pose: replace(pose, t=pose.t + 1e9), "no fresh visual"),
        (lambda pose: replace(pose, pitch=pose.pitch + math.radians(10)), "not of the camera"),
    ],
    ids=["none", "frozen", "another clock", "the camera's pose"],
)
def test_invalid_odometry_rejects_arming_without_retry(harness, transform_vio, expected_reason):
    harness.transform_vio = transform_vio
    harness.run(4)
    assert expected_reason in harness.platform.request_arming()
    harness.transform_vio = lambda pose: pose
    harness.run(5)
    assert (harness.platform.stage, harness.firmware.commands) == (Stage.READY, [])


def test_arming_is_rejected_if_autopilot_pose_differs_from_vio(harness, monkeypatch):
    harness.run(4)
    original_fuse = harness.firmware._fuse_vision
    monkeypatch.setattr(
        harness.firmware, "_fuse_vision", lambda vision: original_fuse(setattr(vision, "x", vision.x + 2) or vision)
    )
    harness.run(1)
    assert "not following" in harness.platform.request_arming()


def test_arming_is_rejected_on_firmware_mismatch(tmp_path):
    with contextlib.closing(MavlinkHarness(tmp_path, "px4", firmware="ardupilot")) as bench:
        bench.run(4)
        assert "not PX4" in bench.platform.request_arming()


@pytest.mark.slow
def test_arming_waits_for_climb_setpoint(harness):
    harness.run(4, ZERO_VELOCITY)
    assert harness.platform.request_arming() == ""
    harness.run(21, ZERO_VELOCITY)
    assert "planner" in harness.platform.reason
    harness.run(3)
    assert harness.firmware.commands == []


@pytest.mark.slow
def test_autopilot_rejection_is_reported_and_second_arm_command_succeeds(harness):
    harness.firmware.arming_fault = "Gyros not calibrated"
    harness.run(4)
    harness.platform.request_arming()
    harness.run(5)
    assert harness.platform.stage is Stage.READY
    assert "Gyros not calibrated" in harness.platform.reason
    harness.firmware.arming_fault = ""
    harness.run(3)
    assert not harness.firmware.armed
    harness.take_off()


@pytest.mark.slow
def test_take_off_succeeds_with_50_percent_command_loss(harness, monkeypatch):
    original_handler, rng = harness.firmware._handle_message, np.random.default_rng(1)

    def handle_with_loss(message):
        if message.get_type() != "COMMAND_LONG" or rng.random() < 0.5:
            original_handler(message)

    monkeypatch.setattr(harness.firmware, "_handle_message", handle_with_loss)
    harness.run(8)
    harness.take_off()


@pytest.mark.slow
def test_pilot_mode_change_releases_control_permanently(harness):
    harness.take_off()
    harness.firmware.mode, commands = harness.firmware.PILOTED, list(harness.firmware.commands)
    harness.platform.end_flight()  # before a heartbeat can report the mode change
    harness.run(1.1)
    assert harness.platform.stage is Stage.RELEASED
    last_setpoint_s = harness.firmware.last_setpoint_s
    harness.run(7)
    assert harness.firmware.has_position_estimate  # the pilot still needs the odometry
    harness.firmware.mode = harness.firmware.GUIDED
    harness.run(2)
    assert "cannot arm in stage" in harness.platform.request_arming()
    harness.platform.close()
    harness.firmware.compute_setpoint(harness.now, True)
    assert (harness.firmware.commands, harness.firmware.last_setpoint_s) == (commands, last_setpoint_s)


@pytest.mark.slow
def test_setpoint_timeout_brakes_then_lands(harness):
    harness.take_off()
    harness.run(0.6, (1.0, 0.0, 0.0))
    harness.run(2, None)
    assert np.linalg.norm(harness.ground_truth.velocity) < 0.05
    assert harness.platform.stage is Stage.FLYING
    harness.assert_lands(None, "setpoints have stopped")


@pytest.mark.slow
def test_odometry_timeout_brakes_then_lands(harness):
    harness.take_off()
    harness.transform_vio = lambda pose: None
    harness.run(1.8, (1.0, 0.0, 0.0))
    assert np.linalg.norm(harness.ground_truth.velocity) < 0.05
    harness.assert_lands(CLIMB_VELOCITY, "odometry has stopped")


@pytest.mark.slow
def test_firmware_lands_on_link_loss(harness, monkeypatch):
    harness.take_off()
    monkeypatch.setattr(harness.platform, "step", lambda now: ())
    harness.run(16, until=lambda: not harness.firmware.armed)
    assert not harness.firmware.armed
    assert harness.ground_truth.position[2] < 0.11


@pytest.mark.slow
def test_end_flight_lands(harness):
    harness.take_off()
    harness.platform.end_flight()
    harness.assert_lands(CLIMB_VELOCITY, "mission has ended")


def test_mock_firmwares_enforce_arming_and_take_off_preconditions(harness):
    """The other tests in this module depend on these preconditions."""
    harness.run(4)
    client, firmware = harness.platform._autopilot, harness.firmware

    def get_command_result(command, setpoint=False):
        client.clear_commands()
        for _ in range(6):
            if setpoint:
                client.send_setpoint(np.array(CLIMB_VELOCITY), 0.0)
            command_result = command()
            harness.run(0.05)
        return command_result

    assert get_command_result(lambda: client.set_mode(client.firmware_profile.guided)) == mavlink.MAV_RESULT_ACCEPTED
    armed = get_command_result(lambda: client.send_command(ARM_COMMAND, 1)) == mavlink.MAV_RESULT_ACCEPTED
    assert armed == (client.firmware_profile.name == "ArduPilot")  # PX4 requires setpoints first
    for _ in range(4):
        get_command_result(lambda: client.send_command(ARM_COMMAND, 1), setpoint=True)
    assert firmware.armed
    # ArduPilot requires a take-off command
    assert (harness.ground_truth.position[2] > 0.3) == (client.firmware_profile.name == "PX4")


def test_flight_modes_match_pymavlink():
    px4, copter = FIRMWARE_PROFILES["px4"], FIRMWARE_PROFILES["ardupilot"]
    assert (px4.guided.command_parameters, px4.land.command_parameters) == (
        mavutil.px4_map["OFFBOARD"][1:],
        mavutil.px4_map["LAND"][1:],
    )
    assert [mavutil.mode_mapping_acm[mode.custom_mode] for mode in (copter.guided, copter.land)] == ["GUIDED", "LAND"]


def test_odometry_is_encoded_in_ned_with_body_frame_velocity():
    east = frames.encode_odometry(Odometry(1.0, np.array([1.0, 2, 3]), np.array([1.0, 0.5, 0.2]), 0.0))
    assert (east.x, east.y, east.z) == (2, 1, -3)
    np.testing.assert_allclose(east.q, [math.sqrt(0.5), 0, 0, math.sqrt(0.5)], atol=1e-9)
    np.testing.assert_allclose([east.vx, east.vy, east.vz], [1, -0.5, -0.2], atol=1e-9)
    nose_down = frames.encode_odometry(Odometry(1.0, np.zeros(3), np.array([0.0, 1, 0]), math.pi / 2, 0.0, 0.2))
    np.testing.assert_allclose([nose_down.q[2], nose_down.vz], [-math.sin(0.1), -math.sin(0.2)], atol=1e-9)


def test_serial_connection_parses_mavlink_2_and_skips_corrupt_data():
    controller_fd, device_fd = os.openpty()
    tty.setraw(device_fd)
    with contextlib.closing(MavlinkConnection(f"{os.ttyname(device_fd)},921600", 1, 191)) as connection:
        connection.mav.heartbeat_send(1, 2, 3, 4, 5)
        packet = os.read(controller_fd, 100)
        assert packet[0] == mavlink.PROTOCOL_MARKER_V2
        os.write(controller_fd, b"noise" + packet[:-1] + b"\0" + packet)
        connection._port.select(10)
        assert [message.custom_mode for message in connection.read_messages()] == [4]
    os.close(controller_fd)
    os.close(device_fd)
