"""`mint-ros map`, on bags from real thermal cameras."""

from dataclasses import replace

import numpy as np
import pytest
from bag_writer import write_bag
from test_map import VIEWS, read_recording, run_map
from textured_room import render_rgbd

from mint_ros.core.geometry import Pinhole
from mint_ros.core.thermal_parameters import ThermalParameters
from mint_ros.messages import Picture
from mint_ros.sensors.thermal_registration import compute_thermal_mount

THERMAL_CAMERA = Pinhole.from_fov(80, 60, (57, 44))
MOUNT = compute_thermal_mount(ThermalParameters(position_m=(0, -0.1, 0.05), rotation_deg=(0, 10, 5)))
UNIT_OPTIONS = {"thermal_unit": "celsius", "thermal_scale": 0.1, "thermal_offset": -100}
MOUNT_OPTIONS = {"thermal_position_m": "0,-0.1,0.05", "thermal_rotation_deg": "0,10,5"}


def render_temperatures(camera, pose):
    return np.where(render_rgbd(camera, pose)[1][..., 0] == 230, 35, 18)  # the crate is warm


def write_thermal_bag(path, dtype="<u2", **bag_format):
    """Write a bag whose thermal camera is at MOUNT, in tenths of a degree Celsius plus 1000."""
    views = []
    for view in VIEWS:
        pixels = (render_temperatures(THERMAL_CAMERA, view.pose @ MOUNT) * 10 + 1000).astype(dtype)
        views.append(replace(view, frame=replace(view.frame, thermal=Picture(pixels, THERMAL_CAMERA))))
    return write_bag(path, views, thermal=True, **bag_format)


@pytest.mark.parametrize(
    ("bag_format", "options"),
    [
        ({"thermal_mount": MOUNT}, {}),
        ({"without": ("/cam/thermal/camera_info",)}, MOUNT_OPTIONS | {"thermal_fov_deg": "57,44"}),
    ],
    ids=["from TF", "from options"],
)
def test_thermal_images_are_converted_and_registered(tmp_path, bag_format, options):
    _, views = read_recording(write_thermal_bag(tmp_path / "bag", **bag_format), **UNIT_OPTIONS, **options)
    thermal = views[10].frame.thermal
    expected = render_temperatures(thermal.camera, views[10].pose)
    assert (expected == 35).sum() > 200
    assert np.isclose(thermal.pixels, expected, atol=0.01)[~np.isnan(thermal.pixels)].mean() > 0.985


def test_thermal_image_from_another_instant_is_registered_by_its_own_pose(tmp_path):
    bag = write_thermal_bag(tmp_path / "bag", thermal_mount=MOUNT, thermal_delay_s=0.05)
    undelayed, delayed = (read_recording(bag, **UNIT_OPTIONS, thermal_delay_s=delay_s)[1][5] for delay_s in (0, 0.05))
    yaw_change_rad = 1.3 / 15 * 0.05 / 0.3  # of the trajectory, in 0.05 s
    shift_px = delayed.frame.thermal.camera.cx - undelayed.frame.thermal.camera.cx
    assert shift_px == pytest.approx(THERMAL_CAMERA.fx * yaw_change_rad, rel=0.5)


@pytest.mark.parametrize(
    ("bag_format", "cause"),
    [
        ({}, "implausible: the median is about -260 °C. Set --thermal-unit, --thermal-scale and --thermal-offset"),
        ({"dtype": "u1"}, "(mono8) holds no temperatures"),
        ({"without": ("/cam/thermal/camera_info",), "thermal_mount": MOUNT}, "--thermal-fov-deg"),
        ({"thermal_mount": np.eye(4)[[2, 0, 1, 3]]}, "optical frame"),
    ],
    ids=["wrong unit", "8-bit", "no calibration", "body frame"],
)
def test_unusable_thermal_stream_is_rejected_with_the_remedy(tmp_path, capsys, bag_format, cause):
    bag = write_thermal_bag(tmp_path / "bag", **bag_format)
    assert run_map(bag, tmp_path / "out", "--detector", "thermal") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert "thermal" not in read_recording(bag, thermal=False)[0].streams
