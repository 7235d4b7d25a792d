"""The pre-arm checks. The autopilot also runs its own when it receives the arm command."""

import math

from mint_ros.core.geometry import wrap_angle
from mint_ros.messages import Odometry
from mint_ros.platforms.mavlink.autopilot_client import AutopilotClient

MESSAGE_TIMEOUT_S = 0.5
MIN_BATTERY_FRACTION = 0.3
# An autopilot that navigates by the odometry agrees with it this well. One that uses GPS or a compass does not.
POSITION_TOLERANCE_M, ANGLE_TOLERANCE_DEG = 0.5, 10.0
MAX_TILT_DEG = 10.0
MAX_SPEED_MPS = 0.2


def find_prearm_fault(now: float, autopilot: AutopilotClient, vio: Odometry | None) -> str:
    """Return the reason for the first failed pre-arm check, or an empty string if all pass."""
    heartbeat, pose, firmware_name = (
        autopilot.get_latest_message("HEARTBEAT"),
        autopilot.pose,
        autopilot.firmware_profile.name,
    )
    if not heartbeat:
        return "no heartbeat from the autopilot: check `connection` and `system_id`"
    if heartbeat.autopilot != autopilot.firmware_profile.autopilot:
        return f"the autopilot is not {firmware_name}: correct the setting `autopilot`"
    if autopilot.armed:
        return "someone else has armed the drone: disarm it"
    if vio is None or now - vio.t > MESSAGE_TIMEOUT_S:
        return "no fresh visual-inertial odometry: check `vio_topic`, and that it is stamped with this machine's time"
    if not autopilot.has_valid_position or pose is None or now - pose.t > MESSAGE_TIMEOUT_S:
        return f"{firmware_name} has no position: check that it is set to fuse external vision"
    position_error_m, yaw_error_deg = (
        math.dist(pose.position[:2], vio.position[:2]),
        _to_absolute_degrees(pose.yaw - vio.yaw),
    )
    if position_error_m > POSITION_TOLERANCE_M or yaw_error_deg > ANGLE_TOLERANCE_DEG:
        return f"{firmware_name} is not following the visual-inertial odometry: switch off its GPS and compass"
    if (
        max(_to_absolute_degrees(pose.roll), _to_absolute_degrees(pose.pitch)) > MAX_TILT_DEG
        or math.hypot(*pose.velocity) > MAX_SPEED_MPS
    ):
        return "the drone is not standing still and level: put it on the pad"
    if (
        max(_to_absolute_degrees(pose.roll - vio.roll), _to_absolute_degrees(pose.pitch - vio.pitch))
        > ANGLE_TOLERANCE_DEG / 2
    ):
        return "the visual-inertial odometry is tilted: it must give the pose of the body, not of the camera"
    if autopilot.battery_fraction is None:
        return f"{firmware_name} does not report the battery's charge: set up its battery monitor"
    if autopilot.battery_fraction < MIN_BATTERY_FRACTION:
        return f"the battery is under {MIN_BATTERY_FRACTION:.0%}: change it"
    return ""


def _to_absolute_degrees(angle_rad: float) -> float:
    return abs(math.degrees(wrap_angle(angle_rad)))
