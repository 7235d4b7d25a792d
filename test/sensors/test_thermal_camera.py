"""A real thermal camera's unit, saturation, mount and frame rate."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bag_writer import MessageFactory
from textured_room import CRATE, render_rgbd

from mint_ros.core.geometry import Pinhole, compute_camera_pose
from mint_ros.core.thermal_parameters import ThermalParameters
from mint_ros.messages import Frame, Picture
from mint_ros.perception.fire import FireMap
from mint_ros.perception.hot_region_filter import HotRegionFilter
from mint_ros.perception.thumbnail import encode_thumbnail
from mint_ros.perception.view import View
from mint_ros.sensors.thermal_decoder import FLAME_C, ThermalDecoder
from mint_ros.sensors.thermal_registration import compute_thermal_mount, register_thermal

MESSAGE_FACTORY = MessageFactory()
ROOM_C = np.random.default_rng(0).normal(20, 1, (12, 16))
DEPTH_CAMERA, LEPTON = Pinhole.from_fov(320, 240), Pinhole.from_fov(160, 120, (57, 44))
POSE = compute_camera_pose(np.array([2.5, 2.9, 1.0]), 0.0)  # faces the crate


def make_decoder(**parameters):
    return ThermalDecoder(ThermalParameters(**parameters), lambda name: f"<{name}>")


def encode_image(values, encoding="mono16"):
    dtype = {"mono16": "<u2", "32FC1": "<f4", "mono8": "u1"}[encoding]
    return MESSAGE_FACTORY.make_image((values if encoding == "32FC1" else np.rint(values)).astype(dtype), encoding)


def encode_centikelvin(celsius):
    return encode_image((celsius + 273.15) * 100)


def render_temperatures(camera, pose, crate_c=35):
    """Return the (h, w) degrees Celsius of a room at 18 degrees with a warm crate."""
    return np.where(render_rgbd(camera, pose)[1][..., 0] == 230, np.float32(crate_c), np.float32(18))


def render_registered_frame(crate_c=35, **parameters):
    mount = compute_thermal_mount(ThermalParameters(**parameters))
    depth = Picture(render_rgbd(DEPTH_CAMERA, POSE)[0], DEPTH_CAMERA)
    thermal = Picture(render_temperatures(LEPTON, POSE @ mount, crate_c), LEPTON)
    return register_thermal(Frame(0.0, depth, thermal=thermal), mount)


@pytest.mark.parametrize(
    ("values", "encoding", "parameters", "suggestion"),
    [
        ((ROOM_C + 273.15) * 50, "mono16", {"scale": 0.02}, "kelvin, 0.02 and 0"),
        ((ROOM_C + 273.15) * 10, "mono16", {"unit": "kelvin", "scale": 0.1}, "kelvin, 0.1 and 0"),
        (ROOM_C * 10 + 1000, "mono16", {"unit": "celsius", "scale": 0.1, "offset": -100}, "celsius, 0.1 and -100"),
        (ROOM_C + 273.15, "32FC1", {"unit": "kelvin"}, "kelvin, 1 and 0"),
        ((ROOM_C + 273.15) * 100, "32FC1", {"unit": "kelvin", "scale": 0.01}, "kelvin, 0.01 and 0"),
    ],
)
def test_other_unit_is_rejected_until_it_is_given(values, encoding, parameters, suggestion):
    image = encode_image(values, encoding)
    with pytest.raises(ValueError, match=f"implausible.*<unit>, <scale> and <offset>.*perhaps {suggestion}"):
        make_decoder().decode_image(image)
    celsius = make_decoder(**parameters).decode_image(image)
    np.testing.assert_allclose(celsius, ROOM_C.astype(np.float32), atol=0.06, strict=True)


@pytest.mark.parametrize(
    ("values", "encoding", "cause"),
    [
        (ROOM_C, "mono8", "'mono8'.*radiometric"),
        (ROOM_C + 8000, "mono16", "radiometric"),
        (0 * ROOM_C, "32FC1", "no temperatures"),
        (np.nan * ROOM_C, "32FC1", "no temperatures"),
    ],
)
def test_image_without_temperatures_is_rejected(values, encoding, cause):
    with pytest.raises(ValueError, match=cause):
        make_decoder().decode_image(encode_image(values, encoding))


def test_verified_camera_may_face_a_fire_but_not_change_its_unit():
    decoder = make_decoder()
    decoder.decode_image(encode_centikelvin(ROOM_C - 45))  # a cold store
    assert decoder.decode_image(encode_centikelvin(ROOM_C + 300)).min() > 300
    with pytest.raises(ValueError, match="implausible"):
        decoder.decode_image(encode_image((ROOM_C + 273.15) * 10))


@pytest.mark.parametrize(
    ("hot_c", "parameters", "is_flame"),
    [(182.0, {}, True), (ROOM_C[:4, :4] + 162, {}, False), (ROOM_C[:4, :4] + 162, {"saturation_c": 175}, True)],
    ids=["clipped", "hot surface", "configured"],
)
def test_saturated_pixels_get_the_flame_temperature(hot_c, parameters, is_flame):
    celsius = ROOM_C.copy()
    celsius[:4, :4] = hot_c
    expected = np.where((celsius > 100) & is_flame, FLAME_C, celsius)
    np.testing.assert_allclose(
        make_decoder(**parameters).decode_image(encode_centikelvin(celsius)), expected, atol=0.01
    )


def test_mount_follows_rep_103():
    mount = compute_thermal_mount(ThermalParameters(position_m=(0.1, 0.2, 0.3), rotation_deg=(0, 10, 20)))
    np.testing.assert_allclose(mount[:3, 3], [-0.2, -0.3, 0.1])
    assert mount[0, 2] < 0 < mount[1, 2]  # the optical axis points left and down


@pytest.mark.parametrize("rotation_deg", [(0, 0, 0), (3, 12, -8), (180, 0, 0), (90, 0, 0)])
def test_registered_image_matches_the_view_from_the_depth_camera(rotation_deg):
    thermal = render_registered_frame(position_m=(0.02, 0.12, -0.05), rotation_deg=rotation_deg).thermal
    is_measured = ~np.isnan(thermal.pixels)
    assert 0.85 < is_measured.sum() / (LEPTON.width * LEPTON.height) < 1.1
    assert (thermal.pixels == 35).sum() > 2000
    assert (thermal.pixels != render_temperatures(thermal.camera, POSE))[is_measured].mean() < 0.01  # at the outline


def test_surface_hidden_from_the_thermal_camera_is_not_given_the_temperature_of_the_occluder():
    depth, celsius = np.full((120, 160), 6, np.float32), np.full((120, 160), 18, np.float32)
    depth[:, 60:80], celsius[:, 70:90] = LEPTON.fx * 0.1 / 10, 35  # 10 pixels of parallax, against 2.5 for the wall
    mount = compute_thermal_mount(ThermalParameters(position_m=(0, 0.1, 0)))
    row = register_thermal(Frame(0.0, Picture(depth, LEPTON), thermal=Picture(celsius, LEPTON)), mount).thermal.pixels[
        60
    ]
    assert np.flatnonzero(row == 35).tolist() == list(range(60, 80))
    assert np.isnan(row[80:87]).all()


def test_saturated_fire_in_an_image_with_unmeasured_pixels_gets_a_keep_out():
    frame = render_registered_frame(crate_c=182, position_m=(0, 0.1, 0), rotation_deg=(10, 0, 0))
    celsius = make_decoder().decode_image(encode_image(frame.thermal.pixels, "32FC1"))
    view = View(replace(frame, thermal=Picture(celsius, frame.thermal.camera)), POSE)
    fire_map, hot_regions = FireMap(), HotRegionFilter()
    fire_map.update(view)
    hot_regions.update(view, hot_c=50.0)
    assert np.isnan(celsius).any() and np.nanmax(celsius) == FLAME_C
    front_centre = np.array([CRATE.min[0], 2.9, 0.45])
    assert any(np.linalg.norm(sphere[:3] - front_centre) < sphere[3] for sphere in fire_map.get_spheres())
    assert hot_regions.is_near_hot_surface(front_centre)


def test_thumbnail_shows_unmeasured_pixels_as_black():
    frame = render_registered_frame(rotation_deg=(20, 0, 0))
    thumbnail = cv2.imdecode(
        np.frombuffer(encode_thumbnail(frame, (-0.1, -0.1, 0.1, 0.1)), np.uint8), cv2.IMREAD_GRAYSCALE
    )
    assert thumbnail[:8, :8].max() < 10 and thumbnail.max() > 150
