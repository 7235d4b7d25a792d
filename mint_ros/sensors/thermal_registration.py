"""Reproject a thermal image to the depth camera's optical centre and axes."""

import math
from dataclasses import replace

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.core.thermal_parameters import ThermalParameters
from mint_ros.core.vehicle import OPTICAL_AXES, make_rotation_matrix
from mint_ros.messages import WEAK_RETURN, Frame, Picture

IDENTITY_TOLERANCE = 1e-3  # in m, and in rotation matrix elements
MAX_HALF_FOV_TANGENT = 1.75  # 60 degrees; bounds the size of the registered image
DISTANT_DEPTH_M = 50.0  # assumed where no surface was measured, so that only the rotation applies
OCCLUSION_TOLERANCE_M, RELATIVE_OCCLUSION_TOLERANCE = 0.2, 0.15


def compute_thermal_mount(parameters: ThermalParameters) -> Array:
    """Return the (4, 4) transform (m) from the thermal camera's optical frame to the colour camera's."""
    roll, pitch, yaw = np.radians(parameters.rotation_deg or (0.0, 0.0, 0.0))
    transform = np.eye(4)
    transform[:3, :3] = OPTICAL_AXES.T @ make_rotation_matrix(yaw, pitch, roll) @ OPTICAL_AXES
    transform[:3, 3] = OPTICAL_AXES.T @ np.array(parameters.position_m or (0.0, 0.0, 0.0))
    return transform


def register_thermal(frame: Frame, transform: Array) -> Frame:
    """Return `frame` with its thermal image as seen from the depth camera, at the thermal camera's focal length.

    A pixel is NaN if its surface is outside the thermal camera's field of view, or is occluded from that camera.

    Args:
        transform: (4, 4) from the thermal image's optical frame to the depth image's, in m.
    """
    if frame.thermal is None or np.abs(transform - np.eye(4)).max() < IDENTITY_TOLERANCE:
        return frame
    source, rotation = frame.thermal.camera, transform[:3, :3]
    target = _compute_target_camera(source, rotation)
    rows, columns = np.indices((target.height, target.width), np.float32)
    points = target.unproject_pixels(columns, rows, _sample_depth(frame, target, columns, rows))
    x, y, z = np.moveaxis((points - transform[:3, 3].astype(np.float32)) @ rotation.astype(np.float32), -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns, rows = np.rint(x / z * source.fx + source.cx), np.rint(y / z * source.fy + source.cy)
    is_inside = (z > 0) & (columns >= 0) & (columns < source.width) & (rows >= 0) & (rows < source.height)
    indices, z = rows[is_inside].astype(int) * source.width + columns[is_inside].astype(int), z[is_inside]
    z_buffer = np.full(source.width * source.height, np.inf, np.float32)
    np.minimum.at(z_buffer, indices, z)
    is_occluded = z > z_buffer[indices] * (1 + RELATIVE_OCCLUSION_TOLERANCE) + OCCLUSION_TOLERANCE_M
    celsius = np.full(is_inside.shape, np.nan, np.float32)
    celsius[is_inside] = np.where(is_occluded, np.nan, frame.thermal.pixels.ravel()[indices])
    return replace(frame, thermal=Picture(celsius, target))


def _compute_target_camera(source: Pinhole, rotation: Array) -> Pinhole:
    """Return the camera with the focal length of `source` that bounds its view after the (3, 3) `rotation`."""
    columns, rows = np.meshgrid([0, source.width - 1], [0, source.height - 1])
    corners = source.unproject_pixels(columns.ravel(), rows.ravel(), np.ones(4)) @ rotation.T
    tangents = (corners[:, :2] / np.maximum(corners[:, 2:], 1e-6)).clip(-MAX_HALF_FOV_TANGENT, MAX_HALF_FOV_TANGENT)
    pixels = tangents * (source.fx, source.fy)
    (left, top), (right, bottom) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
    width, height = math.floor(right - left + 1.5), math.floor(bottom - top + 1.5)
    return Pinhole(width, height, source.fx, source.fy, -left, -top)


def _sample_depth(frame: Frame, camera: Pinhole, columns: Array, rows: Array) -> Array:
    """Return the (h, w) float32 depth (m) of solid surfaces at the (h, w) float32 `columns` and `rows` of `camera`."""
    depth, depth_camera = frame.depth.pixels, frame.depth.camera
    is_solid = (depth > 0) & (depth < DISTANT_DEPTH_M)
    if frame.confidence is not None:
        is_solid &= frame.confidence >= WEAK_RETURN
    return cv2.remap(
        np.where(is_solid, depth, DISTANT_DEPTH_M).astype(np.float32, copy=False),
        ((columns - camera.cx) / camera.fx * depth_camera.fx + depth_camera.cx).astype(np.float32, copy=False),
        ((rows - camera.cy) / camera.fy * depth_camera.fy + depth_camera.cy).astype(np.float32, copy=False),
        cv2.INTER_NEAREST,
        borderValue=(DISTANT_DEPTH_M,),
    )
