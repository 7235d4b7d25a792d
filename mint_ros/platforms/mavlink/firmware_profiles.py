"""The differences between PX4 and ArduPilot Copter."""

from dataclasses import dataclass

from pymavlink.dialects.v20 import ardupilotmega as mavlink


@dataclass(frozen=True)
class FlightMode:
    """A flight mode: its `custom_mode` in HEARTBEAT, and its parameters in MAV_CMD_DO_SET_MODE."""

    name: str
    custom_mode: int
    command_parameters: tuple[int, ...]


@dataclass(frozen=True)
class FirmwareProfile:
    """The modes and requirements of one firmware."""

    name: str
    autopilot: int  # MAV_AUTOPILOT
    guided: FlightMode  # the mode that follows this node's setpoints
    land: FlightMode  # which also disarms on the ground
    estimator_message: str  # its flags are the same bits in both
    priming_s: float  # setpoint streaming time before the mode request; 0 if none may precede take-off
    needs_origin: bool
    needs_take_off_command: bool


FIRMWARE_PROFILES = {
    # PX4's `custom_mode` has the main mode in the third byte, and the sub-mode in the fourth.
    "px4": FirmwareProfile(
        "PX4",
        mavlink.MAV_AUTOPILOT_PX4,
        guided=FlightMode("Offboard", 6 << 16, (6, 0)),
        land=FlightMode("Land", 4 << 16 | 6 << 24, (4, 6)),
        estimator_message="ESTIMATOR_STATUS",
        priming_s=1.2,
        needs_origin=False,
        needs_take_off_command=False,
    ),
    "ardupilot": FirmwareProfile(
        "ArduPilot",
        mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
        guided=FlightMode("Guided", mavlink.COPTER_MODE_GUIDED, (mavlink.COPTER_MODE_GUIDED,)),
        land=FlightMode("Land", mavlink.COPTER_MODE_LAND, (mavlink.COPTER_MODE_LAND,)),
        estimator_message="EKF_STATUS_REPORT",
        priming_s=0.0,
        needs_origin=True,
        needs_take_off_command=True,
    ),
}
