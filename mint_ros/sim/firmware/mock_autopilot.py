"""Behaviour common to both firmwares: the connection, commands, an external-vision estimator, and telemetry.

It converts frames with its own matrices, so that a bug in the platform's conversions is not cancelled by reusing them.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from typing import Any, ClassVar

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from mint_ros.core.geometry import Array
from mint_ros.core.vehicle import make_rotation_matrix
from mint_ros.messages import Odometry, Setpoint
from mint_ros.platforms.mavlink.connection import MavlinkConnection

NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])  # to and from ENU
FRD = np.diag([1.0, -1, -1])  # to and from forward, left, up
INITIAL_UPTIME_S = 73.0  # the autopilot's uptime when the mission clock starts
CONVERGENCE_TIME_S = 1.0  # duration of vision input before the estimate is valid
DEAD_RECKONING_TIMEOUT_S = 5.0
VISION_DELAY_S = 0.05  # minimum vision latency; a parameter in both firmwares
DISARM_AFTER_LANDING_S, DISARM_IF_IDLE_S = 2.0, 10.0
ZERO_VECTOR = np.zeros(3)
ACCEPTED, REJECTED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_FAILED


class MockAutopilot(ABC):
    """Listens on an ephemeral UDP port of localhost. Assign to `mode` to simulate the pilot's mode switch."""

    AUTOPILOT: ClassVar[int]
    PILOTED: ClassVar[int]  # the initial mode, which holds position
    GUIDED: ClassVar[int]
    LAND: ClassVar[int]
    LANDING_MPS: ClassVar[float]
    VISION_FRAMES: ClassVar[tuple[int, ...]]

    def __init__(self) -> None:
        self.connection = MavlinkConnection("udpin:127.0.0.1:0", 1, mavlink.MAV_COMP_ID_AUTOPILOT1)
        self.mode, self.armed = self.PILOTED, False
        self.arming_fault = ""  # a failure of the pre-arm checks that are not modelled, such as sensor calibration
        self.commands: list[int] = []  # each MAV_CMD received, except telemetry requests
        self.last_setpoint_s = -math.inf  # receive time of the last valid setpoint
        self._velocity, self._yaw_rate = ZERO_VECTOR, 0.0  # of that setpoint, in NED
        self._now = self._idle_start_s = 0.0
        self._is_flying = self._has_flown = False
        self._ground_truth_history: deque[Odometry] = deque(maxlen=40)
        self._last_vision_s = self._vision_start_s = -math.inf
        self._min_vision_age_s = math.inf  # over all vision messages, which are stamped by the companion's clock
        # From the ground-truth frame to the estimator's NED
        self._ned_rotation, self._ned_translation = np.eye(3), ZERO_VECTOR
        self._message_intervals_s = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1.0}
        self._next_send_times_s: dict[int, float] = {}

    @property
    def has_position_estimate(self) -> bool:
        return (
            self._now - self._last_vision_s < DEAD_RECKONING_TIMEOUT_S
            and self._last_vision_s - self._vision_start_s >= CONVERGENCE_TIME_S
        )

    def compute_setpoint(self, now: float, is_flying: bool) -> Setpoint:
        """Handle all received messages, and return the setpoint for the motors in the ground-truth frame."""
        self._now, self._is_flying = now, is_flying
        for message in self.connection.read_messages():
            if getattr(message, "target_system", 0) in (0, 1) and getattr(message, "target_component", 0) in (0, 1):
                self._handle_message(message)
        if is_flying or not self.armed:
            self._idle_start_s, self._has_flown = now, is_flying
        elif now - self._idle_start_s > (DISARM_AFTER_LANDING_S if self._has_flown else DISARM_IF_IDLE_S):
            self.armed = False
        if self.armed and not self.has_position_estimate:
            self.mode = self.LAND
        velocity, yaw_rate = (
            self._get_guided_velocity() if self.armed and self.mode == self.GUIDED else (ZERO_VECTOR, 0.0)
        )
        if self.mode == self.LAND or not self.armed:
            return Setpoint(now, np.array([0.0, 0.0, -self.LANDING_MPS]), 0.0)
        return Setpoint(now, self._ned_rotation.T @ velocity, -yaw_rate)

    def send_telemetry(self, ground_truth: Odometry, battery_fraction: float) -> None:
        """Send the telemetry messages that are due. Only the heartbeat is sent without a request."""
        self._ground_truth_history.append(ground_truth)
        for message_id, interval_s in self._message_intervals_s.items():
            if ground_truth.t >= self._next_send_times_s.get(message_id, 0.0) - 1e-6:
                self._next_send_times_s[message_id] = ground_truth.t + interval_s
                self._send_message(message_id, ground_truth, battery_fraction)

    @abstractmethod
    def _get_guided_velocity(self) -> tuple[Array, float]:
        """Return the (3,) NED velocity (m/s) and the yaw rate (rad/s), while armed in the guided mode."""

    @abstractmethod
    def _handle_firmware_command(self, message: Any) -> int:
        """Handle a firmware-specific command, and return its MAV_RESULT."""

    @abstractmethod
    def _get_arming_error(self) -> str:
        """Return why arming is rejected in the current mode, or an empty string."""

    @abstractmethod
    def _send_estimator_status(self, message_id: int, flags: int) -> None:
        """Send `flags` if `message_id` is this firmware's estimator status message."""

    def _handle_message(self, message: Any) -> None:
        match message.get_type():
            case "ODOMETRY" if message.frame_id in self.VISION_FRAMES:
                self._fuse_vision(message)
            case "SET_POSITION_TARGET_LOCAL_NED":
                # Only velocities are modelled: position, acceleration and yaw must be masked out.
                velocity = np.array([message.vx, message.vy, message.vz])
                is_velocity_only = message.type_mask & 0xDFF == 0x5C7
                if (
                    is_velocity_only
                    and message.coordinate_frame == mavlink.MAV_FRAME_LOCAL_NED
                    and np.isfinite(velocity).all()
                ):
                    self.last_setpoint_s, self._velocity, self._yaw_rate = self._now, velocity, message.yaw_rate
            case "COMMAND_LONG":
                result, sender = self._handle_command(message), (message.get_srcSystem(), message.get_srcComponent())
                self.connection.mav.command_ack_send(message.command, result, 0, 0, *sender)

    def _handle_command(self, message: Any) -> int:
        if message.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
            self._message_intervals_s[int(message.param1)] = message.param2 / 1e6
            return ACCEPTED
        self.commands.append(message.command)
        if message.command != mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            return self._handle_firmware_command(message)
        if message.param1 == 1:
            rejection_reason = (
                self.arming_fault or ("" if self.has_position_estimate else "no position") or self._get_arming_error()
            )
        else:
            rejection_reason = "not landed" if self._is_flying else ""
        if rejection_reason:
            self.connection.mav.statustext_send(mavlink.MAV_SEVERITY_CRITICAL, rejection_reason.encode())
            return REJECTED
        self.armed = message.param1 == 1
        return ACCEPTED

    def _fuse_vision(self, vision: Any) -> None:
        """Reset the estimate to the `vision` pose. It is then propagated as if by an ideal IMU."""
        if vision.child_frame_id != mavlink.MAV_FRAME_BODY_FRD or not self._ground_truth_history:
            return
        self._min_vision_age_s = min(self._min_vision_age_s, self._now - vision.time_usec / 1e6)
        capture_time_s = vision.time_usec / 1e6 + self._min_vision_age_s - VISION_DELAY_S
        state_at_capture = min(
            self._ground_truth_history, key=lambda ground_truth: abs(ground_truth.t - capture_time_s)
        )
        forward_axis = NED @ Rotation.from_quat([*vision.q[1:], vision.q[0]]).as_matrix()[:, 0]
        self._ned_rotation = NED @ make_rotation_matrix(
            math.atan2(forward_axis[1], forward_axis[0]) - state_at_capture.yaw
        )
        self._ned_translation = (
            np.array([vision.x, vision.y, vision.z]) - self._ned_rotation @ state_at_capture.position
        )
        if self._now - self._last_vision_s >= DEAD_RECKONING_TIMEOUT_S:
            self._vision_start_s = self._now
        self._last_vision_s = self._now

    def _send_message(self, message_id: int, ground_truth: Odometry, battery_fraction: float) -> None:
        mav, boot_ms = self.connection.mav, round((INITIAL_UPTIME_S + ground_truth.t) * 1000)
        match message_id:
            case mavlink.MAVLINK_MSG_ID_HEARTBEAT:
                flags = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | self.armed * mavlink.MAV_MODE_FLAG_SAFETY_ARMED
                state = mavlink.MAV_STATE_ACTIVE if self.armed else mavlink.MAV_STATE_STANDBY
                mav.heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, self.AUTOPILOT, flags, self.mode, state)
            case mavlink.MAVLINK_MSG_ID_ATTITUDE if self.has_position_estimate:
                body_rotation = (
                    self._ned_rotation
                    @ make_rotation_matrix(ground_truth.yaw, ground_truth.pitch, ground_truth.roll)
                    @ FRD
                )
                mav.attitude_send(boot_ms, *Rotation.from_matrix(body_rotation).as_euler("xyz"), 0, 0, 0)
            case mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED if self.has_position_estimate:
                position = self._ned_rotation @ ground_truth.position + self._ned_translation
                mav.local_position_ned_send(boot_ms, *position, *self._ned_rotation @ ground_truth.velocity)
            case mavlink.MAVLINK_MSG_ID_SYS_STATUS:
                mav.sys_status_send(0, 0, 0, 0, 15_000, -1, int(battery_fraction * 100), 0, 0, 0, 0, 0, 0)
            case _:
                self._send_estimator_status(message_id, 0b101111 if self.has_position_estimate else 0b1)
