"""The table that maps each message dataclass to its ROS topics."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import TwistStamped
from mint_msgs import msg as mint_msgs
from nav_msgs import msg as nav_msgs
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import BatteryState, CameraInfo, CompressedImage, Image, JointState
from std_msgs.msg import Empty, String
from visualization_msgs.msg import MarkerArray

from mint_ros.elicit.messages import Answer, Decision, Query
from mint_ros.messages import (
    ArmOrder,
    Battery,
    CameraState,
    ColourVideo,
    Command,
    FlightState,
    FloorMap,
    Frame,
    GimbalCommand,
    GimbalState,
    Heartbeat,
    Instruction,
    MapUpdate,
    Odometry,
    Route,
    Setpoint,
    Status,
    Surroundings,
    ThermalVideo,
    Tracks,
    VehicleState,
    VisualOdometry,
)
from mint_ros.nodes import cameras, markers, message_conversion, standard_conversions
from mint_ros.nodes.onboard import converters
from mint_ros.perception.splats.messages import PlaceRequest, PoseRequest, SplatView

# Deep enough for the simulator's output during one step of the slowest node.
STREAM_QOS = QoSProfile(depth=50)
IMAGE_QOS = QoSProfile(depth=8)
# The latest message holds the complete state, and is delivered to late joiners.
STATE_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# One step of the planner may publish several.
DECISION_QOS = QoSProfile(depth=8, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A late image is useless, and retransmitting it would delay the queries.
VIDEO_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# A flood of answers must not evict a valid one from the queue.
ANSWER_QOS = QoSProfile(depth=5000)
# Increments at 2.5 Hz. The history spans the mission log's period and a restart, so a restarted node misses none.
MAP_UPDATE_QOS = QoSProfile(depth=60, durability=DurabilityPolicy.TRANSIENT_LOCAL)
QUERY_QOS = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass(frozen=True)
class Topic:
    """One topic. Without `decode` it is only an output for other tools, or a part of a Frame."""

    name: str
    type: Any
    qos: QoSProfile
    encode: Callable[[Any], Any]  # returns None when there is nothing to publish
    decode: Callable[[Any], Any] | None = None  # raises ValueError for an invalid message
    sensor: bool = False  # a driver may publish it best-effort
    monitored: bool = False  # a timeout on it is a fault

    def get_subscriber_qos(self, reliable_sensors: bool) -> QoSProfile:
        """Return the subscriber's QoS.

        A reliable subscriber loses nothing, but never matches a best-effort publisher.
        """
        if self.sensor and not reliable_sensors:
            return QoSProfile(depth=self.qos.depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        return self.qos


def make_custom_topic(message_type: type, name: str, qos: QoSProfile, *, monitored: bool = False) -> Topic:
    """Return the topic of a dataclass that has a mint_msgs message of the same name."""
    decode = functools.partial(message_conversion.decode_dataclass, message_type)
    return Topic(
        name,
        getattr(mint_msgs, message_type.__name__),
        qos,
        message_conversion.encode_dataclass,
        decode,
        monitored=monitored,
    )


def _make_image_topic(stream: cameras.Stream) -> Topic:
    return Topic(stream.topic, Image, IMAGE_QOS, stream.encode_image, sensor=True, monitored=stream is cameras.DEPTH)


def _make_camera_info_topic(stream: cameras.Stream) -> Topic:
    return Topic(stream.info_topic, CameraInfo, IMAGE_QOS, stream.encode_camera_info, sensor=True)


def _make_video_topic(message_type: Any, stream: cameras.Stream) -> Topic:
    decode = functools.partial(converters.decode_video, message_type)
    return Topic(f"{stream.topic}/compressed", CompressedImage, VIDEO_QOS, converters.encode_video, decode, sensor=True)


def _make_gimbal_topic(message_type: Any, name: str, *, sensor: bool = False) -> Topic:
    decode = functools.partial(standard_conversions.decode_gimbal, message_type)
    return Topic(name, JointState, STREAM_QOS, standard_conversions.encode_gimbal, decode, sensor=sensor)


def _decode_node_heartbeat(progress: Any) -> Heartbeat | None:
    """Return a node's heartbeat, or None if `due` is zero: such a node only reports readiness, once."""
    return Heartbeat(progress.node, due_s) if (due_s := message_conversion.to_seconds(progress.due)) else None


def _make_camera_heartbeat_topic(stream: cameras.Stream) -> Topic:
    def decode_heartbeat(info: CameraInfo) -> Heartbeat:
        return Heartbeat(stream.field, message_conversion.to_seconds(info.header.stamp))

    return Topic(stream.info_topic, CameraInfo, IMAGE_QOS, lambda _: None, decode_heartbeat, sensor=True)


