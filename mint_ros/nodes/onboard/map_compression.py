"""Compress the floor map for a ground station. Uncompressed, it would saturate a low-bandwidth link."""

import functools
import logging
import math
import time
import zlib

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.serialization import deserialize_message
from std_msgs.msg import UInt8MultiArray

from mint_ros.messages import FloorMap
from mint_ros.nodes.message_conversion import to_uint8_array
from mint_ros.nodes.topics import STATE_QOS, TOPICS

MAP_TOPIC = TOPICS[FloorMap][0]
COMPRESSED_MAP_TOPIC_NAME = f"{MAP_TOPIC.name}/packed"  # the message's CDR, compressed with zlib
PERIOD_S = 2.0
MAX_DECOMPRESSED_BYTES = 100_000_000

log = logging.getLogger(__name__)


def start_map_compression(node: Node) -> None:
    """Republish one floor map per PERIOD_S in compressed form. Runs on the drone."""
    publisher, due_s = node.create_publisher(UInt8MultiArray, COMPRESSED_MAP_TOPIC_NAME, STATE_QOS), -math.inf

    def compress_map(cdr: bytes) -> None:
        nonlocal due_s
        if time.monotonic() >= due_s:
            due_s = time.monotonic() + PERIOD_S
            publisher.publish(UInt8MultiArray(data=to_uint8_array(zlib.compress(cdr))))

    node.create_subscription(MAP_TOPIC.type, MAP_TOPIC.name, compress_map, MAP_TOPIC.qos, raw=True)


def start_map_decompression(node: Node, topic_name: str) -> None:
    """Decompress the floor maps, and publish them on `topic_name`. Runs on the ground station."""
    callback = functools.partial(_decompress_map, node.create_publisher(MAP_TOPIC.type, topic_name, MAP_TOPIC.qos))
    node.create_subscription(UInt8MultiArray, COMPRESSED_MAP_TOPIC_NAME, callback, STATE_QOS)


def _decompress_map(publisher: Publisher, compressed: UInt8MultiArray) -> None:
    try:
        message = deserialize_message(
            zlib.decompressobj().decompress(compressed.data, MAX_DECOMPRESSED_BYTES), MAP_TOPIC.type
        )
    except (zlib.error, RuntimeError) as error:
        log.warning("Ignored an invalid compressed map: %s", error)
    else:
        publisher.publish(message)
