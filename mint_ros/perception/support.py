"""Estimates the height of the surface that supports a body: a floor, furniture or a stair tread."""

import math

import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.core.jit import njit
from mint_ros.perception.view import View

MIN_SUPPORT_PIXELS = 4
MAX_CONTACT_GAP_M = 0.2  # from the support up to the lowest visible point of a body that rests on it
HEIGHT_TOLERANCE_M = 0.1  # by which a support may be measured above that point
MAX_STANDING_HEIGHT_M = 2.1
MIN_LYING_LENGTH_M = 1.0
MIN_NORMAL_Z = math.cos(math.radians(30))  # of a horizontal surface
NORMAL_BASELINE_RAD = 0.025  # between the pixels that give a normal


def get_floor_z(view: View, z: float) -> float:
    """Return the highest of `view.storey_heights` that is not above `z`, or -inf."""
    return max((height for height in view.storey_heights if height <= z), default=-math.inf)


def estimate_support(view: View, points: Array, adjacent_heights: Array) -> tuple[float, bool]:
    """Estimate the z of the surface under a body.

    Args:
        view: Gives the fallback heights.
        points: (n, 3) visible points of the body, in the world.
        adjacent_heights: (m,) z of the horizontal surfaces that touch the body.

    Returns:
        The z in m, and whether it is measured. It is assumed when the lower part of the body may be occluded.
    """
    heights, outlier_count = np.sort(points[:, 2]), len(points) // 100
    low_z, top_z = float(heights[outlier_count]), float(heights[-1 - outlier_count])
    offsets = adjacent_heights - low_z
    contacts = np.sort(adjacent_heights[(offsets > -MAX_CONTACT_GAP_M) & (offsets < HEIGHT_TOLERANCE_M)])
    if len(contacts) >= MIN_SUPPORT_PIXELS:
        return float(contacts[len(contacts) // 2]), True
    floor_z = get_floor_z(view, low_z + HEIGHT_TOLERANCE_M)
    if low_z - floor_z < MAX_CONTACT_GAP_M:
        return floor_z, True
    # A long, flat body is lying, so it does not extend down to the floor.
    if math.hypot(*np.ptp(points[:, :2], axis=0)) > max(MIN_LYING_LENGTH_M, 3 * (top_z - low_z)):
        return low_z - HEIGHT_TOLERANCE_M / 2, False
    for z in (floor_z, view.ground_z):
        if top_z - MAX_STANDING_HEIGHT_M < z < low_z + HEIGHT_TOLERANCE_M:
            return z, False
    return low_z, False


def compute_horizontal_heights(
    view: View, camera: Pinhole, depth: Array, is_solid: Array, rows: Array, columns: Array
) -> Array:
    """Return the world z of those of the (n,) pixels that show a horizontal surface from above."""
    intrinsics = np.array([camera.fx, camera.fy, camera.cx, camera.cy], float)
    baseline_px = max(round(NORMAL_BASELINE_RAD * camera.fy), 2)
    up = view.pose[2, :3].astype(float)
    return view.pose[2, 3] + _compute_horizontal_offsets(depth, is_solid, rows, columns, intrinsics, up, baseline_px)


@njit("f8[::1](Array(f4, 2, 'A', readonly=True), b1[:, :], i8[:], i8[:], f8[::1], f8[::1], i8)", cache=True)
def _compute_horizontal_offsets(
    depth: Array, is_solid: Array, rows: Array, columns: Array, intrinsics: Array, up: Array, baseline_px: int
) -> Array:
    """Return the z, relative to the camera, of each pixel that spans a horizontal triangle above or below it.

    `intrinsics` is fx, fy, cx and cy. `up` is the world's z axis in the optical frame.
    """
    fx, fy, cx, cy = intrinsics
    offsets, count = np.empty(len(rows)), 0
    for index in range(len(rows)):
        row, column = rows[index], columns[index]
        left, right, z = column - baseline_px, column + baseline_px, depth[row, column]
        x, y = (column - cx) / fx * z, (row - cy) / fy * z
        offset = x * up[0] + y * up[1] + z * up[2]
        if not is_solid[row, column] or offset >= 0 or left < 0 or right >= depth.shape[1]:
            continue
        for other_row in (row + baseline_px, row - baseline_px):
            if not (0 <= other_row < depth.shape[0] and is_solid[other_row, left] and is_solid[other_row, right]):
                continue
            a, b, slope = depth[other_row, left], depth[other_row, right], (other_row - cy) / fy
            ax, ay, az = (left - cx) / fx * a - x, slope * a - y, a - z
            bx, by, bz = (right - cx) / fx * b - x, slope * b - y, b - z
            nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
            if abs(nx * up[0] + ny * up[1] + nz * up[2]) > MIN_NORMAL_Z * math.sqrt(nx * nx + ny * ny + nz * nz):
                offsets[count] = offset
                count += 1
                break
    return offsets[:count]
