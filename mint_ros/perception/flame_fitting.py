"""Fit a sphere to flames from a single, possibly partial, view."""

import math
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit

RADII_M = np.geomspace(0.2, 1.6, 40)  # the candidate flame radii
DEFAULT_RADIUS_M = 0.6


@dataclass(frozen=True)
class FlameSphere:
    """The largest sphere of flame that is consistent with a view."""

    centre: Array  # (3,) m
    radius: float  # m
    radius_uncertainty: float  # m, the width of the range of plausible radii
    is_spherical: bool = True  # a single sphere explains the view


def fit_sphere(
    camera_position: Array, points: Array, noise: Array, tangent_rays: Array, pixel_rad: float
) -> FlameSphere:
    """Fit a sphere to (n, 3) surface points with (n,) range noise, in m, and (m, 3) unit tangent rays (map frame).

    A small patch fits spheres of many radii. Each of RADII_M is fitted, and the largest plausible one is returned.
    """
    offsets, zeros = points - camera_position, np.zeros(len(tangent_rays))
    ranges = np.linalg.norm(offsets, axis=1)
    rays, lateral_sigma = (
        np.concatenate([offsets / ranges[:, None], tangent_rays]),
        0.01 + 0.4 * pixel_rad * ranges.mean(),
    )
    centres, costs = _fit_centres(
        offsets.mean(axis=0), rays, np.append(ranges, zeros), np.append(noise, zeros), lateral_sigma, RADII_M
    )
    best_index = int(np.argmin(costs))
    # Real flames are not spherical: the worse the best fit, the wider the range of plausible radii.
    reduced_chi2 = costs[best_index] / (len(points) + len(tangent_rays))
    max_cost = costs[best_index] + 12 * max(1.0, reduced_chi2)
    plausible = np.flatnonzero(costs <= max_cost)
    low, high = plausible[0], plausible[-1]
    # The true radius lies between two candidates, so add half a step.
    next_index = min(high + 1, len(RADII_M) - 1)
    radius = float(RADII_M[high] + RADII_M[next_index]) / 2
    return FlameSphere(
        camera_position + (centres[high] + centres[next_index]) / 2,
        radius,
        radius - float(RADII_M[low] - noise.mean()),
        bool(reduced_chi2 < 4),
    )


def fit_sphere_to_cone(camera_position: Array, rays: Array, free_range_m: float) -> FlameSphere:
    """Return a sphere that fills the cone of the (n, 3) unit `rays` (map frame) and lies beyond `free_range_m`.

    Its scale is assumed. Its keep-out still reaches the drone before the flames' half-angle reaches 30 degrees,
    which is the lethal boundary of a fire of any size.
    """
    axis = rays.mean(axis=0)
    for step in range(2, 20):  # converge on the axis of the minimum enclosing cone
        axis += (rays[np.argmin(rays @ axis)] - axis) / (step + 1)
    axis /= np.linalg.norm(axis)
    half_angle = min(math.acos(min(float((rays @ axis).min()), 1.0)) + 0.01, math.radians(45))
    sine = math.sin(half_angle)
    distance = max(free_range_m / (1 - sine), DEFAULT_RADIUS_M / sine)
    return FlameSphere(camera_position + axis * distance, distance * sine, math.inf)


def fit_sphere_to_outline(camera_position: Array, points: Array) -> FlameSphere:
    """Return a sphere as wide as the (n, 3) `points` (m, map frame) of flames, which lie in a plane facing the camera.

    The radius is limited to the range of RADII_M, and the sphere's near side is in that plane.
    """
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = float(np.clip(np.linalg.norm(points - centre, axis=1).max(), RADII_M[0], RADII_M[-1]))
    direction = (centre - camera_position) / math.dist(centre, camera_position)
    return FlameSphere(centre + radius * direction, radius, math.inf)


@njit("f8(f8[::1], f8, f8[::1], f8, f8, f8, f8[::1])", cache=True, inline="always")
def _compute_residual(
    centre: Array, radius: float, ray: Array, range_m: float, noise: float, lateral_sigma: float, gradient: Array
) -> float:
    """Return one ray's residual in standard deviations, and write its (3,) gradient by `centre` to `gradient`.

    The ray hit the flames at `range_m`, or is tangent to them if that is 0. Range is noisy but bearing is not, so
    they have separate standard deviations: a shared one would shrink distant flames.
    """
    axial_distance = centre[0] * ray[0] + centre[1] * ray[1] + centre[2] * ray[2]
    for k in range(3):
        gradient[k] = centre[k] - axial_distance * ray[k]
    lateral_distance = math.sqrt(gradient[0] ** 2 + gradient[1] ** 2 + gradient[2] ** 2) + 1e-9
    if range_m == 0 or lateral_distance > radius:
        for k in range(3):
            gradient[k] /= lateral_distance * lateral_sigma
        return (lateral_distance - radius) / lateral_sigma + (range_m > 0)
    half_chord = max(math.sqrt(radius**2 - lateral_distance**2), 0.1 * radius)
    sigma = math.hypot(noise, 0.01 * lateral_distance / half_chord)
    for k in range(3):
        gradient[k] = (ray[k] + gradient[k] / half_chord) / sigma
    return (axial_distance - half_chord - range_m) / sigma


@njit("Tuple((f8[:, ::1], f8[::1]))(f8[::1], f8[:, ::1], f8[::1], f8[::1], f8, f8[::1])", cache=True)
def _fit_centres(
    centroid: Array, rays: Array, ranges: Array, noise: Array, lateral_sigma: float, radii: Array
) -> tuple[Array, Array]:
    """Return the (k, 3) best centres (m, from the camera) and (k,) chi-squares for the `radii`, by Gauss-Newton."""
    centres, costs = np.empty((len(radii), 3)), np.full(len(radii), np.inf)
    distance = math.sqrt((centroid**2).sum())
    hessian, rhs, gradient = np.empty((3, 3)), np.empty(3), np.empty(3)
    for index, radius in enumerate(radii):
        centre = centroid * (1 + 0.8 * radius / distance)  # behind the visible surface
        for _ in range(10):
            hessian[:], rhs[:], cost = 0.0, 0.0, 0.0
            for i in range(len(rays)):
                residual = _compute_residual(centre, radius, rays[i], ranges[i], noise[i], lateral_sigma, gradient)
                weight = 1.0 if abs(residual) < 2 else 2 / abs(residual)  # Huber
                cost += residual**2 if abs(residual) < 2 else 4 * abs(residual) - 4
                for k in range(3):
                    rhs[k] -= weight * residual * gradient[k]
                    for m in range(3):
                        hessian[k, m] += weight * gradient[k] * gradient[m]
            if cost < costs[index]:
                centres[index], costs[index] = centre, cost
            for k in range(3):
                hessian[k, k] += 10.0  # damping, for unconstrained directions
            delta = np.linalg.solve(hessian, rhs)
            centre += delta
            if np.abs(delta).max() < 0.003:
                break
    return centres, costs
