"""Firmware-specific behaviour, with default parameters. Comments name the source of each rule."""

from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from mint_ros.core.geometry import Array
from mint_ros.sim.firmware.mock_autopilot import ACCEPTED, REJECTED, ZERO_VECTOR, MockAutopilot


def _is_mode_request(message: Any) -> bool:
    custom_mode_flag = int(message.param1) & mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
    return message.command == mavlink.MAV_CMD_DO_SET_MODE and bool(custom_mode_flag)


class Px4(MockAutopilot):
    """Offboard mode requires a stream of setpoints, and an upward setpoint triggers take-off."""

    AUTOPILOT = mavlink.MAV_AUTOPILOT_PX4
    PILOTED, GUIDED, LAND = 0x00030000, 0x00060000, 0x06040000  # px4_custom_mode.h
    LANDING_MPS = 0.6  # MPC_LAND_SPEED, as docs/vehicle.md sets it
    VISION_FRAMES = (mavlink.MAV_FRAME_LOCAL_NED, mavlink.MAV_FRAME_LOCAL_FRD)  # mavlink_receiver.cpp
    OFFBOARD_TIMEOUT_S = 1.0  # COM_OF_LOSS_T

    @property
    def _is_offboard_available(self) -> bool:
        # offboardCheck.cpp
        return self.has_position_estimate and self._now - self.last_setpoint_s < self.OFFBOARD_TIMEOUT_S

    def _get_guided_velocity(self) -> tuple[Array, float]:
        if not self._is_offboard_available:
            self.mode = self.LAND  # COM_OBL_RC_ACT, as docs/vehicle.md sets it
        return self._velocity, self._yaw_rate

    def _handle_firmware_command(self, message: Any) -> int:
        if not _is_mode_request(message):
            return mavlink.MAV_RESULT_UNSUPPORTED
        mode = int(message.param2) << 16 | int(message.param3) << 24
        # UserModeIntention.cpp: while disarmed, any mode may be chosen.
        can_enter_mode = mode != self.GUIDED or self._is_offboard_available or not self.armed
        if mode not in (self.PILOTED, self.GUIDED, self.LAND) or not can_enter_mode:
            return mavlink.MAV_RESULT_TEMPORARILY_REJECTED
        self.mode = mode
        return ACCEPTED

    def _get_arming_error(self) -> str:
        if self.mode == self.GUIDED and not self._is_offboard_available:
            return "no offboard signal"
        return "mode not suitable for arming" if self.mode == self.LAND else ""

    def _send_estimator_status(self, message_id: int, flags: int) -> None:
        if message_id == mavlink.MAVLINK_MSG_ID_ESTIMATOR_STATUS:
            self.connection.mav.estimator_status_send(0, flags, *[0.0] * 8)


class ArduPilot(MockAutopilot):
    """Copter requires an origin, Guided mode, arming and a take-off command, in that order, before any setpoint."""

    AUTOPILOT = mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
    PILOTED, GUIDED, LAND = mavlink.COPTER_MODE_LOITER, mavlink.COPTER_MODE_GUIDED, mavlink.COPTER_MODE_LAND
    LANDING_MPS = 0.5  # LAND_SPEED
    VISION_FRAMES = (mavlink.MAV_FRAME_LOCAL_FRD,)  # GCS_Common.cpp silently drops other frames
    SETPOINT_TIMEOUT_S = 3.0  # GUID_TIMEOUT
    SPOOL_UP_S, CLIMB_MPS = 1.0, 0.8

    def __init__(self) -> None:
        super().__init__()
        self._has_origin = False
        self._takeoff_request: tuple[float, float] | None = None  # the request time and the ground-truth target height

    @property
    def has_position_estimate(self) -> bool:
        return self._has_origin and super().has_position_estimate

    def _handle_message(self, message: Any) -> None:
        message_type = message.get_type()
        self._has_origin |= message_type == "SET_GPS_GLOBAL_ORIGIN"
        # GCS_MAVLink_Copter.cpp: outside Guided, setpoints are dropped.
        if message_type != "SET_POSITION_TARGET_LOCAL_NED" or self.mode == self.GUIDED:
            super()._handle_message(message)

    def _get_guided_velocity(self) -> tuple[Array, float]:
        """Follow mode_guided.cpp: a setpoint cancels the take-off, is ignored on the ground, and times out."""
        if self._takeoff_request and self.last_setpoint_s < self._takeoff_request[0]:
            request_time_s, target_height = self._takeoff_request
            climb_rate = min(self.CLIMB_MPS, 2 * (target_height - self._ground_truth_history[-1].position[2]))
            return np.array([0.0, 0.0, -climb_rate]) * (self._now - request_time_s >= self.SPOOL_UP_S), 0.0
        if not self._is_flying or self._now - self.last_setpoint_s > self.SETPOINT_TIMEOUT_S:
            return ZERO_VECTOR, 0.0
        return self._velocity, self._yaw_rate

    def _handle_firmware_command(self, message: Any) -> int:
        if message.command == mavlink.MAV_CMD_NAV_TAKEOFF:
            if not self.armed or self._is_flying or self.mode != self.GUIDED or message.param7 <= 0:  # takeoff.cpp
                return REJECTED
            self._takeoff_request = self._now, self._ground_truth_history[-1].position[2] + message.param7
            return ACCEPTED
        if not _is_mode_request(message):
            return mavlink.MAV_RESULT_UNSUPPORTED
        mode = int(message.param2)
        needs_position = self.armed and mode != self.LAND
        if mode not in (self.PILOTED, self.GUIDED, self.LAND) or (needs_position and not self.has_position_estimate):
            return REJECTED
        self.mode, self._takeoff_request = mode, None
        return ACCEPTED

    def _get_arming_error(self) -> str:
        return "mode not armable" if self.mode == self.LAND else ""

    def _send_estimator_status(self, message_id: int, flags: int) -> None:
        if message_id == mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT:
            self.connection.mav.ekf_status_report_send(flags, *[0.0] * 5)


FIRMWARES: dict[str, type[Px4 | ArduPilot]] = {"px4": Px4, "ardupilot": ArduPilot}
