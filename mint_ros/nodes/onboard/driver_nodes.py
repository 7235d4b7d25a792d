"""The nodes of a real drone. They count mission time from the launch, and convert the drivers' stamps to that clock.

The other nodes, and a ground station whose system clock is wrong, thus get the same stamps as in a simulation.
"""

import functools
import logging
import math
import time
from dataclasses import replace
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image

from mint_ros.core.vehicle import Cameras, Vehicle
from mint_ros.messages import CameraState, VisualOdometry
from mint_ros.nodes import cameras
from mint_ros.nodes.component_node import ComponentNode
from mint_ros.nodes.message_conversion import to_ros_time
from mint_ros.nodes.onboard.converters import decode_visual_odometry
from mint_ros.nodes.pubsub import PublisherSet
from mint_ros.nodes.shutdown_signal import SHUTDOWN_GRACE_S
from mint_ros.sensors.camera_monitor import CameraMonitor

TICK_NS = 25_000_000  # PX4 requires vision input at 30 Hz or more
CAMERA_STATE_PERIOD_S = 0.25
LANDING_TIMEOUT_S = SHUTDOWN_GRACE_S - 5  # maximum time that the link stays up after the mission, to land the drone

log = logging.getLogger(__name__)


class DriverNode(ComponentNode):
    """Steps every tick of a clock that counts from `started_s`, a reading of the machine's monotonic clock."""

    def __init__(self, node: Node, component: Any, started_s: float) -> None:
        super().__init__(node, component)
        self._started_s = started_s
        self._due_ns = 0
        self._message_counts: dict[str, int] = {}  # by driver topic

    @property
    def now_s(self) -> float:
        return time.monotonic() - self._started_s

    def to_mission_time(self, stamp_s: float) -> float:
        """Convert a system clock stamp by its age, so that setting the system clock does not shift mission time."""
        return self.now_s - (time.time() - stamp_s)

    def get_receive_counters(self) -> object:
        return self.subscriptions.message_count, sum(self._message_counts.values())

    def spin_once(self) -> None:
        if (wait_s := self._due_ns / 1e9 - self.now_s) > 0:
            self.wait_for_message(wait_s)
            return
        self.drain_subscriptions()
        now_ns = round(self.now_s * 1e9)
        self._due_ns = (now_ns // TICK_NS + 1) * TICK_NS
        self.step(now_ns)
        self.diagnostics.publish_if_due(now_ns / 1e9, self._message_counts)

    def subscribe_to_driver(self, message_type: type, topic: str, handler: Any) -> None:
        """Subscribe to a driver's topic. `handler` raises ValueError for an invalid message."""

        def handle_message(message: Any) -> None:
            try:
                handler(message)
                self._message_counts[topic] += 1
            except ValueError as error:
                log.warning("Ignored a message on %s: %s", topic, error)

        self._message_counts[topic] = 0
        self.node.create_subscription(message_type, topic, handle_message, qos_profile_sensor_data)


class AutopilotNode(DriverNode):
    """Runs a RealPlatform, and publishes /clock."""

    component: Any

    def __init__(self, node: Node, component: Any, vehicle: Vehicle, started_s: float) -> None:
        super().__init__(node, component, started_s)
        self._clock_publisher = node.create_publisher(Clock, "/clock", 1)
        if VisualOdometry in component.listens:
            self.subscribe_to_driver(Odometry, vehicle.vio_topic, self._handle_vio)

    def step(self, now_ns: int) -> None:
        super().step(now_ns)
        self._clock_publisher.publish(Clock(clock=to_ros_time(now_ns / 1e9)))

    def finish_mission(self) -> None:
        """Keep stepping until the autopilot disarms or LANDING_TIMEOUT_S passes, since it needs odometry to land."""
        self.component.end_flight()
        deadline_s = self.now_s + LANDING_TIMEOUT_S
        while self.component.armed and self.now_s < deadline_s:
            self.spin_once()
        super().finish_mission()

    def _handle_vio(self, message: Odometry) -> None:
        vio = decode_visual_odometry(message)
        self.component.receive(replace(vio, t=self.to_mission_time(vio.t)))


class CameraNode(DriverNode):
    """Runs the CameraDownsampler, and publishes CameraState.

    It forwards no frame until every camera has delivered a usable image, so that no platform is told to take off.
    """

    def __init__(self, node: Node, component: Any, vehicle_cameras: Cameras, started_s: float) -> None:
        super().__init__(node, component, started_s)
        image_topics, driver_topics = {}, {}  # by field of Frame, and by the mission's topic name
        for stream in cameras.STREAMS:
            if source := getattr(vehicle_cameras, stream.field):
                image_topic = source if stream is cameras.CONFIDENCE else source.image
                image_topics[stream.field] = driver_topics[stream.topic] = image_topic
                if stream is not cameras.CONFIDENCE and not getattr(source, "fov_deg", None):
                    driver_topics[stream.info_topic] = source.info
        self._assembler = cameras.FrameAssembler(lambda name: driver_topics.get(name, name), vehicle_cameras.thermal)
        self._monitor = CameraMonitor(image_topics)
        self._state_publishers = PublisherSet(node, [CameraState])
        self._state, self._state_published_s = CameraState("no camera image yet"), -math.inf
        for name, driver_topic in driver_topics.items():
            message_type = Image if any(name == stream.topic for stream in cameras.STREAMS) else CameraInfo
            self.subscribe_to_driver(message_type, driver_topic, functools.partial(self._assembler.add_message, name))

    def get_alarms(self) -> tuple[str, ...]:
        return (self._state.fault,) if self._state.fault else ()

    def step(self, now_ns: int) -> None:
        for driver_frame in self._assembler.pop_frames():
            frame = replace(driver_frame, t=self.to_mission_time(driver_frame.t))
            self._monitor.add_frame(frame)
            if self._monitor.has_seen_all_cameras:
                self.component.receive(frame)
        super().step(now_ns)
        if (now := now_ns / 1e9) >= self._state_published_s + CAMERA_STATE_PERIOD_S:
            self._state, self._state_published_s = (
                CameraState(self._monitor.find_fault(now, self._assembler.errors)),
                now,
            )
            self._state_publishers.publish_message(self._state)
