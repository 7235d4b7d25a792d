"""Converters for the dataclasses that are published as standard ROS messages."""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped, Quaternion, TwistStamped, Vector3
from nav_msgs import msg as nav_msgs
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import BatteryState, JointState

from mint_ros.core.geometry import Array
from mint_ros.messages import Battery, Floor, FloorMap, GimbalCommand, GimbalState, Odometry, Route, Setpoint
from mint_ros.nodes.message_conversion import make_header, to_seconds, to_xyz_message

BODY_FRAME = "base_link"
LEVEL_TOLERANCE_RAD = 1e-6
OCCUPANCY = dict.fromkeys(Floor, -1) | {Floor.SEEN: 0, Floor.SOLID: 100}
GIMBAL_JOINT = "camera_pitch"


def encode_odometry(odometry: Odometry) -> nav_msgs.Odometry:
    """Encode odometry, with the twist in the child frame."""
    message = nav_msgs.Odometry(header=make_header(odometry.t), child_frame_id=BODY_FRAME)
    message.pose.pose = _make_pose(odometry.position, odometry.yaw, odometry.pitch, odometry.roll)
    message.twist.twist.linear = to_xyz_message(
        _decode_rotation(message.pose.pose.orientation).T @ odometry.velocity, Vector3
    )
    return message


def decode_odometry(message: nav_msgs.Odometry) -> Odometry:
    """Decode odometry, rotating the twist from the child frame, which may be tilted, to the world frame."""
    pose = message.pose.pose
    rotation = _decode_rotation(pose.orientation)
    velocity = rotation @ _decode_vector(message.twist.twist.linear)
    roll, pitch = math.atan2(*rotation[2, 1:]), math.atan2(-rotation[2, 0], math.hypot(*rotation[2, 1:]))
    return Odometry(
        to_seconds(message.header.stamp), _decode_vector(pose.position), velocity, _compute_yaw(rotation), roll, pitch
    )


def encode_battery(battery: Battery) -> BatteryState:
    """Encode the battery state. Unmeasured fields are NaN, as BatteryState specifies."""
    unmeasured = dict.fromkeys(("voltage", "temperature", "current", "charge", "capacity", "design_capacity"), math.nan)
    return BatteryState(
        header=make_header(battery.t, BODY_FRAME),
        percentage=float(battery.fraction),
        present=True,
        power_supply_status=BatteryState.POWER_SUPPLY_STATUS_DISCHARGING,
        **unmeasured,
    )


def decode_battery(message: BatteryState) -> Battery:
    """Decode the battery state. `percentage` ranges from 0 to 1, despite its name."""
    if not 0 <= message.percentage <= 1:
        raise ValueError(f"its percentage is {message.percentage}: it must be from 0 to 1")
    return Battery(to_seconds(message.header.stamp), message.percentage)


def encode_setpoint(setpoint: Setpoint) -> TwistStamped:
    """Encode a setpoint as a twist in the world frame."""
    message = TwistStamped(header=make_header(setpoint.t))
    message.twist.linear = to_xyz_message(setpoint.velocity, Vector3)
    message.twist.angular.z = float(setpoint.yaw_rate)
    return message


def decode_setpoint(message: TwistStamped) -> Setpoint:
    """Decode a setpoint. Roll and pitch rates are dropped, since the autopilot controls them."""
    return Setpoint(
        to_seconds(message.header.stamp), _decode_vector(message.twist.linear), _decode_vector(message.twist.angular)[2]
    )


def encode_gimbal(gimbal: GimbalCommand | GimbalState) -> JointState:
    """Encode the gimbal as one joint, whose position is the pitch in radians; up is positive."""
    return JointState(header=make_header(gimbal.t, BODY_FRAME), name=[GIMBAL_JOINT], position=[float(gimbal.pitch)])


def decode_gimbal[Gimbal: (GimbalCommand, GimbalState)](message_type: type[Gimbal], message: JointState) -> Gimbal:
    """Decode the position of GIMBAL_JOINT, ignoring other joints."""
    pitch = dict(zip(message.name, message.position, strict=False)).get(GIMBAL_JOINT, math.nan)
    if not math.isfinite(pitch):
        raise ValueError(f"it has no finite position for the joint {GIMBAL_JOINT!r}")
    return message_type(to_seconds(message.header.stamp), pitch)


def encode_route(route: Route) -> nav_msgs.Path:
    """Encode a route. Each pose's x axis is the viewing direction. Without `pitches` the poses are level."""
    path_header = make_header(route.t)
    pitches = np.zeros(len(route.yaws)) if route.pitches is None else route.pitches
    poses = [_make_pose(*pose) for pose in zip(route.points, route.yaws, np.negative(pitches), strict=True)]
    return nav_msgs.Path(header=path_header, poses=[PoseStamped(header=path_header, pose=pose) for pose in poses])


def decode_route(message: nav_msgs.Path) -> Route:
    """Decode a route, which is empty if the path has no poses. If every pose is level, `pitches` is None."""
    points = np.array([_decode_vector(stamped.pose.position) for stamped in message.poses]).reshape(-1, 3)
    x, y, z = np.array([_decode_rotation(stamped.pose.orientation)[:, 0] for stamped in message.poses]).reshape(-1, 3).T
    pitches = np.arctan2(z, np.hypot(x, y))
    is_level = np.allclose(pitches, 0.0, atol=LEVEL_TOLERANCE_RAD)
    return Route(to_seconds(message.header.stamp), points, np.arctan2(y, x), None if is_level else pitches)


def encode_occupancy_grid(floor_map: FloorMap) -> nav_msgs.OccupancyGrid:
    """Encode the ground storey. Free means searched: floor where a person would have been missed is unknown."""
    grid = nav_msgs.OccupancyGrid(header=make_header(floor_map.t))
    grid.info.resolution = float(floor_map.resolution)
    grid.info.width, grid.info.height = floor_map.floor.shape[1:]
    cells = np.array([OCCUPANCY[floor] for floor in sorted(Floor)], np.int8)[floor_map.floor[0]]
    grid.data.frombytes(cells.T.tobytes())
    return grid


def _make_pose(position: Array, yaw: float, pitch: float, roll: float = 0.0) -> Pose:
    """Return the pose at the (3,) `position` (m). Angles are in rad; a positive `pitch` lowers the x axis."""
    x, y, z, w = Rotation.from_euler("xyz", [roll, pitch, yaw]).as_quat().tolist()
    return Pose(position=to_xyz_message(position), orientation=Quaternion(x=x, y=y, z=z, w=w))


def _decode_vector(value: Any) -> Array:
    if not math.isfinite(value.x + value.y + value.z):
        raise ValueError(f"the vector ({value.x}, {value.y}, {value.z}) is not finite")
    return np.array([value.x, value.y, value.z])


def _decode_rotation(quaternion: Quaternion) -> Array:
    if not 0 < math.hypot(quaternion.x, quaternion.y, quaternion.z, quaternion.w) < math.inf:
        raise ValueError(
            f"the orientation quaternion ({quaternion.x}, {quaternion.y}, {quaternion.z}, "
            f"{quaternion.w}) is zero or not finite"
        )
    return Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w]).as_matrix()


def _compute_yaw(rotation: Array) -> float:
    return math.atan2(rotation[1, 0], rotation[0, 0])
