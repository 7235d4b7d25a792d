from types import SimpleNamespace

import numpy as np
import pytest
from bag_writer import MessageFactory

from mint_ros.core.geometry import Pinhole
from mint_ros.sensors import decode


def make_image_message(pixels, encoding, padding=0):
    rows = [row.tobytes() + b"\xab" * padding for row in pixels]
    return SimpleNamespace(
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=pixels.dtype.byteorder == ">",
        step=len(rows[0]),
        data=b"".join(rows),
    )


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_16_bit_depth_is_millimetres(dtype, padding):
    metres = decode.decode_depth(make_image_message(np.array([[1500, 0], [65535, 250]], dtype), "16UC1", padding))
    np.testing.assert_array_equal(metres, np.float32([[1.5, np.nan], [np.nan, 0.25]]), strict=True)


def test_float_depth_keeps_infinities_and_maps_zero_to_nan():
    metres = decode.decode_depth(make_image_message(np.float32([[2, np.inf], [-np.inf, 0]]), "32FC1", padding=4))
    np.testing.assert_array_equal(metres, [[2, np.inf], [-np.inf, np.nan]])


def test_16_bit_thermal_is_hundredths_of_a_kelvin():
    assert decode.decode_thermal(make_image_message(np.uint16([[30965]]), "mono16"))[0, 0] == pytest.approx(
        36.5, abs=0.001
    )


@pytest.mark.parametrize(("encoding", "pixel"), [("rgb8", [1, 2, 3]), ("bgr8", [3, 2, 1]), ("bgra8", [3, 2, 1, 9])])
def test_colour_is_decoded_as_rgb(encoding, pixel):
    assert (
        decode.decode_colour(make_image_message(np.uint8([[pixel]] * 2), encoding, padding=1)).tolist()
        == [[[1, 2, 3]]] * 2
    )


def test_unsupported_encoding_is_named_in_error():
    with pytest.raises(ValueError, match=r"'rgb8'.*32FC1"):
        decode.decode_depth(make_image_message(np.zeros((2, 2, 3), np.uint8), "rgb8"))


def test_truncated_image_is_rejected():
    truncated = make_image_message(np.ones((2, 2), np.float32), "32FC1")
    truncated.data = truncated.data[:-1]
    with pytest.raises(ValueError, match="15 bytes"):
        decode.decode_depth(truncated)


def test_uncalibrated_camera_is_rejected():
    with pytest.raises(ValueError, match="calibrate"):
        decode.parse_pinhole(SimpleNamespace(width=2, height=2, k=[0] * 9))


@pytest.mark.parametrize(("description", "pixel"), [("png", [3, 2, 1]), ("rgb8; png compressed rgb8", [1, 2, 3])])
def test_compressed_colour_uses_channel_order_of_format(description, pixel):
    assert decode.decode_colour(
        MessageFactory().make_compressed_image(np.uint8([[pixel]]), "png", description)
    ).tolist() == [[[1, 2, 3]]]


@pytest.mark.parametrize("data", [b"", b"\xff\xd8 cut", bytes(40)])
def test_corrupt_compressed_data_is_rejected(data):
    with pytest.raises(ValueError, match="damaged"):
        decode.decode_depth(SimpleNamespace(format="16UC1; compressedDepth rvl", data=data))


def test_scaled_image_scales_intrinsics_and_cropped_image_is_rejected():
    calibration = decode.CameraCalibration(Pinhole.from_fov(64, 48))
    assert decode.undistort_image(np.zeros((24, 32)), calibration).camera == Pinhole.from_fov(32, 24)
    with pytest.raises(ValueError, match=r"64x36.*64x48"):
        decode.undistort_image(np.zeros((36, 64)), calibration)


def test_image_is_undistorted_unless_already_rectified():
    info = MessageFactory().make_camera_info(Pinhole(101, 101, 100, 100, 50, 50), distortion=(-0.3125, 0, 0, 0, 0))
    columns = np.tile(np.arange(101, dtype=np.float32), (101, 1))
    # 0.4 from the axis lands at 0.4 * (1 - 0.3125 * 0.16) = 0.38.
    assert decode.undistort_image(columns, decode.parse_calibration(info)).pixels[50, 90] == 88
    assert decode.undistort_image(columns, decode.parse_calibration(info, rectified=True)).pixels[50, 90] == 90
