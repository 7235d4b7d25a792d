"""Write views to bags, in each of the formats that recorders and cameras produce."""

import struct
from dataclasses import dataclass

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from mint_ros.core.geometry import compute_camera_pose

START_S = 1_700_000_000
MOUNT = compute_camera_pose(np.array([0.1, 0.0, 0.05]), 0.0)  # from the camera to the body
COLOUR_TOPIC, DEPTH_TOPIC = "/cam/color/image_raw", "/cam/depth/image_raw"
THERMAL_ENCODINGS = {"float32": "32FC1", "uint16": "mono16", "uint8": "mono8"}


@dataclass
class BagFormat:
    storage: str = "mcap"  # or sqlite3, ros1
    colour: str = "rgb8"  # or bgr8, jpeg, png
    depth: str = "32FC1"  # or 16UC1, and either after "compressedDepth "
    poses: str = "tf"  # or odom
    thermal: bool = False
    thermal_mount: np.ndarray | None = None  # (4, 4) to the colour camera's optical frame; published on /tf_static
    thermal_delay_s: float = 0.0
    depth_gain: float = 1.0
    pose_delay_s: float = 0.0
    without: tuple = ()  # topics
    second_camera: bool = False


def write_bag(path, views, **bag_format):
    """Write `views` to a bag, and return its path. Poses are sampled at the images' stamps."""
    bag_format = BagFormat(**bag_format)
    ros1 = bag_format.storage == "ros1"
    factory = MessageFactory(ros1)
    if ros1:
        writer = rosbag1.Writer(path := path.with_suffix(".bag"))
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[bag_format.storage.upper()])
    serialise, connections = factory.store.serialize_ros1 if ros1 else factory.store.serialize_cdr, {}
    with writer:
        for index, view in enumerate(views):
            factory.t = view.frame.t
            for topic, message in _generate_messages(factory, view, bag_format, is_first=index == 0):
                if topic not in bag_format.without:
                    if topic not in connections:
                        connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=factory.store)
                    t_ns = START_S * 10**9 + round(view.frame.t * 1e9)
                    writer.write(connections[topic], t_ns, serialise(message, message.__msgtype__))
    return path


def _generate_messages(factory, view, bag_format, is_first):
    frame, body_pose = view.frame, view.pose @ np.linalg.inv(MOUNT)
    if is_first:
        yield "/tf_static", factory.make_tf("base_link", "optical", MOUNT)
    factory.t += bag_format.pose_delay_s
    yield (
        ("/tf", factory.make_tf("odom", "base_link", body_pose))
        if bag_format.poses == "tf"
        else ("/odom", factory.make_odometry(body_pose))
    )
    factory.t = frame.t
    yield "/cam/depth/camera_info", factory.make_camera_info(frame.depth.camera)
    yield factory.make_depth_image(frame.depth.pixels * bag_format.depth_gain, bag_format.depth)
    if frame.confidence is not None:
        yield "/cam/depth/confidence", factory.make_image(frame.confidence, "mono8")
    if bag_format.thermal:
        yield "/cam/thermal/camera_info", factory.make_camera_info(frame.thermal.camera)
        factory.t += bag_format.thermal_delay_s
        image = factory.make_image(frame.thermal.pixels, THERMAL_ENCODINGS[frame.thermal.pixels.dtype.name])
        factory.t = frame.t
        if bag_format.thermal_mount is not None:
            image.header.frame_id = "thermal"
            yield "/tf_static", factory.make_tf("optical", "thermal", bag_format.thermal_mount)
        yield "/cam/thermal/image_raw", image
    if frame.colour is not None:
        yield "/cam/color/camera_info", factory.make_camera_info(frame.colour.camera)
        yield factory.make_colour_image(frame.colour.pixels, bag_format.colour)
        if bag_format.second_camera:
            yield "/rear/image_raw", factory.make_image(frame.colour.pixels, "rgb8")


