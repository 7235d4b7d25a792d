"""Distinguish a person from an appliance at body temperature, by shape.

An appliance is modelled as an upright box of any size: its outline is convex and its faces are flat.
A person's outline is concave, and their surface fits no box. If the two tests disagree, or the view is too
coarse or too partial, the shape is not classified.
"""

import math

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.perception.bounding_capsule import MAX_BODY_LENGTH_M, BoundingCapsule

PERSON_SCORE, APPLIANCE_SCORE = 0.97, 0.02
MAX_BOX_RESIDUAL_M = 0.03  # RMS along the rays
MAX_POINTS = 200


def compute_concavity(foreground: Array, background: Array) -> float:
    """Return the number of `background` pixels in the convex hull of `foreground`, per foreground pixel.

    Both are (n, 2) int32 pixel coordinates. Pixels that occlude the object belong in neither. A convex solid gives
    exactly 0 at any resolution.
    """
    hull = cv2.convexHull(foreground)[:, 0].astype(np.float64)
    if len(hull) < 3:
        return 0.0
    edges = hull - np.concatenate([hull[-1:], hull[:-1]])
    inward_normals = np.array([-edges[:, 1], edges[:, 0]])
    is_inside = (background @ inward_normals >= (hull * inward_normals.T).sum(axis=1)).all(axis=1)
    return np.count_nonzero(is_inside) / len(foreground)


def compute_box_residual(rays: Array, depth: Array, noise_m: float) -> tuple[float, float]:
    """Return lower and upper bounds on the RMS residual (m) of the best upright box, excluding depth noise.

    `rays` is (n, 3), in the world frame, per metre of depth. `depth` is (n,), in m.
    """
    stride = -(-len(depth) // MAX_POINTS)
    rays, depth = np.ascontiguousarray(rays[::stride]), depth[::stride].astype(np.float64)
    degrees_of_freedom = max(len(depth) - 4, 1)
    excess_variance = _minimize_box_cost(rays, depth) / degrees_of_freedom - noise_m**2
    standard_error = noise_m**2 * (math.sqrt(2 / degrees_of_freedom) + 0.05)
    return math.sqrt(max(excess_variance - 3 * standard_error, 0)), math.sqrt(
        max(excess_variance + 2 * standard_error, 0)
    )


def classify_shape(
    body: BoundingCapsule,
    pixel_count: int,
    area_m2: float,
    is_fully_visible: bool,
    concavity: float,
    residual_bounds: tuple[float, float],
) -> float | None:
    """Return the probability that the segment is a person, or None if the view is inconclusive."""
    min_residual, max_residual = residual_bounds
    # A standing person is nearly flat from the front, so a high concavity lowers the residual threshold.
    if (
        concavity * pixel_count >= 4
        and concavity >= 0.06
        and min_residual > (MAX_BOX_RESIDUAL_M if concavity < 0.15 else MAX_BOX_RESIDUAL_M * 2 / 3)
    ):
        span = max(body.length, body.height)
        return PERSON_SCORE if 0.6 <= span <= MAX_BODY_LENGTH_M + 0.3 and body.width < 1.5 and area_m2 > 0.1 else None
    if concavity > 0.02 or min_residual > MAX_BOX_RESIDUAL_M:
        return None
    # A part of a person, such as a back, can be convex and fairly flat: the smaller it is, the flatter it must be.
    if area_m2 >= 0.12 and max_residual < (
        MAX_BOX_RESIDUAL_M if is_fully_visible or area_m2 >= 0.3 else MAX_BOX_RESIDUAL_M / 2
    ):
        return APPLIANCE_SCORE
    # At long range noise masks the residual, so use the outline. Only a person standing side-on is also convex.
    is_slender = body.height > 1.2 and body.length < 0.9
    return APPLIANCE_SCORE if is_fully_visible and concavity == 0 and pixel_count >= 40 and not is_slender else None


@njit("float64(float64[:, ::1], float64[::1], float64)", cache=True)
def _compute_box_cost(rays: Array, depth: Array, yaw: float) -> float:
    """Return the sum of squared depth errors of the best box at `yaw`, by alternately fitting a top and two sides."""
    count = len(depth)
    slope = np.empty((count, 3))  # each ray's component along each face's normal
    slope[:, 0] = rays[:, 0] * math.cos(yaw) + rays[:, 1] * math.sin(yaw)
    slope[:, 1] = rays[:, 1] * math.cos(yaw) - rays[:, 0] * math.sin(yaw)
    slope[:, 2] = rays[:, 2]
    offset = np.zeros(3)  # from the camera to each face's plane; 0 if the face is not visible
    for face in range(3):
        if slope[:, face].sum() < 0:
            slope[:, face] *= -1
        if slope[:, face].min() > 0.01:
            offset[face] = (slope[:, face] * depth).min()
    best_cost = np.inf
    for _ in range(8):
        cost, numerator, denominator = 0.0, np.zeros(3), np.zeros(3)
        for i in range(count):
            # A ray enters a box through the last of the planes that it crosses.
            entry_depth, hit_face = 0.0, -1
            for face in range(3):
                if offset[face] > 0 and offset[face] > entry_depth * slope[i, face]:
                    entry_depth, hit_face = offset[face] / slope[i, face], face
            cost += (depth[i] - entry_depth) ** 2
            if hit_face >= 0:
                numerator[hit_face] += depth[i] / slope[i, hit_face]
                denominator[hit_face] += 1 / slope[i, hit_face] ** 2
        if cost > 0.99 * best_cost:
            return min(cost, best_cost)
        best_cost = cost
        for face in range(3):
            if denominator[face] > 0:
                offset[face] = numerator[face] / denominator[face]
    return best_cost


@njit("float64(float64[:, ::1], float64[::1])", cache=True)
def _minimize_box_cost(rays: Array, depth: Array) -> float:
    """Return the minimum of `_compute_box_cost` over yaw, by a coarse grid search and then step halving."""
    step, best_cost, best_yaw = math.pi / 24, np.inf, 0.0
    for index in range(12):
        cost = _compute_box_cost(rays, depth, index * step)
        if cost < best_cost:
            best_cost, best_yaw = cost, index * step
    for _ in range(4):
        step /= 2
        for yaw in (best_yaw - step, best_yaw + step):
            cost = _compute_box_cost(rays, depth, yaw)
            if cost < best_cost:
                best_cost, best_yaw = cost, yaw
    return best_cost
