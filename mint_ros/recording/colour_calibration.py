"""Estimate the colour camera's calibration, for drivers that publish the depth camera's calibration with it."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.optimize import least_squares

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.recording.reader import Recording
from mint_ros.recording.transforms import invert_transforms
from mint_ros.recording.validation import SampledView, ViewPairs

# A correction is a (5,) vector: the relative change of the focal length, the shift of the principal point in focal
# lengths (x, y), and the translation of the camera in metres (x, y).
CORRECTION_LIMITS = np.array([0.25, 0.06, 0.06, 0.08, 0.08])
BLUR_SIGMAS_PX = (2.0, 0.8)  # coarse to fine
POINTS_PER_PAIR = 600
MIN_PAIR_COUNT = 8
MIN_ERROR_REDUCTION = 0.2  # the fraction of the photometric error that a correction must remove to be accepted
GREY_NOISE = 0.02


def calibrate_colour_camera(recording: Recording, pairs: ViewPairs) -> str | None:
    """Correct the recording's colour camera if that clearly reduces the error. Return a warning if it was corrected."""
    original = recording.calibrations["colour"]
    # A calibration with distortion coefficients is assumed to be accurate.
    if original.distortion or (correction := _estimate_correction(pairs)) is None:
        return None
    camera = _apply_correction(original.camera, correction)
    recording.correct_colour_camera(camera, correction[3:])
    return (
        f"colour does not line up with depth under its camera_info, so it was mapped with a focal length of "
        f"{camera.fx:.0f} px instead of {original.camera.fx:.0f}, from {100 * np.hypot(*correction[3:]):.1f} cm to one "
        "side. --keep-calibration turns this off"
    )


def _estimate_correction(pairs: ViewPairs) -> Array | None:
    """Return the (5,) correction that minimises the photometric error of `pairs`, or None if none is needed."""
    matches = [match for first, second in pairs if (match := _find_correspondences(first, second))]
    if len(matches) < MIN_PAIR_COUNT:
        return None
    correction = np.zeros(len(CORRECTION_LIMITS))
    for sigma_px in BLUR_SIGMAS_PX:
        observations = [
            [(s.colour_camera, gaussian_filter(s.grey, sigma_px), points) for s, points in match] for match in matches
        ]
        bounds = (-CORRECTION_LIMITS, CORRECTION_LIMITS)
        correction = least_squares(
            _compute_photometric_residuals,
            correction,
            args=(observations,),
            bounds=bounds,
            loss="soft_l1",
            f_scale=GREY_NOISE,
            max_nfev=20,
        ).x
    initial_error, final_error = (
        np.abs(_compute_photometric_residuals(candidate, observations)).mean()
        for candidate in (0 * correction, correction)
    )
    return correction if final_error < (1 - MIN_ERROR_REDUCTION) * initial_error else None


def _apply_correction(camera: Pinhole, correction: Array) -> Pinhole:
    """Return the intrinsics of `camera` after the (5,) `correction`."""
    focal_change, shift_x, shift_y = correction[:3].tolist()
    fx, fy = camera.fx, camera.fy
    return replace(
        camera,
        fx=fx * (1 + focal_change),
        fy=fy * (1 + focal_change),
        cx=camera.cx + shift_x * fx,
        cy=camera.cy + shift_y * fy,
    )


def _find_correspondences(first: SampledView, second: SampledView) -> list[tuple[SampledView, Array]] | None:
    """Return each sample with the (n, 3) points (m, its optical frame) that both observe, or None if too few."""
    if first.grey is None or second.grey is None:
        return None
    transform, points = invert_transforms(second.pose) @ first.pose, first.points.reshape(-1, 3)
    transformed_points = points @ transform[:3, :3].T + transform[:3, 3]
    shared_indices = np.flatnonzero(second.compare_depth(transformed_points)[1])
    shared_indices = shared_indices[:: max(len(shared_indices) // POINTS_PER_PAIR, 1)]
    return (
        [(first, points[shared_indices]), (second, transformed_points[shared_indices])]
        if len(shared_indices) > POINTS_PER_PAIR / 4
        else None
    )


def _compute_photometric_residuals(correction: Array, matches: list[list[tuple[Pinhole, Array, Array]]]) -> Array:
    residuals = []
    for observations in matches:
        intensities = []
        for camera, grey, points in observations:
            c, (x, y, z) = _apply_correction(camera, correction), (points - [*correction[3:], 0]).T
            intensities.append(
                map_coordinates(grey, [y / z * c.fy + c.cy, x / z * c.fx + c.cx], order=1, mode="nearest")
            )
        # Exposure may have changed
        residuals.append(intensities[0] - intensities[1] - np.mean(intensities[0] - intensities[1]))
    return np.concatenate(residuals)
