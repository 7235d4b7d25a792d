"""Run a detector on an image or a crop, and back-project its boxes into 3D."""

from dataclasses import dataclass

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.messages import Picture
from mint_ros.perception.bounding_capsule import MAX_BODY_LENGTH_M, BoundingCapsule
from mint_ros.perception.detection import Detection
from mint_ros.perception.detectors import MAX_BOX_COUNT, MAX_RANGE_M, Camera, Detector
from mint_ros.perception.projection import (
    Rect,
    compute_bounding_rect,
    compute_rect_slices,
    compute_world_rays,
    resample_depth,
)
from mint_ros.perception.segmentation import SUPPORT_TOLERANCE_M, Segment, segment_by_depth
from mint_ros.perception.support import compute_horizontal_heights, get_floor_z
from mint_ros.perception.view import View

FULL_IMAGE_WIDTH_PX, CROP_WIDTH_PX = 640, 448  # of the detector's input
MISS_PROBABILITY = 0.05  # that a person is present where the detector found none
WALL_CELL_M, MIN_WALL_HEIGHT_M = 0.05, 0.3  # a grid cell whose points span this height holds a wall
LEVEL_TOLERANCE_M = 0.03  # of the points of one horizontal surface
MIN_LEVEL_PIXELS, MIN_LEVEL_FRACTION = 10, 0.15  # of the horizontal pixels round a detection, for a support


@dataclass(frozen=True)
class Detection2D:
    """A bounding box in the image, and the probability that it contains a person."""

    rect: Rect
    probability: float


def get_picture(view: View, camera: Camera | None) -> Picture | None:
    """Return the view's image from `camera`, if it has one."""
    return {"colour": view.frame.colour, "thermal": view.frame.thermal, None: None}[camera]


