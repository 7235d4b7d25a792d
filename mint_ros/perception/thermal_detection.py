"""Detect objects at body temperature in the thermal image, and locate them in the world."""

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception import shape_classifier
from mint_ros.perception.bounding_capsule import MAX_BODY_LENGTH_M, MAX_VERTICAL_GAP_M
from mint_ros.perception.crowd_separation import find_bodies
from mint_ros.perception.detection import Detection
from mint_ros.perception.hot_region_filter import HEATING_RADIUS_M
from mint_ros.perception.obscured_bodies import extend_into_smoke, find_continued_segment, project_onto_floor
from mint_ros.perception.projection import (
    compute_bounding_rect,
    compute_depth_noise,
    match_resolution,
    resample_depth,
    resample_image,
)
from mint_ros.perception.segmentation import SUPPORT_TOLERANCE_M, Segment, segment_by_depth
from mint_ros.perception.thermal_contrast import COLD_CASUALTY_C, ThermalThresholds, compute_thresholds
from mint_ros.perception.view import View

MIN_PIXELS = 3
MIN_HALO_FRACTION, MIN_HALO_SIZE_RATIO = 0.9, 3  # of a halo's pixels touch a segment this many times as large
DEPTH_STEP_M = 0.3  # between adjacent pixels of different objects
UNKNOWN_DEPTH_M = 100.0  # substitute for a depth that was not measured
MAX_SEGMENTS = 12  # the largest ones; this bounds the cost of a cluttered frame


def compute_view_thresholds(view: View) -> ThermalThresholds:
    """Return the thresholds of the view's thermal image."""
    thermal, depth = view.frame.thermal, view.frame.depth
    assert thermal is not None
    return compute_thresholds(thermal.pixels, resample_image(depth.pixels, depth.camera, thermal.camera, np.nan))


def detect_warm_objects(view: View, thresholds: ThermalThresholds | None = None) -> list[Detection]:
    """Return a detection for each object in the view's thermal image that may be a person."""
    assert view.frame.thermal is not None
    thermal = match_resolution(view.frame.thermal, view.frame.depth.camera)
    celsius, camera = thermal.pixels, thermal.camera
    thresholds = thresholds or compute_view_thresholds(view)
    is_warm = (celsius > thresholds.warm_c) | ((celsius < thresholds.cool_c) & (celsius > COLD_CASUALTY_C))
    if np.count_nonzero(is_warm) < MIN_PIXELS:
        return []
    depth, is_solid = resample_depth(view.frame, camera)
    if (is_unmeasured := np.isnan(celsius)).any():  # these truncate a body, as an occluder at zero range would
        depth, is_solid = np.where(is_unmeasured, np.float32(0), depth), is_solid & ~is_unmeasured
    ranges = np.where(is_solid, depth, np.float32(UNKNOWN_DEPTH_M))
    # The range of the nearest pixel above `hot_c` in each 3x3 neighbourhood.
    hot_ranges = cv2.erode(np.where(celsius > thresholds.hot_c, ranges, np.float32(np.inf)), np.ones((3, 3), np.uint8))

    def is_near_hot_surface(pixels: Array) -> bool:
        """Return whether the pixels adjoin a hot surface in 3D.

        A person in front of a fire does so only in the image.
        """
        return bool((hot_ranges.flat[pixels] < ranges.flat[pixels] + HEATING_RADIUS_M).any())

    def filter_segments(pixel_groups: list[Array]) -> list[Array]:
        """Return the largest groups of flat pixel indices, excluding tiny ones and those next to a hot surface."""
        valid_groups = [
            pixels for pixels in pixel_groups if len(pixels) >= MIN_PIXELS and not is_near_hot_surface(pixels)
        ]
        return sorted(valid_groups, key=len, reverse=True)[:MAX_SEGMENTS]

    pixel_groups = segment_by_depth(is_warm & is_solid, depth, DEPTH_STEP_M)
    if view.frame.thermal.camera != view.frame.depth.camera:
        pixel_groups = _remove_halos(pixel_groups, depth.shape)
    segments = [Segment(view, camera, depth, is_solid, pixels) for pixels in filter_segments(pixel_groups)]
    segments = [segment for segment in segments if segment.body.height > SUPPORT_TOLERANCE_M]
    noise_scale = _estimate_noise_scale(depth, is_solid) if segments else 1.0
    detection_by_segment = {segment: _classify_segment(segment, camera, noise_scale) for segment in segments}
    # An appliance is never merged with a neighbour: their combined outline would be concave, like a person's.
    bodies = [s for s in segments if detection_by_segment[s].shape_probability == shape_classifier.APPLIANCE_SCORE]
    bodies += _group_segments_by_body(view, camera, depth, is_solid, [s for s in segments if s not in bodies])
    detections = [detection_by_segment.get(body) or _classify_segment(body, camera, noise_scale) for body in bodies]

    no_depth_mask = is_warm & ~is_solid & (depth != np.inf)
    if no_depth_mask.any():
        for pixels in filter_segments(segment_by_depth(no_depth_mask, np.zeros_like(depth), 0.0)):
            index = find_continued_segment(camera, depth, bodies, pixels)
            if index is None:
                detections += project_onto_floor(view, camera, pixels)
            else:
                detections[index] = extend_into_smoke(view, camera, depth, detections[index], bodies[index], pixels)
    return detections


