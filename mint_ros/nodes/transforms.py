"""TF for the drone and its camera, where tf2 is installed."""

import importlib.util
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.node import Node
from scipy.spatial.transform import Rotation

from mint_ros.core.geometry import Array, compute_camera_pose
from mint_ros.core.vehicle import SIMULATED_MOUNT, Mount, load_vehicle
from mint_ros.messages import GimbalState, Odometry
from mint_ros.nodes.cameras import OPTICAL_FRAME
from mint_ros.nodes.message_conversion import WORLD_FRAME, make_header, to_xyz_message
from mint_ros.nodes.standard_conversions import BODY_FRAME
from mint_ros.nodes.topics import STREAM_QOS

HAS_TF2 = importlib.util.find_spec("tf2_msgs") is not None
GIMBAL_FRAME = "gimbal_link"  # the optical frame at a gimbal pitch of 0


class TfBroadcaster:
    """Publishes on `tf` within the namespace, since every drone's frames have the same names."""

    def __init__(self, node: Node) -> None:
        from tf2_msgs.msg import TFMessage

        has_vehicle = node.has_parameter("vehicle")
        self._mount = load_vehicle(Path(node.get_parameter("vehicle").value)).mount if has_vehicle else SIMULATED_MOUNT
        self._message_type = TFMessage
        self._publisher = node.create_publisher(TFMessage, "tf", STREAM_QOS)

    def observe_output(self, message: object) -> None:
        """Publish the transforms for an Odometry or a GimbalState that the node's component has published."""
        if type(message) is Odometry and self._publisher.get_subscription_count():
            self._publisher.publish(self._message_type(transforms=make_body_transforms(message, self._mount)))
        elif type(message) is GimbalState and self._mount.tilts and self._publisher.get_subscription_count():
            self._publisher.publish(self._message_type(transforms=[make_gimbal_transform(message)]))


def make_body_transforms(odometry: Odometry, mount: Mount) -> list[TransformStamped]:
    """Return the transforms from the map to the body, and from the body to the camera (the gimbal if `mount.tilts`)."""
    body_pose = np.eye(4)
    body_pose[:3, :3] = Rotation.from_euler("xyz", [odometry.roll, odometry.pitch, odometry.yaw]).as_matrix()
    body_pose[:3, 3] = odometry.position
    child_frame, pitch = (GIMBAL_FRAME, 0.0) if mount.tilts else (OPTICAL_FRAME, None)
    return [
        _make_transform(odometry.t, WORLD_FRAME, BODY_FRAME, body_pose),
        _make_transform(
            odometry.t, BODY_FRAME, child_frame, np.linalg.solve(body_pose, mount.compute_camera_pose(odometry, pitch))
        ),
    ]


def make_gimbal_transform(gimbal: GimbalState) -> TransformStamped:
    """Return the transform from the gimbal to the camera."""
    level_pose, pitched_pose = (compute_camera_pose(np.zeros(3), 0.0, pitch) for pitch in (0.0, gimbal.pitch))
    return _make_transform(gimbal.t, GIMBAL_FRAME, OPTICAL_FRAME, level_pose.T @ pitched_pose)


def _make_transform(t: float, parent_frame: str, child_frame: str, pose: Array) -> TransformStamped:
    x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
    transform = Transform(translation=to_xyz_message(pose[:3, 3], Vector3), rotation=Quaternion(x=x, y=y, z=z, w=w))
    return TransformStamped(header=make_header(t, parent_frame), child_frame_id=child_frame, transform=transform)
