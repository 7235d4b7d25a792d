"""Locate the parts of a thermal image that have no depth, because smoke hides them from the depth camera."""

import math
from dataclasses import replace

import cv2
import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.bounding_capsule import BoundingCapsule
from mint_ros.perception.detection import Detection
from mint_ros.perception.projection import compute_bounding_rect, compute_world_rays
from mint_ros.perception.segmentation import Segment
from mint_ros.perception.support import get_floor_z
from mint_ros.perception.view import View

MAX_DEPTH_STEP_M = 0.2  # from a body's last measured pixel to the smoke return beside it
HIDDEN_OFFSET_M = 0.2  # the assumed distance of a hidden part behind the smoke return


def find_continued_segment(camera: Pinhole, depth: Array, segments: list[Segment], pixels: Array) -> int | None:
    """Return the index of the segment that passes into smoke at the blob with the (n,) flat indices `pixels`.

    `depth` is (h, w) in m, and holds the range of the smoke returns at `pixels`.
    """
    smoke_depth = np.full((camera.height, camera.width), np.inf, np.float32)
    smoke_depth.flat[pixels] = np.nan_to_num(depth.flat[pixels], nan=np.inf, neginf=np.inf)
    adjacent_depth = cv2.erode(smoke_depth, np.ones((3, 3), np.uint8))
    for index, segment in enumerate(segments):
        if (np.abs(adjacent_depth.flat[segment.pixels] - segment.depth) < MAX_DEPTH_STEP_M).any():
            return index
    return None


def extend_into_smoke(
    view: View, camera: Pinhole, depth: Array, detection: Detection, segment: Segment, pixels: Array
) -> Detection:
    """Return the `detection` of `segment`, enlarged by the (n,) flat indices `pixels` that continue it in smoke."""
    pixels = pixels[np.isfinite(depth.flat[pixels])]
    rows, columns = np.divmod(pixels, camera.width)
    offsets = compute_world_rays(view, camera, columns, rows) * (depth.flat[pixels] + HIDDEN_OFFSET_M)[:, None]
    points = np.concatenate([segment.points, view.pose[:3, 3] + offsets])
    body = BoundingCapsule.from_points(points, detection.body.base_z)
    if max(body.length, body.height) < max(detection.body.length, detection.body.height):
        return detection  # another blob has extended it further
    rect = compute_bounding_rect(camera, np.append(columns, segment.columns), np.append(rows, segment.rows))
    return replace(detection, body=body, rect=rect)


def project_onto_floor(view: View, camera: Pinhole, pixels: Array) -> list[Detection]:
    """Locate a blob that has no depth, as behind smoke, where its lowest ray meets the floor under the camera."""
    rows, columns = np.divmod(pixels, camera.width)
    camera_position = view.pose[:3, 3]
    floor_z = get_floor_z(view, camera_position[2])
    if math.isinf(floor_z):
        floor_z = view.ground_z
    altitude = camera_position[2] - floor_z
    rays = compute_world_rays(view, camera, columns, rows + 0.5)
    rays /= np.maximum(np.hypot(rays[:, 0], rays[:, 1]), 1e-3)[:, None]
    max_descent = -rays[:, 2].min()
    if not 0 < altitude <= max_descent * airframe.DEPTH_RANGE_M[1]:
        return []
    min_range_m, descents = altitude / max_descent, np.maximum(-rays[:, 2], 1e-3)
    if altitude + min_range_m * rays[:, 2].max() > 0.75:
        ranges = np.minimum(altitude / descents, min_range_m + 0.2)  # upright
    else:
        ranges = np.minimum((altitude - 0.15) / descents, min_range_m + 1.8)  # lying
    is_centre_visible = bool(rows.max() < camera.height - 1 and columns.min() > 0 and columns.max() < camera.width - 1)
    body, rect = (
        BoundingCapsule.from_points(camera_position + rays * ranges[:, None], floor_z),
        compute_bounding_rect(camera, columns, rows),
    )
    return [Detection(body, rect, False, is_centre_visible, has_depth=False, is_thermal=True, base_measured=False)]