def _remove_halos(pixel_groups: list[Array], shape: tuple[int, ...]) -> list[Array]:
    """Return the groups of flat indices into an image of `shape`, without those that only fringe a larger one.

    Where two cameras disagree about an outline, its warm edge gets the depth of the adjacent surface.
    """
    if len(pixel_groups) < 2:
        return pixel_groups
    sizes = np.zeros(shape, np.float32)
    for pixels in pixel_groups:
        sizes.flat[pixels] = len(pixels)
    adjacent_sizes = cv2.dilate(sizes, np.ones((3, 3), np.uint8)).ravel()
    return [
        pixels
        for pixels in pixel_groups
        if (adjacent_sizes[pixels] > MIN_HALO_SIZE_RATIO * len(pixels)).mean() < MIN_HALO_FRACTION
    ]


def _group_segments_by_body(
    view: View, camera: Pinhole, depth: Array, is_solid: Array, segments: list[Segment]
) -> list[Segment]:
    """Merge the segments of a body that a limb or a post divides, and split a segment that spans several."""
    merged: list[Segment] = []
    for segment in segments:
        for index, other in enumerate(merged):
            if _is_same_body(segment, other):
                merged[index] = Segment(view, camera, depth, is_solid, np.concatenate([other.pixels, segment.pixels]))
                break
        else:
            merged.append(segment)
    result = []
    for segment in merged:
        labels = find_bodies(segment.points, segment.depth**2 / (camera.fx * camera.fy), segment.body)
        if labels.any():
            result += [Segment(view, camera, depth, is_solid, segment.pixels[labels == i]) for i in np.unique(labels)]
        elif segment.body.length > MAX_BODY_LENGTH_M + 4 * segment.noise_m:
            side = (segment.points - segment.body.centre)[:, :2] @ segment.body.half_axis > 0
            result += [Segment(view, camera, depth, is_solid, segment.pixels[half]) for half in (side, ~side)]
        else:
            result.append(segment)
    return result


def _is_same_body(a: Segment, b: Segment) -> bool:
    if a.body.compute_vertical_gap(b.body) > MAX_VERTICAL_GAP_M:
        return False
    distances = np.linalg.norm(a.body.sample_axis(7)[:, None] - b.body.sample_axis(7), axis=2)
    noise = 2 * max(a.noise_m, b.noise_m)
    both_occluded = not a.is_fully_visible and not b.is_fully_visible
    is_small = min(a.area_m2, b.area_m2) < 0.05  # a hand or a foot
    max_gap_m = 1.0 if both_occluded else 0.8 if is_small else 0.3
    return bool(distances.min() <= max_gap_m + noise and distances.max() <= 1.9 + noise)


def _estimate_noise_scale(depth: Array, is_solid: Array) -> float:
    """Return the camera's depth noise relative to the airframe's model, from the (h, w) `depth` in m.

    Without this scale, people would be classified as flat with a less noisy camera.
    """
    rows = np.where(is_solid[::4], depth[::4], np.nan)
    second_differences = np.abs(rows[:, :-2] - 2 * rows[:, 1:-1] + rows[:, 2:]) / compute_depth_noise(rows[:, 1:-1])
    second_differences = second_differences[np.isfinite(second_differences)]
    if len(second_differences) < 200:
        return 1.0
    # The median of |a - 2b + c| for unit normal noise is 0.6745 * sqrt(6).
    return float(np.partition(second_differences, len(second_differences) // 2)[len(second_differences) // 2]) / 1.652


def _classify_segment(segment: Segment, camera: Pinhole, noise_scale: float) -> Detection:
    probability = None
    if len(segment.pixels) >= 12:
        foreground = np.column_stack([segment.columns, segment.rows]).astype(np.int32)
        concavity = shape_classifier.compute_concavity(foreground, segment.background)
        residual_bounds = shape_classifier.compute_box_residual(
            segment.rays, segment.depth, segment.noise_m * noise_scale
        )
        probability = shape_classifier.classify_shape(
            segment.body, len(foreground), segment.area_m2, segment.is_fully_visible, concavity, residual_bounds
        )
    rect = compute_bounding_rect(camera, segment.columns, segment.rows)
    return Detection(
        segment.body,
        rect,
        segment.is_fully_visible,
        segment.is_centre_visible,
        is_thermal=True,
        shape_probability=probability,
        base_measured=segment.base_measured,
    )
