"""Decode ROS images, raw or compressed, into arrays. It needs no rclpy, so the live nodes and the bag reader share it.

Invalid input raises ValueError.
"""

import functools
import struct
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.messages import Picture

# encoding: (element type, channels)
ENCODING_LAYOUTS = {
    "32FC1": ("f4", 1),
    "16UC1": ("u2", 1),
    "mono16": ("u2", 1),
    "8UC1": ("u1", 1),
    "mono8": ("u1", 1),
    "rgb8": ("u1", 3),
    "bgr8": ("u1", 3),
    "rgba8": ("u1", 4),
    "bgra8": ("u1", 4),
}
UINT16_ENCODINGS = ("16UC1", "mono16")
ZERO_CELSIUS_K = 273.15
COLOUR_CHANNELS = {"rgb8": [0, 1, 2], "rgba8": [0, 1, 2], "bgr8": [2, 1, 0], "bgra8": [2, 1, 0], "mono8": [0, 0, 0]}
NOT_RADIOMETRIC_REMEDY = "for temperatures, switch the driver to radiometric output and "
PNG_SIGNATURE = b"\x89PNG"
DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, and the two constants of inverse depth


@dataclass(frozen=True)
class CameraCalibration:
    """The intrinsics and distortion from a CameraInfo message."""

    camera: Pinhole
    distortion: tuple[float, ...] = ()  # OpenCV's coefficients; none if the images are rectified
    fisheye: bool = False


def decode_depth(image: Any) -> Array:
    """Return (h, w) float32 depth in m, NaN where invalid. 16-bit images are in mm (REP 118)."""
    raw, encoding = _decode_pixels(image, ("32FC1", *UINT16_ENCODINGS))
    metres = raw[..., 0].astype(np.float32)
    if encoding in UINT16_ENCODINGS:
        metres /= 1000
        metres[raw[..., 0] == 65535] = np.nan
    metres[metres == 0] = np.nan
    return metres


def decode_confidence(image: Any) -> Array:
    """Return the (h, w) uint8 depth confidence."""
    return _decode_pixels(image, ("mono8", "8UC1"))[0][..., 0].copy()


def decode_thermal(image: Any) -> Array:
    """Return (h, w) float32 degrees Celsius from 32FC1 degrees Celsius or 16-bit 0.01 K, without validating them."""
    values, is_16_bit = decode_thermal_values(image)
    return values / 100 - ZERO_CELSIUS_K if is_16_bit else values


def decode_thermal_values(image: Any) -> tuple[Array, bool]:
    """Return the (h, w) float32 pixel values of a radiometric image in the driver's unit, and whether it is 16-bit."""
    raw, encoding = _decode_pixels(image, ("32FC1", *UINT16_ENCODINGS), NOT_RADIOMETRIC_REMEDY)
    return raw[..., 0].astype(np.float32), encoding in UINT16_ENCODINGS


def decode_colour(image: Any) -> Array:
    """Return (h, w, 3) uint8 RGB pixels."""
    raw, encoding = _decode_pixels(image, tuple(COLOUR_CHANNELS))
    return raw.take(COLOUR_CHANNELS[encoding], axis=2)


def get_encoding(image: Any) -> str:
    """Return the encoding of an Image, or of the decompressed pixels of a CompressedImage."""
    return image.encoding if hasattr(image, "encoding") else _decompress(image)[1]


def parse_pinhole(info: Any) -> Pinhole:
    """Return the intrinsics of a CameraInfo message, without its distortion."""
    return _build_pinhole(info, _get_info_array(info, "k").reshape(3, 3))


def parse_calibration(info: Any, *, rectified: bool = False) -> CameraCalibration:
    """Return the calibration of a camera's raw images or, if `rectified`, of those that its driver has rectified."""
    if rectified:
        projection = _get_info_array(info, "p").reshape(3, 4)
        return CameraCalibration(_build_pinhole(info, projection) if projection[0, 0] > 0 else parse_pinhole(info))
    distortion, fisheye = _get_info_array(info, "d"), info.distortion_model == "equidistant"
    if not (distortion.any() or fisheye):
        return CameraCalibration(parse_pinhole(info))
    coefficient_counts = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
    if len(distortion) not in coefficient_counts.get(info.distortion_model, ()) or not np.isfinite(distortion).all():
        raise ValueError(
            f"its camera_info has {len(distortion)} coefficients of the distortion model {info.distortion_model!r}: "
            f"calibrate with one of {', '.join(coefficient_counts)}"
        )
    return CameraCalibration(parse_pinhole(info), tuple(distortion.tolist()), fisheye)


