"""Validate a sample of a recording before mapping it, so that wrong units or poses raise an error."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.projection import resample_depth
from mint_ros.recording.options import MapOptions
from mint_ros.recording.reader import TOLERANCES_S, Recording
from mint_ros.recording.transforms import invert_transforms
from mint_ros.sensors.decode import resize_camera

PAIR_COUNT = 24
PAIR_INTERVAL_S = 0.6
THERMAL_SAMPLE_COUNT = 12
WIDTH_PX = 64
PLAUSIBLE_DEPTH_M = (0.2, 30.0)  # the median depth indoors
# Depth scale factors for the units that drivers are known to use, and for feet and inches.
CANDIDATE_SCALES = (0.001, 0.01, 0.0254, 0.1, 0.125, 0.2, 0.25, 0.3048, 0.5, 2, 4, 5, 10, 100, 1000)
RELATIVE_DEPTH_TOLERANCE = 0.04
MIN_AGREEMENT = 0.4
MIN_AGREEMENT_GAIN = 0.12
MIN_STATIONARY_AGREEMENT = 0.7  # for a camera whose poses are constant
MIN_HORIZONTAL_NORMAL_Z = 0.95
FLOOR_BIN_M = 0.1


@dataclass(frozen=True)
class SampledView:
    """A downsampled view."""

    depth: Array  # (h, w) m, NaN where there is no surface
    camera: Pinhole
    pose: Array
    grey: Array | None  # (h, w) from 0 to 1, at the resolution of `colour_camera`
    colour_camera: Pinhole  # of `grey`

    @property
    def points(self) -> Array:
        """(h, w, 3) points in m, in the optical frame."""
        rows, columns = np.mgrid[: self.camera.height, : self.camera.width]
        return self.camera.unproject_pixels(columns, rows, self.depth)

    @functools.cached_property
    def normal_z(self) -> Array:
        """(h, w) z components of the surface normals in the world frame; NaN where undefined."""
        p, normal_z = self.points, np.full(self.depth.shape, np.nan)
        normals = np.cross(p[4:, 2:-2] - p[:-4, 2:-2], p[2:-2, 4:] - p[2:-2, :-4])
        normal_z[2:-2, 2:-2] = normals @ self.pose[2, :3] / np.linalg.norm(normals, axis=-1)
        return normal_z

    def compare_depth(self, points: Array) -> tuple[Array, Array]:
        """Compare (n, 3) `points` (m, optical frame) with the depth image.

        Returns:
            Two (n,) masks: the points that project onto a valid pixel, and those that match its depth.
        """
        c, (x, y, z) = self.camera, np.where(points[:, 2] > 0, points.T, np.nan)
        columns, rows = np.round(x / z * c.fx + c.cx), np.round(y / z * c.fy + c.cy)
        is_inside = (columns >= 0) & (columns < c.width) & (rows >= 0) & (rows < c.height)
        measured_depths = np.full(len(points), np.nan)
        measured_depths[is_inside] = self.depth[rows[is_inside].astype(int), columns[is_inside].astype(int)]
        return np.isfinite(measured_depths), np.abs(measured_depths - z) < RELATIVE_DEPTH_TOLERANCE * measured_depths


ViewPairs = list[tuple[SampledView, SampledView]]


def validate_recording(recording: Recording, samples: list[SampledView], pairs: ViewPairs, options: MapOptions) -> None:
    """Raise InputError unless depth is plausible and agrees with the poses."""
    topic, make_error = recording.streams["depth"].topic, recording.bag_index.make_error
    depths = np.concatenate([np.empty(0), *(sample.depth[np.isfinite(sample.depth)] for sample in samples)])
    if not len(depths):
        raise make_error(f"the depth images on {topic} hold no valid reading. Check the camera and its driver")
    median = float(np.median(depths))
    if not PLAUSIBLE_DEPTH_M[0] <= median <= PLAUSIBLE_DEPTH_M[1]:
        suggested_scale = options.depth_scale * 10.0 ** round(np.log10(2 / median))
        raise make_error(
            f"the depth units on {topic} are implausible: its median is {median:.3g} m. 32FC1 must be metres and 16UC1 "
            f"millimetres. Fix the driver, or give --depth-scale (perhaps {suggested_scale:g})"
        )
    if options.trust_poses:
        return
    is_stationary = all(np.allclose(sample.pose, samples[0].pose, atol=1e-3) for sample in samples)
    if (
        is_stationary
        and _compute_depth_agreement([(samples[0], sample) for sample in samples[1:]], 1) < MIN_STATIONARY_AGREEMENT
    ):
        raise make_error(
            f"the poses from {recording.bag_index.pose_source} never change, but the depth on {topic} does. "
            "Record with odometry or tracking running, or give --trust-poses"
        )
    scales = [
        1,
        *(scale for scale in CANDIDATE_SCALES if PLAUSIBLE_DEPTH_M[0] <= scale * median <= PLAUSIBLE_DEPTH_M[1]),
    ]
    agreements = np.array([_compute_depth_agreement(pairs, scale) for scale in scales])
    if agreements.max() >= max(agreements[0] + MIN_AGREEMENT_GAIN, 1.5 * MIN_AGREEMENT):
        suggested_scale = options.depth_scale * scales[agreements.argmax()]
        raise make_error(
            f"the depth units on {topic} do not fit the poses: {agreements[0]:.0%} of overlapping pixels agree, and "
            f"{agreements.max():.0%} would with --depth-scale {suggested_scale:g}. Give that, or --trust-poses"
        )
    if agreements[0] < MIN_AGREEMENT:
        raise make_error(
            f"the poses from {recording.bag_index.pose_source} do not fit the depth on {topic}: "
            f"only {agreements[0]:.0%} of overlapping pixels agree. Check the depth units, the clocks, and that the "
            "images' frame is an optical one (z ahead, y down); or give --trust-poses"
        )


def validate_thermal(recording: Recording) -> None:
    """Raise InputError unless most thermal images of a sample from across the recording hold plausible temperatures."""
    topic, make_error = recording.streams["thermal"].topic, recording.bag_index.make_error
    frame_indices = [indices for indices in recording.frame_indices if "thermal" in indices.images]
    if not frame_indices:
        raise make_error(
            f"no thermal image on {topic} is within {TOLERANCES_S['thermal']} s of a depth image. "
            "Stamp both with the same clock, or give --thermal-delay-s or --no-thermal"
        )
    sample = frame_indices[:: -(-len(frame_indices) // THERMAL_SAMPLE_COUNT)]
    errors = [
        recording.get_decode_error("thermal", indices.images["thermal"])
        for indices, view in recording.read_views(sample)
        if view.frame.thermal is None
    ]
    if len(errors) > len(sample) / 2:
        raise make_error(f"the thermal topic {topic} cannot be used: {errors[0]}. To map without it, give --no-thermal")


def estimate_floor_height(samples: list[SampledView]) -> float | None:
    """Return the z (m) of the lowest large upward-facing surface, or None if there is none."""
    z = np.sort(
        np.concatenate([s.points[s.normal_z > MIN_HORIZONTAL_NORMAL_Z] @ s.pose[2, :3] + s.pose[2, 3] for s in samples])
    )
    if len(z) < 0.005 * sum(sample.depth.size for sample in samples):
        return None
    counts = np.searchsorted(z, z + FLOOR_BIN_M) - np.arange(len(z))
    lowest_z = z[np.argmax(counts >= 0.15 * counts.max())]
    return float(np.median(z[(z >= lowest_z) & (z < lowest_z + 3 * FLOOR_BIN_M)]))


def sample_views(recording: Recording) -> tuple[list[SampledView], ViewPairs]:
    """Return views from across the recording, and pairs of them PAIR_INTERVAL_S apart. Held-out frames are excluded."""
    frame_indices = sorted(
        (indices for indices in recording.frame_indices if "colour" in indices.images), key=lambda indices: indices.t
    )
    times = np.array([indices.t for indices in frame_indices])
    first_indices = np.unique(np.linspace(0, len(frame_indices) - 1, PAIR_COUNT).astype(int))
    second_indices = np.minimum(np.searchsorted(times, times[first_indices] + PAIR_INTERVAL_S), len(frame_indices) - 1)
    samples = {}
    colour_camera = resize_camera(recording.calibrations["colour"].camera, 2 * WIDTH_PX)
    for indices, view in recording.read_views([frame_indices[i] for i in np.union1d(first_indices, second_indices)]):
        camera, grey = resize_camera(view.frame.depth.camera, min(WIDTH_PX, view.frame.depth.camera.width)), None
        depth, is_surface = resample_depth(view.frame, camera)
        if colour := view.frame.colour:
            size = colour_camera.width, colour_camera.height
            grey = cv2.resize(colour.pixels, size, interpolation=cv2.INTER_AREA).mean(axis=2) / 255
        samples[indices.t] = SampledView(np.where(is_surface, depth, np.nan), camera, view.pose, grey, colour_camera)
    if all(sample.grey is None for sample in samples.values()):
        raise recording.bag_index.make_error(f"its images cannot be used. {'. '.join(recording.list_decode_errors())}")
    pairs = [
        (a, b)
        for a, b in zip(times[first_indices], times[second_indices], strict=True)
        if a != b and {a, b} <= samples.keys()
    ]
    return list(samples.values()), [(samples[a], samples[b]) for a, b in pairs]


def _compute_depth_agreement(pairs: ViewPairs, scale: float) -> float:
    """Return the fraction of overlapping points whose depths match in both views, with depth scaled by `scale`."""
    inlier_count = overlap_count = 0
    for first, second in pairs:
        transform = invert_transforms(second.pose) @ first.pose
        # Horizontal surfaces match under any horizontal motion, so they are excluded.
        is_measured, is_inlier = second.compare_depth(
            first.points[np.abs(first.normal_z) < MIN_HORIZONTAL_NORMAL_Z] @ transform[:3, :3].T
            + transform[:3, 3] / scale
        )
        inlier_count, overlap_count = inlier_count + int(is_inlier.sum()), overlap_count + int(is_measured.sum())
    # With too little overlap there is no evidence, so the unscaled depth is accepted.
    return inlier_count / overlap_count if overlap_count > 200 else float(scale == 1)