class MessageFactory:
    """Makes messages stamped `t`."""

    def __init__(self, ros1=False):
        self.t, self._ros1 = 0.0, ros1
        self.store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
        if ros1:
            self.store.register(
                get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
            )

    def make_message(self, message_type, *fields):
        return self.store.types[message_type.replace("/", "/msg/")](*fields)

    def make_header(self, frame="optical"):
        stamp = self.make_message("builtin_interfaces/Time", *divmod(START_S * 10**9 + round(self.t * 1e9), 10**9))
        return self.make_message("std_msgs/Header", *((0, stamp, "/" + frame) if self._ros1 else (stamp, frame)))

    def make_image(self, pixels, encoding):
        data = np.frombuffer(pixels.tobytes(), np.uint8)
        return self.make_message(
            "sensor_msgs/Image", self.make_header(), *pixels.shape[:2], encoding, 0, pixels[0].nbytes, data
        )

    def make_compressed_image(self, pixels, extension, description, prefix=b""):
        data = np.frombuffer(prefix + cv2.imencode(f".{extension}", pixels)[1].tobytes(), np.uint8)
        return self.make_message("sensor_msgs/CompressedImage", self.make_header(), description, data)

    def make_colour_image(self, rgb, encoding):
        if encoding in ("jpeg", "png"):
            return f"{COLOUR_TOPIC}/compressed", self.make_compressed_image(
                rgb[..., ::-1], encoding, f"rgb8; {encoding} compressed bgr8"
            )
        return COLOUR_TOPIC, self.make_image(rgb if encoding == "rgb8" else rgb[..., ::-1], encoding)

    def make_depth_image(self, depth_m, depth_format):
        encoding, is_valid = depth_format.split()[-1], np.isfinite(depth_m)
        pixels = (
            depth_m.astype(np.float32)
            if encoding == "32FC1"
            else np.where(is_valid, depth_m * 1000 + 0.5, 0).astype("u2")
        )
        if depth_format == encoding:
            return DEPTH_TOPIC, self.make_image(pixels, encoding)
        scale, offset = 10100.0, -1009.0  # image_transport's defaults
        if encoding == "32FC1":
            pixels = np.where(is_valid, scale / depth_m + offset + 0.5, 0).astype("u2")
        prefix = struct.pack("<iff", 0, scale, offset)
        return f"{DEPTH_TOPIC}/compressedDepth", self.make_compressed_image(
            pixels, "png", f"{encoding}; compressedDepth png", prefix
        )

    def make_camera_info(self, camera, distortion=(0,) * 5, model="plumb_bob"):
        k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        matrices = np.array(distortion, float), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
        region = self.make_message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        return self.make_message(
            "sensor_msgs/CameraInfo", self.make_header(), camera.height, camera.width, model, *matrices, 0, 0, region
        )

    def make_tf(self, parent, child, pose):
        transform = self.make_message("geometry_msgs/Transform", *self._make_pose_fields(pose, "Vector3"))
        stamped = self.make_message("geometry_msgs/TransformStamped", self.make_header(parent), child, transform)
        return self.make_message("tf2_msgs/TFMessage", [stamped])

    def make_odometry(self, pose):
        zero_vector = self.make_message("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
        pose_message, twist = (
            self.make_message("geometry_msgs/Pose", *self._make_pose_fields(pose, "Point")),
            self.make_message("geometry_msgs/Twist", zero_vector, zero_vector),
        )
        pose_message = self.make_message("geometry_msgs/PoseWithCovariance", pose_message, np.zeros(36))
        twist = self.make_message("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
        return self.make_message("nav_msgs/Odometry", self.make_header("odom"), "base_link", pose_message, twist)

    def _make_pose_fields(self, pose, message_type):
        quaternion = Rotation.from_matrix(pose[:3, :3]).as_quat()
        return self.make_message(f"geometry_msgs/{message_type}", *pose[:3, 3]), self.make_message(
            "geometry_msgs/Quaternion", *quaternion
        )
