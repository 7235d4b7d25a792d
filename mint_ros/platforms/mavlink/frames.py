"""All conversions between MAVLink's frames (NED, FRD) and this package's (ENU, FLU)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from mint_ros.core.geometry import Array, wrap_angle
from mint_ros.core.vehicle import make_rotation_matrix
from mint_ros.messages import Odometry

UNKNOWN_COVARIANCE = [math.nan] * 21  # both firmwares then use the noise in their parameters
VELOCITY_AND_YAW_RATE = (
    mavlink.POSITION_TARGET_TYPEMASK_X_IGNORE
    | mavlink.POSITION_TARGET_TYPEMASK_Y_IGNORE
    | mavlink.POSITION_TARGET_TYPEMASK_Z_IGNORE
    | mavlink.POSITION_TARGET_TYPEMASK_AX_IGNORE
    | mavlink.POSITION_TARGET_TYPEMASK_AY_IGNORE
    | mavlink.POSITION_TARGET_TYPEMASK_AZ_IGNORE
    | mavlink.POSITION_TARGET_TYPEMASK_YAW_IGNORE
)


def convert_enu_ned(x: float, y: float, z: float) -> Array:
    """Convert a vector from ENU to NED, or from NED to ENU, and return it with shape (3,)."""
    return np.array([y, x, -z])


def decode_pose(t: float, attitude: Any, position: Any) -> Odometry:
    """Return the ENU pose in the autopilot's frame, from ATTITUDE and LOCAL_POSITION_NED.

    The position is extrapolated to the attitude's timestamp.
    """
    velocity = convert_enu_ned(position.vx, position.vy, position.vz)
    skew_s = (attitude.time_boot_ms - position.time_boot_ms) / 1000
    position_enu = convert_enu_ned(position.x, position.y, position.z) + velocity * skew_s
    return Odometry(t, position_enu, velocity, wrap_angle(math.pi / 2 - attitude.yaw), attitude.roll, -attitude.pitch)


def encode_odometry(vio: Odometry) -> Any:
    """Return the ODOMETRY message for `vio`.

    ArduPilot accepts only LOCAL_FRD with BODY_FRD. For PX4, this pair means that north is unknown.
    """
    attitude = Rotation.from_euler("ZYX", [math.pi / 2 - vio.yaw, -vio.pitch, vio.roll])
    x, y, z, w = attitude.as_quat()
    return mavlink.MAVLink_odometry_message(
        max(round(vio.t * 1e6), 0),
        mavlink.MAV_FRAME_LOCAL_FRD,
        mavlink.MAV_FRAME_BODY_FRD,
        *convert_enu_ned(*vio.position),
        [w, x, y, z],
        *attitude.as_matrix().T @ convert_enu_ned(*vio.velocity),
        *[math.nan] * 3,
        UNKNOWN_COVARIANCE,
        UNKNOWN_COVARIANCE,
        estimator_type=mavlink.MAV_ESTIMATOR_TYPE_VIO,
    )


def encode_setpoint(now: float, system_id: int, velocity: Array, yaw_rate: float) -> Any:
    """Return the setpoint message for a (3,) ENU `velocity` (m/s) in the autopilot's frame and a `yaw_rate` (rad/s)."""
    target = system_id, mavlink.MAV_COMP_ID_AUTOPILOT1, mavlink.MAV_FRAME_LOCAL_NED, VELOCITY_AND_YAW_RATE
    unused = (0.0, 0.0, 0.0)
    return mavlink.MAVLink_set_position_target_local_ned_message(
        round(now * 1000) % 2**32, *target, *unused, *convert_enu_ned(*velocity), *unused, 0.0, -yaw_rate
    )


@dataclass(frozen=True)
class YawTransform:
    """A transform between two gravity-aligned frames: a rotation about z, then a translation."""

    yaw_rad: float
    translation: Array

    @classmethod
    def from_poses(cls, pose: Odometry, position: Array, yaw: float) -> "YawTransform":
        """Return the transform that maps `pose` to the (3,) `position` (m) and `yaw` (rad)."""
        return cls(yaw - pose.yaw, position - make_rotation_matrix(yaw - pose.yaw) @ pose.position)

    def transform_pose(self, pose: Odometry) -> Odometry:
        rotation_matrix = make_rotation_matrix(self.yaw_rad)
        position, velocity = rotation_matrix @ pose.position + self.translation, rotation_matrix @ pose.velocity
        return replace(pose, position=position, velocity=velocity, yaw=wrap_angle(pose.yaw + self.yaw_rad))

    def inverse_rotate_vector(self, vector: Array) -> Array:
        return make_rotation_matrix(-self.yaw_rad) @ vector
