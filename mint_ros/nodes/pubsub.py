"""Connect a component's `says` and `listens` types to their topics in TOPICS."""

import functools
import logging
from collections.abc import Iterable
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node

from mint_ros.component import Component
from mint_ros.messages import Frame, Phase, Status
from mint_ros.nodes import cameras
from mint_ros.nodes.topics import TOPICS, Topic

DELIVERY_TIMEOUT_S = 5

log = logging.getLogger(__name__)


class PublisherSet:
    """The publishers of a component's output types."""

    def __init__(self, node: Node, message_types: Iterable[type]) -> None:
        self.has_published_landed = False
        self._publishers = {
            message_type: {
                topic.name: node.create_publisher(topic.type, topic.name, topic.qos) for topic in TOPICS[message_type]
            }
            for message_type in message_types
        }

    def publish_message(self, value: object) -> None:
        """Publish a dataclass on each of its topics."""
        for topic in TOPICS[type(value)]:
            publisher = self._publishers[type(value)][topic.name]
            if topic.sensor and not publisher.get_subscription_count():
                continue
            if (message := topic.encode(value)) is not None:
                publisher.publish(message)
        self.has_published_landed |= isinstance(value, Status) and value.phase is Phase.LANDED

    def has_colour_subscribers(self) -> bool:
        """Return whether the colour image topic has a subscriber."""
        return Frame in self._publishers and self._publishers[Frame][cameras.COLOUR.topic].get_subscription_count() > 0

    def wait_for_status_ack(self) -> None:
        """Wait until the other nodes have acknowledged the final status, on which they exit."""
        if self.has_published_landed:
            self._publishers[Status][TOPICS[Status][0].name].wait_for_all_acked(Duration(seconds=DELIVERY_TIMEOUT_S))


class SubscriptionSet:
    """The subscriptions to a component's input types. It also detects the end of the mission."""

    def __init__(self, node: Node, component: Component, reliable_sensors: bool) -> None:
        self.has_received_landed = False
        self.message_count = 0  # on all topics
        self.monitored_counts: dict[str, int] = {}  # message count by monitored topic
        self._component = component
        self._assembler = cameras.FrameAssembler(node.resolve_topic_name)
        colour_topics = (cameras.COLOUR.topic, cameras.COLOUR.info_topic, "camera/color/compressed")
        skipped_topics = () if component.requires_colour else colour_topics
        for message_type in dict.fromkeys((*component.listens, Status)):
            for topic in TOPICS[message_type]:
                if (topic.decode or message_type is Frame) and topic.name not in skipped_topics:
                    callback = functools.partial(self._handle_message, message_type, topic)
                    node.create_subscription(
                        topic.type, topic.name, callback, topic.get_subscriber_qos(reliable_sensors)
                    )
                    if topic.monitored:
                        self.monitored_counts[topic.name] = 0

    def deliver_frames(self) -> None:
        """Pass the frames that are complete to the component."""
        for frame in self._assembler.pop_frames():
            self._component.receive(frame)

    def _handle_message(self, message_type: type, topic: Topic, message: Any) -> None:
        self.message_count += 1
        self.has_received_landed |= message_type is Status and message.phase == Phase.LANDED.value
        if message_type not in self._component.listens:
            return
        try:
            value = topic.decode(message) if topic.decode else None
            if message_type is Frame:
                self._assembler.add_message(topic.name, message)
        except (ValueError, TypeError) as error:
            log.warning("Ignored a message on %s: %s", topic.name, error)
            return
        topic_name = cameras.COMPRESSED[topic.name].topic if topic.name in cameras.COMPRESSED else topic.name
        if topic_name in self.monitored_counts:
            self.monitored_counts[topic_name] += 1
        if value is not None:
            self._component.receive(value)