TOPICS: dict[type, tuple[Topic, ...]] = {
    Odometry: (
        Topic(
            "odom",
            nav_msgs.Odometry,
            STREAM_QOS,
            standard_conversions.encode_odometry,
            standard_conversions.decode_odometry,
            sensor=True,
            monitored=True,
        ),
    ),
    Battery: (
        Topic(
            "battery",
            BatteryState,
            STREAM_QOS,
            standard_conversions.encode_battery,
            standard_conversions.decode_battery,
            sensor=True,
            monitored=True,
        ),
    ),
    # Published in this order: depth, which completes a frame, goes last.
    Frame: (
        *(_make_camera_info_topic(stream) for stream in (cameras.COLOUR, cameras.THERMAL, cameras.DEPTH)),
        *(Topic(name, CompressedImage, IMAGE_QOS, lambda _: None, sensor=True) for name in cameras.COMPRESSED),
        *(_make_image_topic(stream) for stream in cameras.STREAMS),
    ),
    Setpoint: (
        Topic(
            "cmd_vel",
            TwistStamped,
            STREAM_QOS,
            standard_conversions.encode_setpoint,
            standard_conversions.decode_setpoint,
        ),
    ),
    GimbalCommand: (_make_gimbal_topic(GimbalCommand, "gimbal/command"),),
    GimbalState: (_make_gimbal_topic(GimbalState, "gimbal/state", sensor=True),),
    Route: (
        Topic("plan", nav_msgs.Path, STATE_QOS, standard_conversions.encode_route, standard_conversions.decode_route),
    ),
    Surroundings: (make_custom_topic(Surroundings, "surroundings", STATE_QOS, monitored=True),),
    FloorMap: (
        make_custom_topic(FloorMap, "floor_map", STATE_QOS),
        Topic("map", nav_msgs.OccupancyGrid, STATE_QOS, standard_conversions.encode_occupancy_grid),
    ),
    MapUpdate: (make_custom_topic(MapUpdate, "map_updates", MAP_UPDATE_QOS),),
    Tracks: (make_custom_topic(Tracks, "tracks", STATE_QOS),),
    Status: (
        make_custom_topic(Status, "status", STATE_QOS),
        Topic("markers", MarkerArray, STATE_QOS, markers.make_status_markers),
    ),
    Decision: (make_custom_topic(Decision, "mint/decisions", DECISION_QOS),),
    Query: (
        make_custom_topic(Query, "mint/queries", QUERY_QOS),
        Topic("markers", MarkerArray, STATE_QOS, markers.make_query_markers),
    ),
    Command: (make_custom_topic(Command, "commands", STREAM_QOS),),
    VisualOdometry: (
        Topic(
            "vio",
            nav_msgs.Odometry,
            STREAM_QOS,
            standard_conversions.encode_odometry,
            converters.decode_visual_odometry,
            True,
        ),
    ),
    ArmOrder: (make_custom_topic(ArmOrder, "vehicle/arm_orders", STREAM_QOS),),
    VehicleState: (make_custom_topic(VehicleState, "vehicle/state", STATE_QOS),),
    CameraState: (
        Topic(
            "camera/state",
            String,
            STATE_QOS,
            lambda state: String(data=state.fault),
            lambda message: CameraState(message.data),
        ),
    ),
    ColourVideo: (_make_video_topic(ColourVideo, cameras.COLOUR),),
    ThermalVideo: (_make_video_topic(ThermalVideo, cameras.THERMAL),),
    Answer: (make_custom_topic(Answer, "mint/answers", ANSWER_QOS),),
    PoseRequest: (make_custom_topic(PoseRequest, "splats/pose_requests", STREAM_QOS),),
    PlaceRequest: (make_custom_topic(PlaceRequest, "splats/place_requests", STREAM_QOS),),
    SplatView: (make_custom_topic(SplatView, "splats/views", IMAGE_QOS),),
    FlightState: (make_custom_topic(FlightState, "flight/state", STATE_QOS),),
    Instruction: (
        Topic(
            "instructions",
            String,
            STREAM_QOS,
            lambda instruction: String(data=instruction.text),
            lambda message: Instruction(message.data),
        ),
    ),
    # Only a ground station publishes the first topic. The others are existing topics that serve as heartbeats.
    Heartbeat: (
        Topic("operator/heartbeat", Empty, STREAM_QOS, lambda _: Empty(), lambda _: Heartbeat()),
        Topic("progress", mint_msgs.Progress, STREAM_QOS, lambda _: None, _decode_node_heartbeat),
        *(_make_camera_heartbeat_topic(stream) for stream in (cameras.THERMAL, cameras.COLOUR)),
    ),
}
