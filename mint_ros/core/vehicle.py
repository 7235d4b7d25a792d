"""The vehicle file: a real drone's autopilot connection, sensor topics and camera mount."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, compute_camera_pose
from mint_ros.core.thermal_parameters import ThermalParameters
from mint_ros.core.yaml_file import StrictModel, read_yaml
from mint_ros.messages import Odometry

# From the optical frame of a level camera to the body: x forward, y left, z up.
OPTICAL_AXES = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def _validate_topic_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError("is not a ROS topic; copy its name from `ros2 topic list`")
    return name


TopicName = Annotated[str, AfterValidator(_validate_topic_name)]
Offset = Annotated[float, Field(strict=True, ge=-0.5, le=0.5)]


def make_rotation_matrix(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> Array:
    """Return the (3, 3) body-to-world rotation for angles in radians about z, then y, then x."""
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(angle), math.sin(angle)) for angle in (yaw, pitch, roll))
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


class Mount(StrictModel):
    """The camera's pose on the body. A stabilised camera follows the yaw, but stays level as the body tilts."""

    offset_m: tuple[Offset, Offset, Offset] = (0.0, 0.0, 0.0)  # of the optical centre: forward, left and up
    pitch_down_deg: float = Field(default=airframe.CAMERA_PITCH_DOWN_DEG, strict=True, ge=-20, le=45)
    stabilised: bool = Field(False, strict=True)
    tilts: bool = Field(False, strict=True)  # a gimbal follows GimbalCommand, and reports GimbalState

    @property
    def rest_pitch_rad(self) -> float:
        """The pitch before any command; up is positive."""
        return -math.radians(self.pitch_down_deg)

    @property
    def pitch_range_rad(self) -> tuple[float, float]:
        """The minimum and maximum pitch; up is positive."""
        if not self.tilts:
            return self.rest_pitch_rad, self.rest_pitch_rad
        return math.radians(airframe.GIMBAL_PITCH_RANGE_DEG[0]), math.radians(airframe.GIMBAL_PITCH_RANGE_DEG[1])

    def compute_camera_pose(self, odometry: Odometry, pitch: float | None = None) -> Array:
        """Return the (4, 4) optical-to-world transform (m) at gimbal `pitch` (rad, up; default: at rest)."""
        pitch = self.rest_pitch_rad if pitch is None else pitch
        if self.stabilised and not any(self.offset_m):
            return compute_camera_pose(odometry.position, odometry.yaw, pitch)
        body_rotation = make_rotation_matrix(odometry.yaw, odometry.pitch, odometry.roll)
        mount_rotation = make_rotation_matrix(odometry.yaw) if self.stabilised else body_rotation
        pose = np.eye(4)
        pose[:3, :3] = mount_rotation @ make_rotation_matrix(0.0, -pitch) @ OPTICAL_AXES
        pose[:3, 3] = odometry.position + body_rotation @ self.offset_m
        return pose


SIMULATED_MOUNT = Mount(stabilised=True, tilts=True)  # of the simulated drone


class CameraTopics(StrictModel):
    """A driver's rectified image, and the CameraInfo that describes it."""

    image: TopicName
    info: TopicName


class ThermalCamera(ThermalParameters):
    """A thermal driver's radiometric image, and its CameraInfo unless `fov_deg` is set."""

    image: TopicName
    info: TopicName | None = None

    @model_validator(mode="after")
    def _validate_intrinsics(self) -> Self:
        if not (self.info or self.fov_deg):
            raise ValueError("has no intrinsics; add `info`, or `fov_deg: [horizontal, vertical]`")
        return self


class Cameras(StrictModel):
    """The drivers' topics. All images except the thermal ones must be taken from one optical centre."""

    depth: CameraTopics
    colour: CameraTopics | None = None
    thermal: ThermalCamera | None = None
    confidence: TopicName | None = None


class Vehicle(StrictModel):
    """One drone's configuration. A simulation uses only its `mount`, and never opens its `connection`."""

    format: Literal[1]
    connection: str
    system_id: int = Field(1, strict=True, ge=1, le=254)
    vio_topic: TopicName
    # The planner treats a drone above 0.25 m as airborne.
    centre_height_m: float = Field(0.1, strict=True, ge=0, le=0.2)  # of the body frame, standing on the floor
    mount: Mount
    cameras: Cameras

    @field_validator("connection")
    @classmethod
    def _validate_connection(cls, connection: str) -> str:
        # pymavlink would also accept a log file to replay, or a program to run.
        udp_match = re.fullmatch(r"udp(?:in|out):[\w.-]+:(\d{1,5})", connection, re.ASCII)
        if not (
            re.fullmatch(r"/dev/[\w/.-]+,\d{4,7}", connection, re.ASCII)
            or (udp_match and 0 < int(udp_match[1]) < 2**16)
        ):
            raise ValueError(
                "write it as /dev/ttyTHS1,921600 (device and baud rate), udpin:HOST:PORT or udpout:HOST:PORT"
            )
        return connection


def load_vehicle(path: Path | str) -> Vehicle:
    """Read a vehicle file, or raise InputError."""
    return read_yaml(path, Vehicle)


def load_mount(vehicle_file: Path | None) -> Mount:
    """Return the camera mount in `vehicle_file`, or for None that of the simulated drone."""
    return load_vehicle(vehicle_file).mount if vehicle_file else SIMULATED_MOUNT
