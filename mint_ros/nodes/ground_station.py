"""Decompress the video and the map on a ground station, onto local topics that never cross the radio link."""

import contextlib
import functools
import io
import logging
import threading
import uuid
from collections.abc import Iterator

import numpy as np
import PIL.Image
from rclpy.executors import SingleThreadedExecutor
from rclpy.publisher import Publisher
from sensor_msgs.msg import CompressedImage, Image

from mint_ros.messages import ColourVideo, ThermalVideo
from mint_ros.nodes import cameras
from mint_ros.nodes.component_node import MAX_WAIT_S
from mint_ros.nodes.message_conversion import to_uint8_array
from mint_ros.nodes.onboard.map_compression import MAP_TOPIC, start_map_decompression
from mint_ros.nodes.process import open_ros_node
from mint_ros.nodes.topics import TOPICS, VIDEO_QOS

# The raw stream, and its mode in Pillow and encoding in ROS.
STREAMS = {ColourVideo: (cameras.COLOUR, "RGB", "rgb8"), ThermalVideo: (cameras.THERMAL, "I;16", "mono16")}
MAX_PIXEL_COUNT = 4_000_000

log = logging.getLogger(__name__)


@contextlib.contextmanager
def decompress_streams(namespace: str) -> Iterator[list[str]]:
    """Run the decompression node, and yield the ROS arguments that remap a node in `namespace` to its topics."""
    name, arguments = f"ground_{uuid.uuid4().hex[:8]}", ["--ros-args", "-r", f"__ns:={namespace}"]
    with open_ros_node(name, arguments) as node:
        start_map_decompression(node, f"{name}/{MAP_TOPIC.name}")
        arguments = [*arguments, "-r", f"{MAP_TOPIC.name}:={name}/{MAP_TOPIC.name}"]
        for video_type, (stream, mode, encoding) in STREAMS.items():
            local_topic = f"{name}/{stream.topic}"
            callback = functools.partial(
                _decompress_image, node.create_publisher(Image, local_topic, VIDEO_QOS), mode, encoding
            )
            node.create_subscription(CompressedImage, TOPICS[video_type][0].name, callback, VIDEO_QOS)
            arguments = [*arguments, "-r", f"{stream.topic}:={local_topic}"]
        executor, stop_event = SingleThreadedExecutor(), threading.Event()
        executor.add_node(node)
        thread = threading.Thread(target=_spin_executor, args=(executor, stop_event))
        thread.start()
        try:
            yield arguments
        finally:
            stop_event.set()
            thread.join()
            executor.shutdown()


def _spin_executor(executor: SingleThreadedExecutor, stop_event: threading.Event) -> None:
    while not stop_event.is_set():
        executor.spin_once(timeout_sec=MAX_WAIT_S)


def _decompress_image(publisher: Publisher, mode: str, encoding: str, message: CompressedImage) -> None:
    try:
        image = PIL.Image.open(io.BytesIO(message.data), formats=["JPEG", "PNG"])
        if image.width * image.height > MAX_PIXEL_COUNT:
            raise ValueError(f"its size {image.width}x{image.height} exceeds {MAX_PIXEL_COUNT} pixels")
        pixels = np.asarray(image.convert(mode))
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        log.warning("Ignored a compressed image: %s", error)
        return
    layout = {"height": image.height, "width": image.width, "step": pixels[0].nbytes, "encoding": encoding}
    publisher.publish(Image(header=message.header, data=to_uint8_array(pixels.tobytes()), **layout))
