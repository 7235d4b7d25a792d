"""The console's ROS node. It runs in its own thread, and accesses no widget."""

import contextlib
import functools
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from mint_msgs.msg import Progress
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image

from mint_ros.core import node_names
from mint_ros.elicit.messages import Answer, Query
from mint_ros.messages import (
    Battery,
    Command,
    FlightState,
    FloorMap,
    Heartbeat,
    Instruction,
    Odometry,
    Route,
    Status,
    VehicleState,
)
from mint_ros.nodes import cameras
from mint_ros.nodes.command_server import BRIEF_TOPIC
from mint_ros.nodes.component_node import MAX_WAIT_S, PROGRESS_TOPIC, make_progress_qos
from mint_ros.nodes.console_interface import ClockUpdate, DiagnosticLevel, NodeHealth, VideoFrame
from mint_ros.nodes.message_conversion import to_seconds
from mint_ros.nodes.topics import QUERY_QOS, TOPICS
from mint_ros.perception.splats.messages import PlaceRequest, PoseRequest, SplatView

# Best-effort, so that a slow console never blocks a sensor's publisher.
LATEST_ONLY_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
SUBSCRIBED_TYPES = (Query, Status, FloorMap, Route, Odometry, Battery, FlightState, VehicleState, SplatView)
PUBLISHED_TYPES = (Answer, Command, Instruction, Heartbeat, PoseRequest, PlaceRequest)
MAX_BUFFERED_STREAMS = 200


class ConsoleLink:
    """The console's connection to ROS. It has its own rclpy context, so it can share a process with any other node."""

    def __init__(self, ros_arguments: Sequence[str] = (), *, as_operator: bool = False) -> None:
        self._context = rclpy.Context()
        self._context.init(args=list(ros_arguments))
        name = node_names.OPERATOR if as_operator else f"console_{uuid.uuid4().hex[:8]}"
        self._node = node = rclpy.create_node(name, context=self._context, start_parameter_services=False)
        self._progress_publisher = (
            node.create_publisher(Progress, PROGRESS_TOPIC, make_progress_qos(1)) if as_operator else None
        )
        self._lock = threading.Lock()
        self._queries: deque[Query] = deque(maxlen=QUERY_QOS.depth)
        self._latest_by_stream: dict[object, object] = {}
        self._wake: Callable[[], None] = lambda: None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._spin_executor, daemon=True)

        topics = {
            message_type: TOPICS[message_type][0]
            for message_type in (*SUBSCRIBED_TYPES, *PUBLISHED_TYPES)
            if message_type in TOPICS
        }
        self._publishers: dict[type, Any] = {
            message_type: node.create_publisher(topic.type, topic.name, topic.qos)
            for message_type, topic in topics.items()
            if message_type in PUBLISHED_TYPES
        }
        for topic in (
            BRIEF_TOPIC,
            *(topic for message_type, topic in topics.items() if message_type in SUBSCRIBED_TYPES),
        ):
            self._subscribe_to_topic(
                topic.type, topic.name, LATEST_ONLY_QOS if topic.sensor else topic.qos, topic.decode
            )
        for stream in (cameras.COLOUR, cameras.THERMAL):
            self._subscribe_to_topic(Image, stream.topic, LATEST_ONLY_QOS, functools.partial(_decode_video, stream))
        self._subscribe_to_topic(
            Clock, "/clock", LATEST_ONLY_QOS, lambda message: ClockUpdate(to_seconds(message.clock))
        )
        node.create_subscription(DiagnosticArray, "/diagnostics", self._handle_diagnostics, 50)

    def start_receiving(self, wake: Callable[[], None]) -> None:
        """Start the executor thread, which calls the callback when a query arrives."""
        self._wake = wake
        self._thread.start()
        if self._progress_publisher:
            self._progress_publisher.publish(Progress(node=node_names.OPERATOR))

    def drain_messages(self) -> list[object]:
        """Return the messages since the last call: every query, and the latest of each other stream."""
        with self._lock:
            messages = [*self._latest_by_stream.values(), *self._queries]
            self._latest_by_stream.clear()
            self._queries.clear()
        return messages

    def send_message(self, value: object) -> bool:
        """Publish a message. Return False if its topic has no subscriber."""
        publisher = self._publishers.get(type(value))
        if not self._context.ok() or publisher is None or not publisher.get_subscription_count():
            return False
        publisher.publish(TOPICS[type(value)][0].encode(value))
        return True

    def close(self) -> None:
        """Stop the executor thread and destroy the node."""
        if not self._closing.is_set():
            self._closing.set()
            if self._thread.is_alive():
                self._thread.join()
            self._node.destroy_node()
            self._context.try_shutdown()

    def _spin_executor(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        # In rqt, Ctrl-C shuts down every context.
        with contextlib.suppress(ExternalShutdownException):
            while self._context.ok() and not self._closing.is_set():
                executor.spin_once(timeout_sec=MAX_WAIT_S)
        executor.shutdown()

    def _subscribe_to_topic(self, message_type: type, topic_name: str, qos: QoSProfile, decode: Any) -> None:
        def handle_message(message: Any) -> None:
            try:
                value = decode(message)
            except (ValueError, TypeError) as error:
                self._node.get_logger().warning(f"Ignored a message on {topic_name}: {error}", throttle_duration_sec=5)
            else:
                self._buffer_message((topic_name, value.id) if isinstance(value, SplatView) else topic_name, value)

        self._node.create_subscription(message_type, topic_name, handle_message, qos)

    def _handle_diagnostics(self, message: DiagnosticArray) -> None:
        for report in _parse_diagnostics(message, self._node.get_namespace()):
            self._buffer_message(("/diagnostics", report.name), report)

    def _buffer_message(self, stream: object, value: object) -> None:
        with self._lock:
            is_first_query = isinstance(value, Query) and not self._queries
            if isinstance(value, Query):
                self._queries.append(value)
            elif (
                stream in self._latest_by_stream
                or isinstance(stream, str)
                or len(self._latest_by_stream) < MAX_BUFFERED_STREAMS
            ):
                self._latest_by_stream[stream] = value
        if is_first_query:
            self._wake()


def _decode_video(stream: cameras.Stream, image: Image) -> VideoFrame:
    return VideoFrame(stream.field, stream.decode(image))


def _parse_diagnostics(message: DiagnosticArray, namespace: str) -> Iterator[NodeHealth]:
    """Yield the statuses of the nodes in `namespace`, and of drivers whose names have no namespace."""
    for status in message.status:
        name = status.name.removeprefix(namespace.rstrip("/") + "/")
        if not name.startswith("/"):
            yield NodeHealth(name, DiagnosticLevel(min(status.level[0], DiagnosticLevel.STALE)), status.message)
