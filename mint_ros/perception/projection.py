"""Convert between a view's pixels and world coordinates."""

from dataclasses import replace

import cv2
import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, Pinhole
from mint_ros.messages import WEAK_RETURN, Frame, Picture
from mint_ros.perception.view import View

# Left, top, right and bottom as x/z and y/z in the optical frame, so it fits every image of a frame.
Rect = tuple[float, float, float, float]


def compute_depth_noise(depth: Array | float) -> Array:
    """Return the standard deviation in m of each `depth` reading (m), with the same shape."""
    return np.asarray(airframe.DEPTH_NOISE_M + airframe.DEPTH_NOISE_PER_M * depth * depth)


def resample_image(pixels: Array, source: Pinhole, target: Pinhole, border_value: float) -> Array:
    """Resample (h, w) `pixels` from `source` to `target` intrinsics, by nearest neighbour to preserve depth edges."""
    if source == target:
        return pixels
    scale_x, scale_y = source.fx / target.fx, source.fy / target.fy
    to_source = np.array([[scale_x, 0, source.cx - scale_x * target.cx], [0, scale_y, source.cy - scale_y * target.cy]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_source, (target.width, target.height), flags=flags, borderValue=(border_value,))


def match_resolution(picture: Picture, depth_camera: Pinhole) -> Picture:
    """Return a float `picture` that is finer than `depth_camera` on the depth pixels that it covers; else unchanged.

    On a finer grid, the edges of an object and its thin parts would get the depth of the background.
    """
    camera = picture.camera
    if camera.fx <= depth_camera.fx:
        return picture
    rect = compute_bounding_rect(camera, np.array([0.5, camera.width - 1.5]), np.array([0.5, camera.height - 1.5]))
    rows, columns = compute_rect_slices(depth_camera, rect)
    crop = replace(
        depth_camera,
        width=columns.stop - columns.start,
        height=rows.stop - rows.start,
        cx=depth_camera.cx - columns.start,
        cy=depth_camera.cy - rows.start,
    )
    return Picture(resample_image(picture.pixels, camera, crop, np.nan), crop)


def resample_depth(frame: Frame, camera: Pinhole) -> tuple[Array, Array]:
    """Return the (h, w) depth in m at the pixels of `camera`, and the (h, w) mask of solid (not smoke) returns."""
    depth = resample_image(frame.depth.pixels, frame.depth.camera, camera, np.nan)
    is_solid = np.isfinite(depth) & (depth > 0)
    if frame.confidence is not None:
        is_solid &= resample_image(frame.confidence, frame.depth.camera, camera, 0) >= WEAK_RETURN
    return depth, is_solid


def compute_world_rays(view: View, camera: Pinhole, columns: Array, rows: Array) -> Array:
    """Return the (n, 3) world-frame rays of the (n,) pixels, scaled to one metre of depth."""
    rays = np.ones((len(columns), 3))
    rays[:, 0], rays[:, 1] = (columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy
    return rays @ view.pose[:3, :3].T


def compute_bounding_rect(camera: Pinhole, columns: Array, rows: Array) -> Rect:
    """Return the bounding rectangle of the pixels at the (n,) `columns` and `rows`."""
    return (
        (columns.min() - 0.5 - camera.cx) / camera.fx,
        (rows.min() - 0.5 - camera.cy) / camera.fy,
        (columns.max() + 0.5 - camera.cx) / camera.fx,
        (rows.max() + 0.5 - camera.cy) / camera.fy,
    )


def compute_rect_slices(camera: Pinhole, rect: Rect) -> tuple[slice, slice]:
    """Return the slices of the image rows and columns that lie in `rect`."""
    left, right = (min(max(round(x * camera.fx + camera.cx + 0.5), 0), camera.width) for x in rect[::2])
    top, bottom = (min(max(round(y * camera.fy + camera.cy + 0.5), 0), camera.height) for y in rect[1::2])
    return slice(top, bottom), slice(left, right)


def is_point_visible(view: View, point: Array, thickness_m: float) -> bool:
    """Return whether the (3,) world `point` is well inside the image, and occluded by at most `thickness_m`."""
    camera = view.frame.depth.camera
    x, y, z = (point - view.pose[:3, 3]) @ view.pose[:3, :3]
    if z <= 0:
        return False
    column, row = round(x / z * camera.fx + camera.cx), round(y / z * camera.fy + camera.cy)
    # The camera pitches down, so the lower corners of the image extend past the horizontal field of view.
    if not (0.14 < column / camera.width < 0.86 and 0.04 < row / camera.height < 0.96):
        return False
    patch = slice(row - 1, row + 2), slice(column - 1, column + 2)
    is_occluded = view.frame.depth.pixels[patch] < z - thickness_m
    if view.frame.confidence is not None:
        is_occluded &= view.frame.confidence[patch] >= WEAK_RETURN
    return not is_occluded.any()
