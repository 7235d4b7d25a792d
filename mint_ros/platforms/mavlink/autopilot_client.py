"""The autopilot client: caches the latest telemetry, and tracks command acknowledgements."""

import logging
import math
from collections import deque
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from mint_ros.core.geometry import Array
from mint_ros.messages import Odometry
from mint_ros.platforms.mavlink import frames
from mint_ros.platforms.mavlink.connection import MavlinkConnection
from mint_ros.platforms.mavlink.firmware_profiles import FirmwareProfile, FlightMode

AUTOPILOT_COMPONENT_ID = mavlink.MAV_COMP_ID_AUTOPILOT1
RESEND_PERIOD_S = 0.5
# ArduPilot needs a global origin to navigate; indoors its value is arbitrary. Units: degrees * 1e7, and mm.
ORIGIN = (514_779_000, -15_000, 45_000)
# The estimator flags that indicate a valid local position indoors.
POSITION_VALID_FLAGS = mavlink.ESTIMATOR_ATTITUDE | mavlink.ESTIMATOR_VELOCITY_HORIZ | mavlink.ESTIMATOR_POS_HORIZ_REL

log = logging.getLogger(__name__)


class AutopilotClient:
    """A client for one autopilot. Call `exchange_messages` once per step. Times are on the mission clock."""

    def __init__(self, connection: MavlinkConnection, firmware_profile: FirmwareProfile, system_id: int) -> None:
        self.connection, self.firmware_profile, self._system_id = connection, firmware_profile, system_id
        self.pose: Odometry | None = None  # in the autopilot's own frame
        self.last_warning = ""
        self._rates_hz = {
            "ATTITUDE": 40,
            "LOCAL_POSITION_NED": 40,
            "SYS_STATUS": 2,
            firmware_profile.estimator_message: 2,
        }
        self._latest_messages: dict[str, tuple[float, Any]] = {}
        # The mission clock minus the autopilot's, at each arrival
        self._clock_offsets_s: deque[float] = deque(maxlen=80)
        self._sent_commands: dict[int, tuple[float, tuple[float, ...]]] = {}
        self._results: dict[int, int] = {}
        self._now, self._next_heartbeat_s, self._streams_requested = 0.0, -math.inf, False

    def get_latest_message(self, message_type: str, max_age_s: float = 3.0) -> Any:
        """Return the latest message of `message_type`, or None if it is older than `max_age_s`."""
        t, message = self._latest_messages.get(message_type, (-math.inf, None))
        return message if self._now - t <= max_age_s else None

    @property
    def mode(self) -> int | None:
        return heartbeat.custom_mode if (heartbeat := self.get_latest_message("HEARTBEAT", math.inf)) else None

    @property
    def armed(self) -> bool:
        return bool(
            (heartbeat := self.get_latest_message("HEARTBEAT", math.inf))
            and heartbeat.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED
        )

    @property
    def has_valid_position(self) -> bool:
        """Whether the autopilot's estimator reports a valid position."""
        status = self.get_latest_message(self.firmware_profile.estimator_message)
        return bool(status and status.flags & POSITION_VALID_FLAGS == POSITION_VALID_FLAGS)

    @property
    def battery_fraction(self) -> float | None:
        status = self.get_latest_message("SYS_STATUS")
        return status.battery_remaining / 100 if status and 0 <= status.battery_remaining <= 100 else None

    def exchange_messages(self, now: float) -> None:
        """Read the received messages. Once per second, send a heartbeat and request missing telemetry."""
        self._now, attitude = now, self.get_latest_message("ATTITUDE", math.inf)
        for message in self.connection.read_messages():
            if (message.get_srcSystem(), message.get_srcComponent()) == (self._system_id, AUTOPILOT_COMPONENT_ID):
                self._handle_message(message)
        if self.get_latest_message("ATTITUDE", math.inf) is not attitude:
            self._update_pose()
        if now >= self._next_heartbeat_s:
            self._next_heartbeat_s = now + 1.0
            mav_type = mavlink.MAV_TYPE_ONBOARD_CONTROLLER
            self.connection.mav.heartbeat_send(mav_type, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE)
            if self.get_latest_message("HEARTBEAT"):
                self._request_telemetry()

    def send_command(self, command: int, *parameters: float) -> int | None:
        """Return the command's MAV_RESULT, or None if pending. Call it each step: it resends until acknowledged."""
        sent_s, previous_parameters = self._sent_commands.get(command, (-math.inf, ()))
        if parameters != previous_parameters:
            self._results.pop(command, None)
        if command not in self._results and (
            parameters != previous_parameters or self._now - sent_s >= RESEND_PERIOD_S
        ):
            self._sent_commands[command] = self._now, parameters
            self._send_command_long(command, *parameters)
        return self._results.get(command)

    def set_mode(self, mode: FlightMode) -> int | None:
        """Request `mode` through `send_command`, and return its result."""
        return self.send_command(
            mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *mode.command_parameters
        )

    def clear_commands(self) -> None:
        """Clear the command history, so that the same commands can be sent again."""
        self._sent_commands.clear()
        self._results.clear()
        self.last_warning = ""

    def send_setpoint(self, velocity: Array, yaw_rate: float) -> None:
        """Send a (3,) velocity (m/s) in the frame of `pose`, and a yaw rate (rad/s)."""
        self.connection.mav.send(frames.encode_setpoint(self._now, self._system_id, velocity, yaw_rate))

    def _handle_message(self, message: Any) -> None:
        message_type = message.get_type()
        self._latest_messages[message_type] = self._now, message
        if message_type == "COMMAND_ACK":
            # Acknowledgements for a ground station on the same link also arrive here.
            is_for_this_component = message.target_component in (0, self.connection.mav.srcComponent)
            if (
                is_for_this_component
                and message.command in self._sent_commands
                and message.result != mavlink.MAV_RESULT_IN_PROGRESS
            ):
                self._results[message.command] = message.result
        elif message_type == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_WARNING:
            self.last_warning = "".join(filter(str.isprintable, message.text))
            log.warning("%s says: %s", self.firmware_profile.name, self.last_warning)

    def _update_pose(self) -> None:
        attitude, position = self.get_latest_message("ATTITUDE"), self.get_latest_message("LOCAL_POSITION_NED", 0.2)
        boot_s = attitude.time_boot_ms / 1000
        # The autopilot has rebooted
        if self._clock_offsets_s and self._now - boot_s > min(self._clock_offsets_s) + 5.0:
            self._clock_offsets_s.clear()
        self._clock_offsets_s.append(self._now - boot_s)
        if position:
            # The recent sample with the lowest latency gives the best estimate of the clock offset.
            pose = frames.decode_pose(boot_s + min(self._clock_offsets_s), attitude, position)
            is_finite = np.isfinite([*pose.position, *pose.velocity, pose.yaw, pose.roll, pose.pitch]).all()
            if is_finite and (self.pose is None or pose.t > self.pose.t):
                self.pose = pose

    def _request_telemetry(self) -> None:
        for message_type, rate_hz in self._rates_hz.items():
            if not (self._streams_requested and self.get_latest_message(message_type)):
                message_id = getattr(mavlink, f"MAVLINK_MSG_ID_{message_type}")
                self._send_command_long(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, 1e6 / rate_hz)
        self._streams_requested = True
        if self.firmware_profile.needs_origin and not self.armed and not self.get_latest_message("LOCAL_POSITION_NED"):
            self.connection.mav.set_gps_global_origin_send(self._system_id, *ORIGIN)

    def _send_command_long(self, command: int, *parameters: float) -> None:
        self.connection.mav.command_long_send(
            self._system_id, AUTOPILOT_COMPONENT_ID, command, 0, *parameters, *[0] * (7 - len(parameters))
        )
