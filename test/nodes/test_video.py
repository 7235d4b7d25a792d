"""Compressed video and maps, from the drone to the console of a ground station."""

import contextlib
import zlib
from dataclasses import replace

import numpy as np
import pytest
import rclpy.executors
from message_builders import make_floor_map
from mission_process import SMALL_ROOM
from ros_graph import wait_until
from std_msgs.msg import UInt8MultiArray

from mint_ros.messages import ColourVideo, FloorMap, Frame, ThermalVideo
from mint_ros.nodes import cameras
from mint_ros.nodes.console_interface import VideoFrame
from mint_ros.nodes.console_link import ConsoleLink
from mint_ros.nodes.ground_station import decompress_streams
from mint_ros.nodes.onboard.map_compression import COMPRESSED_MAP_TOPIC_NAME, MAP_TOPIC, start_map_compression
from mint_ros.nodes.onboard.video import VideoEncoder
from mint_ros.nodes.pubsub import PublisherSet
from mint_ros.nodes.topics import TOPICS
from mint_ros.settings import Settings
from mint_ros.sim.scenario import load_scenario
from mint_ros.sim.sensors import frame_at


@pytest.fixture(scope="module")
def frame():
    return frame_at(load_scenario(SMALL_ROOM), (6.0, 2.0, 1.2), 0.0, colour=True)


def encode_video(frame, kbps, duration_s):
    encoder, published = VideoEncoder(load_scenario(SMALL_ROOM).brief, Settings(video_kbps=kbps)), []
    for step in range(round(duration_s / 0.1)):
        if step % 2 == 0:
            encoder.receive(replace(frame, t=step / 10))
        published += encoder.step(step / 10)
    return published


@pytest.mark.slow
def test_unmeasured_thermal_pixels_are_encoded_as_zero_degrees(frame):
    celsius = frame.thermal.pixels.copy()
    celsius[:, :20] = np.nan
    published = encode_video(replace(frame, thermal=replace(frame.thermal, pixels=celsius)), 400, 0.1)
    (video,) = (message for message in published if isinstance(message, ThermalVideo))
    decoded = cameras.THERMAL.decode(TOPICS[ThermalVideo][0].encode(video))
    np.testing.assert_allclose(decoded, np.nan_to_num(celsius), atol=0.51)


@pytest.mark.slow
@pytest.mark.parametrize("kbps", [20, 150, 400])
def test_video_bitrate_is_near_and_within_limit(frame, kbps):
    published = encode_video(frame, kbps, 10)
    last_sizes = {type(message): len(message.data) for message in published}  # these may exceed the limit
    assert set(last_sizes) == {ColourVideo, ThermalVideo}
    total_bytes = sum(len(message.data) for message in published)
    assert total_bytes - sum(last_sizes.values()) <= kbps * 125 * 10
    assert total_bytes > 0.6 * kbps * 125 * 10


def test_ground_console_receives_both_cameras_without_raw_subscriptions(frame, ros_graph):
    drone = ros_graph.create_node("drone", namespace="one")
    publishers, received = PublisherSet(drone, (Frame, ColourVideo, ThermalVideo)), {}
    with decompress_streams("/one") as arguments, contextlib.closing(ConsoleLink(arguments)) as console:
        console.start_receiving(lambda: None)

        def has_received_both_cameras():
            publishers.publish_message(ColourVideo(0.0, b"not a picture"))
            for video in encode_video(frame, 1000, 0.1):
                publishers.publish_message(video)
            received.update(
                {
                    message.camera: message.pixels
                    for message in console.drain_messages()
                    if isinstance(message, VideoFrame)
                }
            )
            return len(received) == 2

        wait_until(has_received_both_cameras)
        assert not any(drone.count_subscribers(stream.topic) for stream in cameras.STREAMS)
    assert np.abs(received["colour"].astype(int) - frame.colour.pixels).mean() < 4
    np.testing.assert_allclose(received["thermal"], frame.thermal.pixels, atol=0.51)


def test_ground_console_receives_compressed_map_and_ignores_corrupt_one(ros_graph):
    drone, sent_map, received = ros_graph.create_node("drone"), make_floor_map(), []
    publishers, executor = (
        PublisherSet(drone, (FloorMap,)),
        rclpy.executors.SingleThreadedExecutor(context=drone.context),
    )
    executor.add_node(drone)
    start_map_compression(drone)
    corrupt_publisher = drone.create_publisher(UInt8MultiArray, COMPRESSED_MAP_TOPIC_NAME, MAP_TOPIC.qos)
    with decompress_streams("/") as arguments, contextlib.closing(ConsoleLink(arguments)) as console:
        console.start_receiving(lambda: None)
        wait_until(corrupt_publisher.get_subscription_count)

        def has_received_map():
            publishers.publish_message(sent_map)
            executor.spin_once(timeout_sec=0.05)
            received.extend(message for message in console.drain_messages() if isinstance(message, FloorMap))
            return received

        for data in (b"not zlib", zlib.compress(b"not a map")):
            corrupt_publisher.publish(UInt8MultiArray(data=data))
            corrupt_publisher.wait_for_all_acked()
        wait_until(has_received_map)
        assert drone.count_subscribers(MAP_TOPIC.name) == 1  # the compressor
    np.testing.assert_array_equal(received[0].floor, sent_map.floor)