def undistort_image(pixels: Array, calibration: CameraCalibration) -> Picture:
    """Undistort (h, w) or (h, w, 3) `pixels`, and attach their intrinsics.

    They may be scaled from the calibrated size.
    """
    (height, width), calibrated_camera = pixels.shape[:2], calibration.camera
    camera = calibrated_camera if width == calibrated_camera.width else resize_camera(calibrated_camera, width)
    if camera.height != height:
        raise ValueError(
            f"it is {width}x{height}, but its camera_info is for {calibrated_camera.width}x{calibrated_camera.height}: "
            "calibrate the camera at this size"
        )
    if calibration.distortion:
        # Interpolate only colour: interpolating across a depth edge would create points on no surface.
        interpolation = cv2.INTER_LINEAR if pixels.ndim == 3 else cv2.INTER_NEAREST
        border_value = np.nan if pixels.dtype.kind == "f" else 0
        pixels = cv2.remap(
            pixels, *_compute_undistortion_maps(camera, calibration), interpolation, borderValue=(border_value,)
        )
    return Picture(pixels, camera)


def resize_camera(camera: Pinhole, width: int) -> Pinhole:
    """Return the intrinsics of the same image, resized to `width` pixels."""
    height = max(round(camera.height * width / camera.width), 1)
    scale_x, scale_y = width / camera.width, height / camera.height
    cx, cy = (camera.cx + 0.5) * scale_x - 0.5, (camera.cy + 0.5) * scale_y - 0.5
    return Pinhole(width, height, camera.fx * scale_x, camera.fy * scale_y, cx, cy)


def _get_info_array(info: Any, name: str) -> Array:
    """Return a CameraInfo field as a flat array. ROS 1 uses upper-case field names."""
    return np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), float)


def _build_pinhole(info: Any, matrix: Array) -> Pinhole:
    (fx, _, cx), (_, fy, cy) = matrix[:2, :3].tolist()
    if not (fx > 0 and fy > 0 and info.width and info.height and np.isfinite(matrix).all()):
        raise ValueError("its camera_info has no focal length or no size: calibrate the camera")
    return Pinhole(info.width, info.height, fx, fy, cx, cy)


@functools.lru_cache(maxsize=4)
def _compute_undistortion_maps(camera: Pinhole, calibration: CameraCalibration) -> tuple[Array, Array]:
    """Return two (h, w) float32 maps: the source column and the source row of each undistorted pixel."""
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    build_maps: Any = cv2.fisheye.initUndistortRectifyMap if calibration.fisheye else cv2.initUndistortRectifyMap
    return build_maps(
        matrix, np.array(calibration.distortion), np.eye(3), matrix, (camera.width, camera.height), cv2.CV_32FC1
    )


def _decode_pixels(image: Any, encodings: tuple[str, ...], remedy_prefix: str = "") -> tuple[Array, str]:
    """Return the (h, w, channels) pixels of an Image or a CompressedImage, and their encoding."""
    pixels, encoding = (None, image.encoding) if hasattr(image, "encoding") else _decompress(image)
    if encoding not in encodings:
        raise ValueError(f"its encoding is {encoding!r}: {remedy_prefix}use one of {', '.join(encodings)}")
    return _view_raw_pixels(image) if pixels is None else pixels, encoding


def _decompress(image: Any) -> tuple[Array, str]:
    """Decode image_transport's `compressed` or `compressedDepth`, or plain JPEG or PNG, as `_decode_pixels` does."""
    data = np.frombuffer(image.data, np.uint8)
    has_header = "compressedDepth" in image.format and data[:4].tobytes() != PNG_SIGNATURE
    payload = data[DEPTH_HEADER.size :] if has_header else data
    pixels = cv2.imdecode(payload, cv2.IMREAD_UNCHANGED) if len(payload) else None
    if pixels is None:
        raise ValueError(f"its data ({image.format!r}) is damaged, or is not JPEG or PNG: publish one of those")
    pixels = np.atleast_3d(pixels)
    if has_header and image.format.startswith("32FC1"):
        _, scale, offset = DEPTH_HEADER.unpack_from(data.data)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(pixels > 0, scale / (pixels - np.float32(offset)), 0), "32FC1"
    channel_order = "rgb" if "compressed rgb" in image.format else "bgr"
    encodings = {
        ("uint8", 1): "mono8",
        ("uint8", 3): f"{channel_order}8",
        ("uint8", 4): f"{channel_order}a8",
        ("uint16", 1): "16UC1",
    }
    return pixels, encodings.get((pixels.dtype.name, pixels.shape[2]), image.format)


def _view_raw_pixels(image: Any) -> Array:
    """Return an (h, w, channels) view of the message's data, without the row padding."""
    element_type, channels = ENCODING_LAYOUTS[image.encoding]
    dtype = np.dtype((">" if image.is_bigendian else "<") + element_type)
    row_bytes = image.width * channels * dtype.itemsize
    if not 0 < row_bytes <= image.step or not 0 < len(image.data) == image.height * image.step:
        raise ValueError(f"its {len(image.data)} bytes do not fit {image.width}x{image.height} with step {image.step}")
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)
    return rows[:, :row_bytes].view(dtype).reshape(image.height, image.width, channels)
