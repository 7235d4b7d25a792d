import numpy as np

from mint_ros.core.geometry import Pinhole
from mint_ros.messages import Picture
from mint_ros.sensors.frame_synchronizer import FrameSynchronizer

IMAGE = Picture(np.ones((1, 1)), Pinhole.from_fov(1, 1))


def add_images(synchronizer, t, *streams):
    """Add an image to each stream, and return (t, has thermal, has colour) for each completed frame."""
    for stream in streams:
        synchronizer.add_image(stream, t, IMAGE)
    return [(frame.t, frame.thermal is not None, frame.colour is not None) for frame in synchronizer.pop_frames()]


def make_synchronizer_with_thermal_history():
    synchronizer = FrameSynchronizer()
    add_images(synchronizer, 0.0, "thermal", "depth")
    add_images(synchronizer, 0.2, "thermal", "depth")
    return synchronizer


def test_depth_only_frame_is_not_delayed():
    synchronizer = FrameSynchronizer()
    assert [add_images(synchronizer, t, "depth") for t in (0.0, 0.2)] == [[(0.0, False, False)], [(0.2, False, False)]]


def test_frame_waits_for_late_image_within_tolerance():
    synchronizer = make_synchronizer_with_thermal_history()
    assert add_images(synchronizer, 0.4, "depth") == []
    assert add_images(synchronizer, 0.39, "thermal") == [(0.4, True, False)]


def test_camera_failure_delays_only_one_frame():
    synchronizer = make_synchronizer_with_thermal_history()
    assert add_images(synchronizer, 0.4, "depth") == []
    assert add_images(synchronizer, 0.6, "depth") == [(0.4, False, False), (0.6, False, False)]
    assert add_images(synchronizer, 0.8, "depth") == [(0.8, False, False)]


def test_slower_camera_is_awaited_only_at_its_period():
    synchronizer = FrameSynchronizer()
    add_images(synchronizer, 0.0, "colour", "depth")
    add_images(synchronizer, 0.4, "colour", "depth")
    assert add_images(synchronizer, 0.6, "depth") == [(0.6, False, False)]
    assert add_images(synchronizer, 0.8, "depth") == []
    assert add_images(synchronizer, 0.8, "colour") == [(0.8, False, True)]
