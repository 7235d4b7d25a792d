"""Pre- and post-processing that the neural detectors share."""

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.perception.detectors import MAX_BOX_COUNT

MAX_IOU = 0.5  # of the boxes of two people
# A box is a part or a group if this fraction of the smaller box is inside the other, and its score is this much lower.
MAX_CONTAINED_FRACTION, MIN_CONTAINED_SCORE_RATIO = 0.7, 0.6


def resize_image(image: Array, width: int, height: int) -> Array:
    """Return the (h, w, ...) `image` resized to (`height`, `width`, ...), without aliasing if it is much larger."""
    interpolation = cv2.INTER_AREA if image.shape[1] > 1.5 * width else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=interpolation)


def convert_centres_to_corners(boxes: Array) -> Array:
    """Convert (n, 4) boxes from (centre x, centre y, width, height) to (left, top, right, bottom)."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def suppress_duplicates(boxes: Array, scores: Array, min_score: float) -> Array:
    """Return the indices of up to MAX_BOX_COUNT distinct objects, by non-maximum suppression, highest score first.

    `boxes` is (n, 4): left, top, right and bottom. `scores` is (n,).
    """
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    remaining = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= min_score)]
    kept_indices: list[int] = []
    while len(remaining) and len(kept_indices) < MAX_BOX_COUNT:
        best, remaining = remaining[0], remaining[1:]
        kept_indices.append(best)
        sides = np.minimum(boxes[remaining, 2:], boxes[best, 2:]) - np.maximum(boxes[remaining, :2], boxes[best, :2])
        intersections = sides.clip(min=0).prod(axis=1)
        is_duplicate = intersections > MAX_IOU * (areas[remaining] + areas[best] - intersections)
        is_contained = intersections > MAX_CONTAINED_FRACTION * np.minimum(areas[remaining], areas[best])
        is_weaker = scores[remaining] < MIN_CONTAINED_SCORE_RATIO * scores[best]
        remaining = remaining[~(is_duplicate | (is_contained & is_weaker))]
    return np.array(kept_indices, int)