def run_detector(model: Detector, picture: Picture, roi: Rect | None) -> list[Detection2D] | None:
    """Run `model` on `picture`, or on a square crop of it that is centred on `roi`.

    Returns the detections, most probable first, or None if the model could not evaluate the image. Raises ValueError
    or TypeError if its result is malformed.
    """
    image, camera = picture.pixels, picture.camera
    left = top = 0
    if roi is not None:
        rows, columns = compute_rect_slices(camera, roi)
        side_px = max(rows.stop - rows.start, columns.stop - columns.start, camera.width // 8) * 8 // 5
        left = max(min((columns.start + columns.stop - side_px) // 2, camera.width - side_px), 0)
        top = max(min((rows.start + rows.stop - side_px) // 2, camera.height - side_px), 0)
        image = image[top : top + side_px, left : left + side_px]
    result = model.detect(image.copy(), FULL_IMAGE_WIDTH_PX if roi is None else CROP_WIDTH_PX)
    if result is None:
        return None
    boxes, probabilities = validate_result(*result)
    columns_px, rows_px = left + boxes[:, ::2] * image.shape[1], top + boxes[:, 1::2] * image.shape[0]
    return [
        Detection2D(compute_bounding_rect(camera, column_range, row_range), float(probability))
        for column_range, row_range, probability in zip(columns_px, rows_px, probabilities, strict=True)
    ]


def validate_result(boxes: Array, probabilities: Array) -> tuple[Array, Array]:
    """Return the (n, 4) `boxes` and (n,) `probabilities`, most probable first. Raise ValueError if they are invalid."""
    boxes, probabilities = np.asarray(boxes) if len(boxes) else np.empty((0, 4)), np.asarray(probabilities, float)
    if boxes.shape[1:] != (4,) or probabilities.shape != boxes.shape[:1] or len(boxes) > MAX_BOX_COUNT:
        raise ValueError(
            f"detect returned shapes {boxes.shape} and {probabilities.shape}, "
            f"not (n, 4) and (n,) with n up to {MAX_BOX_COUNT}"
        )
    # A box may extend beyond the image by half its size.
    if not ((abs(boxes - 0.5) <= 1).all() and (boxes[:, :2] <= boxes[:, 2:]).all()):
        raise ValueError(f"detect returned boxes {boxes.tolist()}, not (left, top, right, bottom) as image fractions")
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise ValueError(f"detect returned probabilities {probabilities.tolist()}, not from 0 to 1")
    order = np.argsort(-probabilities, kind="stable")
    return boxes[order], probabilities[order]


def compute_iou(a: Rect, b: Rect) -> float:
    """Return the intersection over union of two rectangles."""
    intersection = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return intersection / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - intersection)


def project_body(view: View, body: BoundingCapsule) -> Rect:
    """Return the bounding rectangle of the projection of `body`, which must be in front of the camera."""
    ends = np.array([[*end, z] for end in body.sample_axis(2) for z in (body.base_z, body.top_z)])
    x, y, z = ((ends - view.pose[:3, 3]) @ view.pose[:3, :3]).T
    z = np.maximum(z, 0.3)
    pad = body.width / 3
    pad_y = pad * abs(view.pose[2, 2])  # the width shows vertically as the camera tilts
    return ((x - pad) / z).min(), ((y - pad_y) / z).min(), ((x + pad) / z).max(), ((y + pad_y) / z).max()


def backproject_detection(view: View, detection: Detection2D) -> Detection | None:
    """Return the 3D detection of the main segment above the support inside the box, or None if not person-sized."""
    camera = view.frame.depth.camera
    depth, is_solid = resample_depth(view.frame, camera)
    box_mask = np.zeros_like(is_solid)
    box_mask[compute_rect_slices(camera, detection.rect)] = True
    rows, columns = np.nonzero(box_mask & is_solid & (depth < MAX_RANGE_M))
    if not len(rows):
        return None
    heights = view.pose[2, 3] + compute_world_rays(view, camera, columns, rows)[:, 2] * depth[rows, columns]
    support_z = _estimate_support_z(view, camera, depth, is_solid, rows, columns, heights)
    heights -= support_z
    above_support = np.zeros_like(is_solid)
    above_support[rows, columns] = heights > 0.06
    # The support's own points refine its height.
    if len(support_heights := heights[(heights > -0.15) & (heights < 0.06)]) >= 20:
        above_support[rows, columns] = heights > np.median(support_heights) + 0.05
    without_walls = above_support & ~_find_walls(view, camera, depth, is_solid, box_mask, support_z)

    def compute_centrality(pixels: Array) -> float:
        """Score (n,) flat indices by closeness to the box's centre, which the body fills. A wall fills the corners."""
        row, column = np.divmod(pixels, camera.width)
        radii2 = ((row - rows.mean()) / (rows.std() + 1)) ** 2 + ((column - columns.mean()) / (columns.std() + 1)) ** 2
        return float(np.exp(-radii2).sum())

    # An upright body that extends beyond the box is classified as a wall, so the second attempt keeps walls.
    for mask in (without_walls, above_support):
        pixels = max(segment_by_depth(mask, depth, 0.15), key=compute_centrality, default=np.empty(0, int))
        if len(pixels) >= 12:
            segment = Segment(view, camera, depth, is_solid, pixels)
            if 0.5 <= max(segment.body.length, segment.body.height) <= MAX_BODY_LENGTH_M + 0.3:
                return Detection(
                    segment.body,
                    detection.rect,
                    segment.is_fully_visible,
                    segment.is_centre_visible,
                    neural_probability=detection.probability,
                    base_measured=segment.base_measured,
                )
    return None


def _find_walls(view: View, camera: Pinhole, depth: Array, is_solid: Array, box_mask: Array, support_z: float) -> Array:
    """Return the (h, w) mask of the points under or over a vertical surface that extends outside `box_mask`."""
    rows, columns = np.nonzero(is_solid & (depth < MAX_RANGE_M))
    offsets = compute_world_rays(view, camera, columns, rows) * depth[rows, columns][:, None]
    heights = view.pose[2, 3] + offsets[:, 2] - support_z
    i, j = ((offsets[:, :2] - offsets[:, :2].min(axis=0)) / WALL_CELL_M).astype(int).T
    is_outside = ~box_mask[rows, columns] & (heights > 2 * SUPPORT_TOLERANCE_M) & (heights < MAX_BODY_LENGTH_M)
    min_z, max_z = (np.full((i.max() + 1, j.max() + 1), value) for value in (np.inf, -np.inf))
    np.minimum.at(min_z, (i[is_outside], j[is_outside]), heights[is_outside])
    np.maximum.at(max_z, (i[is_outside], j[is_outside]), heights[is_outside])
    wall_cells = cv2.dilate((max_z - min_z > MIN_WALL_HEIGHT_M).view(np.uint8), np.ones((3, 3), np.uint8))
    walls = np.zeros_like(is_solid)
    walls[rows, columns] = wall_cells[i, j]
    return walls


def _estimate_support_z(
    view: View, camera: Pinhole, depth: Array, is_solid: Array, rows: Array, columns: Array, heights: Array
) -> float:
    """Return the z of the highest horizontal surface that surrounds the middle of a detection and is below it.

    `rows`, `columns` and `heights` are (n,), for the pixels in the detection's box. The fallback is the storey's floor.
    """
    radii2 = ((rows - rows.mean()) / (rows.std() + 1)) ** 2 + ((columns - columns.mean()) / (columns.std() + 1)) ** 2
    is_peripheral = radii2 > np.median(radii2)
    body_z = float(np.quantile(heights[~is_peripheral], 0.75))
    levels = np.sort(
        compute_horizontal_heights(view, camera, depth, is_solid, rows[is_peripheral], columns[is_peripheral])
    )
    counts = np.searchsorted(levels, levels + LEVEL_TOLERANCE_M) - np.searchsorted(levels, levels - LEVEL_TOLERANCE_M)
    is_support = (counts >= max(MIN_LEVEL_PIXELS, MIN_LEVEL_FRACTION * len(levels))) & (
        levels < body_z - SUPPORT_TOLERANCE_M
    )
    if is_support.any():
        highest = levels[is_support][-1]
        return float(np.median(levels[abs(levels - highest) < 2 * LEVEL_TOLERANCE_M]))
    return max(get_floor_z(view, body_z), float(heights.min()) - 0.15)
