"""The camera node of a real drone, fed by drivers with their own units, rates and faults."""

import time
from dataclasses import replace

import numpy as np
import pytest
from message_builders import BRIEF
from ros_graph import wait_until
from sensor_msgs.msg import CameraInfo, Image

from mint_ros.core.geometry import Pinhole
from mint_ros.core.share import get_share_directory
from mint_ros.core.vehicle import load_vehicle
from mint_ros.errors import InputError
from mint_ros.messages import CameraState, Frame, Picture
from mint_ros.nodes import cameras
from mint_ros.nodes.onboard.camera_downsampler import CameraDownsampler
from mint_ros.nodes.onboard.driver_nodes import CameraNode
from mint_ros.sensors.frame_synchronizer import FrameSynchronizer
from mint_ros.settings import Settings

D455 = get_share_directory() / "config" / "vehicles" / "d455.yaml"
CAMERA = Pinhole.from_fov(16, 12)
IMAGE = Picture(np.full((12, 16), 3, np.float32), CAMERA)
OPTRIS = "image: /optris/image, unit: celsius, scale: 0.1, offset: -100"


def write_vehicle(directory, thermal):
    (path := directory / "vehicle.yaml").write_text(f"{D455.read_text()}  thermal: {{{thermal}}}\n")
    return path


@pytest.fixture
def start_camera_node(tmp_path, ros_graph):
    """Return a function that starts the node, and publishes driver messages until `condition(fault, images)` holds."""

    def run_until(thermal, condition, streams=(cameras.COLOUR, cameras.THERMAL, cameras.DEPTH)):
        path = write_vehicle(tmp_path, thermal)
        topics, driver = load_vehicle(path).cameras, ros_graph.create_node("drivers")
        component = CameraDownsampler(BRIEF, Settings(vehicle=path))
        ros_graph.run(CameraNode(ros_graph.create_node("camera"), component, topics, time.monotonic()))
        states, images = ros_graph.collect_messages(CameraState), ros_graph.collect_topic(Image, cameras.THERMAL.topic)
        publishers = [
            (
                replace(stream, encoding="mono16") if stream is cameras.THERMAL else stream,
                driver.create_publisher(Image, getattr(topics, stream.field).image, 1),
                driver.create_publisher(CameraInfo, getattr(topics, stream.field).info or "/optris/info", 1),
            )
            for stream in streams
        ]
        thermal_image, colour_image = Picture(np.full((12, 16), 1215), CAMERA), Picture(np.ones((12, 16, 3)), CAMERA)

        def publish_and_check():
            frame = Frame(time.time(), IMAGE, thermal=thermal_image, colour=colour_image)
            for stream, image_publisher, info_publisher in publishers:
                is_calibrated = stream.field != "thermal" or "optris" not in (topics.thermal.info or "")
                info_publisher.publish(stream.encode_camera_info(frame) if is_calibrated else CameraInfo())
                image_publisher.publish(stream.encode_image(frame))
            return states and condition(states[-1].data, images)

        wait_until(publish_and_check)
        return states[-1].data, images

    return run_until


def test_driver_images_are_published_in_celsius_and_registered(start_camera_node):
    thermal = f"{OPTRIS}, fov_deg: [57, 44], rotation_deg: [20, 0, 0]"
    _, images = start_camera_node(thermal, lambda fault, images: images and not fault)
    celsius = cameras.THERMAL.decode(images[0])
    assert np.isnan(celsius[0, 0])
    np.testing.assert_allclose(celsius[~np.isnan(celsius)], 21.5, atol=1e-4)


@pytest.mark.parametrize(
    ("thermal", "streams", "expected_fault"),
    [
        ("image: /optris/image, info: /info", cameras.STREAMS[:2], "Set cameras.thermal.unit"),
        (
            f"{OPTRIS}, info: /optris/info",
            cameras.STREAMS[:2],
            "calibrate the camera. Without one, set cameras.thermal.fov",
        ),
        (f"{OPTRIS}, info: /info", [cameras.COLOUR], "cameras.thermal: no usable image on /optris/image"),
        (f"{OPTRIS}, info: /info", [cameras.THERMAL], "cameras.colour: no usable image"),
    ],
    ids=["wrong unit", "empty camera_info", "no thermal", "no colour"],
)
def test_unusable_camera_is_named_and_withholds_frames(start_camera_node, thermal, streams, expected_fault):
    _, images = start_camera_node(thermal, lambda fault, _: expected_fault in fault, [*streams, cameras.DEPTH])
    assert images == []


@pytest.mark.parametrize("latency_s", [0.0, 0.12])
@pytest.mark.parametrize(("colour_hz", "min_fraction"), [(30, 1.0), (6, 0.45)])
def test_published_frames_carry_the_images_of_slow_cameras(latency_s, colour_hz, min_fraction):
    rates_hz = {"colour": colour_hz, "thermal": 8.7, "depth": 30}
    arrivals = sorted(
        (t + latency_s * (name == "thermal"), name, t)
        for name, hz in rates_hz.items()
        for t in np.arange(0, 11, 1 / hz)
    )
    synchronizer, downsampler, published = FrameSynchronizer(), CameraDownsampler(BRIEF, Settings()), []
    for now, name, t in arrivals:
        synchronizer.add_image(name, t, IMAGE)
        for frame in synchronizer.pop_frames():
            downsampler.receive(frame)
        published += [frame for frame in downsampler.step(now) if 1 < frame.t < 10]
    assert 3.5 < len(published) / 9 < 5.3
    assert np.mean([frame.thermal is not None for frame in published]) >= min_fraction
    assert np.mean([frame.colour is not None for frame in published]) >= min_fraction


@pytest.mark.parametrize(
    ("thermal", "expected_error"),
    [
        ("image: /image", "cameras.thermal: has no intrinsics"),
        ("image: /image, info: /info, unit: centikelvin", "cameras.thermal.unit: .*'celsius' or 'kelvin'"),
        ("image: /image, info: /info, scale: 0", "cameras.thermal.scale"),
        ("image: /image, info: /info, position_m: [0, 4, 0]", r"cameras.thermal.position_m\[1\]"),
    ],
)
def test_invalid_thermal_parameter_is_named(tmp_path, thermal, expected_error):
    with pytest.raises(InputError, match=expected_error):
        load_vehicle(write_vehicle(tmp_path, thermal))
