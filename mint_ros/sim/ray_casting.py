"""The ray caster behind the depth and thermal cameras, and the smoke along any camera's rays.

Each shape is tested only against the pixels that its bounding box covers, in loops that vectorise. A ray's
direction has unit length along the optical axis, so distance along it is depth as a camera reports it.
"""

import math
from typing import NamedTuple

import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.core.jit import njit
from mint_ros.sim.raycast_scene import RaycastScene
from mint_ros.sim.solid_geometry import CLUSTER_SIZE, compute_cross, compute_dot, get_relative_vertices

NEAR_PLANE_M = 1e-3
EDGE_TOLERANCE_PX = 1e-4  # a pixel on a shared edge belongs to both triangles
HEATING_RANGE_RADII = 1.5  # surfaces within this many flame radii of a fire's centre are heated
MAX_HEATING_CELSIUS = 250.0  # the temperature rise of a surface that touches the flames

ZERO, ONE, EPSILON = np.float32(0), np.float32(1), np.float32(1e-9)
# No "ninf" or "nnan": the images hold infinities.
kernel = njit(cache=True, error_model="numpy", fastmath={"nsz", "arcp", "contract", "reassoc"})


class Rays(NamedTuple):
    """A ray for each pixel, in float32."""

    origin: Array  # (3,) m
    directions: Array  # (3, h, w) in the world frame
    inverse_directions: Array  # (3, h, w) 1 / directions
    projection: Array  # (3, 3) from an offset in the world to (column * depth, row * depth, depth)


def build_camera_rays(camera: Pinhole, pose: Array) -> Rays:
    """Return the rays of `camera` at `pose`, the (4, 4) transform from its optical frame to the building frame."""
    intrinsics = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    projection = intrinsics @ pose[:3, :3].T
    directions, inverse_directions = _compute_directions(
        np.linalg.inv(projection).astype(np.float32), camera.height, camera.width
    )
    return Rays(pose[:3, 3].astype(np.float32), directions, inverse_directions, projection.astype(np.float32))


@kernel
def _compute_directions(unprojection: Array, height: int, width: int) -> tuple[Array, Array]:
    directions = np.empty((3, height, width), np.float32)
    inverse_directions = np.empty_like(directions)
    for axis in range(3):
        step = unprojection[axis, 0]
        for row in range(height):
            row_start = unprojection[axis, 1] * np.float32(row) + unprojection[axis, 2]
            for column in range(width):
                component = row_start + step * np.float32(column)
                component = component if abs(component) > EPSILON else EPSILON
                directions[axis, row, column] = component
                inverse_directions[axis, row, column] = ONE / component
    return directions, inverse_directions


@kernel
def cast_rays(world: RaycastScene, rays: Rays) -> tuple[Array, Array]:
    """Return the (h, w) depth (m) and temperature (°C) of the first surface on each ray, ignoring smoke."""
    depth = np.empty(rays.directions.shape[1:], np.float32)
    celsius = np.empty_like(depth)
    _draw_boundary(world, rays, depth, celsius)
    for index in find_in_view(world.boxes, 0.0, rays):
        _draw_box(world.boxes[index], rays, depth, celsius)
    if len(world.triangles):
        _draw_triangles(world, rays, depth, celsius)
    for index in find_in_view(world.capsules, world.capsules[:, 6].max() if len(world.capsules) else 0.0, rays):
        capsule = world.capsules[index]
        _draw_capsule(capsule[0:3], capsule[3:6], capsule[6], capsule[7], rays, depth, celsius)
    for flame in world.flames:
        _heat_surfaces(flame, rays, depth, celsius)
    for flame in world.flames:
        _draw_capsule(flame[:3], flame[:3], flame[3], flame[4], rays, depth, celsius)
    return depth, celsius


@kernel
def compute_optical_depth(smoke: Array, rays: Rays, depth: Array) -> Array:
    """Return the (h, w) integral of the (n, 7) `smoke` boxes' extinction along each ray, up to `depth` (m)."""
    optical_depths = np.zeros_like(depth)
    for box in smoke:
        low, high = _get_relative_corners(box, rays.origin)
        top, bottom, left, right = _compute_box_window(low, high, rays)
        density = box[6]
        for row in range(top, bottom):
            for column in range(left, right):
                entry_depth, exit_depth = _intersect_slabs(low, high, rays.inverse_directions, row, column)
                overlap_depth = max(min(exit_depth, depth[row, column]) - entry_depth, ZERO)
                optical_depths[row, column] += density * overlap_depth * _compute_ray_norm(rays.directions, row, column)
    return optical_depths


@kernel
def compute_smoke_depth(smoke: Array, rays: Rays, depth: Array, threshold: float) -> Array:
    """Return the (h, w) depth (m) at which the optical depth reaches `threshold`; inf if the ray ends
    at `depth` first.
    """
    optical_depths = compute_optical_depth(smoke, rays, depth)
    opaque_depths = np.full(depth.shape, np.inf, np.float32)
    spans = np.empty((len(smoke), 2), np.float32)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            if optical_depths[row, column] < threshold:
                continue
            for index in range(len(smoke)):
                low, high = _get_relative_corners(smoke[index], rays.origin)
                spans[index, 0], spans[index, 1] = _intersect_slabs(low, high, rays.inverse_directions, row, column)
            # Integrate from one box face to the next: the density is constant between faces.
            current_depth, remaining, end_depth = (
                ZERO,
                threshold / _compute_ray_norm(rays.directions, row, column),
                depth[row, column],
            )
            while current_depth < end_depth:
                density, next_face_depth = ZERO, end_depth
                for index in range(len(smoke)):
                    if current_depth < spans[index, 0]:
                        next_face_depth = min(next_face_depth, spans[index, 0])
                    elif current_depth < spans[index, 1]:
                        density, next_face_depth = density + smoke[index, 6], min(next_face_depth, spans[index, 1])
                if density * (next_face_depth - current_depth) >= remaining:
                    current_depth += remaining / density
                    break
                current_depth, remaining = next_face_depth, remaining - density * (next_face_depth - current_depth)
            opaque_depths[row, column] = current_depth
    return opaque_depths


@kernel
def find_in_view(shapes: Array, margin: float, rays: Rays) -> Array:
    """Return the indices of the `shapes` within `margin` (m) of the frustum.

    Columns 0 to 5 are opposite box corners.
    """
    height, width = rays.directions.shape[1:]
    column_axis, row_axis, depth_axis = rays.projection[0], rays.projection[1], rays.projection[2]
    is_visible = np.ones(len(shapes), np.bool_)
    for plane_normal in (
        column_axis,
        np.float32(width) * depth_axis - column_axis,
        row_axis,
        np.float32(height) * depth_axis - row_axis,
    ):
        x, y, z = plane_normal
        min_projection = (plane_normal * rays.origin).sum() - (margin + NEAR_PLANE_M) * np.sqrt(x * x + y * y + z * z)
        for i in range(len(shapes)):
            max_projection = max(x * shapes[i, 0], x * shapes[i, 3]) + max(y * shapes[i, 1], y * shapes[i, 4])
            is_visible[i] &= max_projection + max(z * shapes[i, 2], z * shapes[i, 5]) >= min_projection
    return np.flatnonzero(is_visible)


@kernel
def _draw_boundary(world: RaycastScene, rays: Rays, depth: Array, celsius: Array) -> None:
    x, y, z = rays.origin[0], rays.origin[1], rays.origin[2]
    east, north, up = world.size[0] - x, world.size[1] - y, world.size[2] - z
    floor, walls, ceiling = world.boundary_celsius[0], world.boundary_celsius[1], world.boundary_celsius[2]
    inverse_directions = rays.inverse_directions
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            ix, iy, iz = (
                inverse_directions[0, row, column],
                inverse_directions[1, row, column],
                inverse_directions[2, row, column],
            )
            wall_depth = min(max(-x * ix, east * ix), max(-y * iy, north * iy))
            horizontal_plane_depth = max(-z * iz, up * iz)
            depth[row, column] = max(min(wall_depth, horizontal_plane_depth), ZERO)
            celsius[row, column] = walls if wall_depth < horizontal_plane_depth else (floor if iz < 0 else ceiling)


@kernel
def _draw_box(box: Array, rays: Rays, depth: Array, celsius: Array) -> None:
    low, high = _get_relative_corners(box, rays.origin)
    top, bottom, left, right = _compute_box_window(low, high, rays)
    surface_celsius, inverse_directions = box[6], rays.inverse_directions
    for row in range(top, bottom):
        for column in range(left, right):
            entry_depth, exit_depth = _intersect_slabs(low, high, inverse_directions, row, column)
            if (entry_depth <= exit_depth) & (entry_depth < depth[row, column]):
                depth[row, column] = entry_depth
                celsius[row, column] = surface_celsius


@kernel
def _draw_triangles(world: RaycastScene, rays: Rays, depth: Array, celsius: Array) -> None:
    """Rasterise both sides of each triangle, in homogeneous pixel coordinates so that none needs clipping."""
    height, width = depth.shape
    origin = (np.float64(rays.origin[0]), np.float64(rays.origin[1]), np.float64(rays.origin[2]))
    for cluster in find_in_view(world.cluster_bounds, 0.0, rays):
        for index in range(cluster * CLUSTER_SIZE, min((cluster + 1) * CLUSTER_SIZE, len(world.triangles))):
            a, b, c = get_relative_vertices(world.triangles, index, origin)
            a, b, c = _project_offset(a, rays), _project_offset(b, rays), _project_offset(c, rays)
            top, bottom = 0.0, height - 1.0
            if min(a[2], b[2], c[2]) > 0:
                rows = (a[1] / a[2], b[1] / b[2], c[1] / c[2])
                top, bottom = (
                    max(top, np.ceil(min(rows) - EDGE_TOLERANCE_PX)),
                    min(bottom, max(rows) + EDGE_TOLERANCE_PX),
                )
            # Each edge function is linear in (column, row, 1). Divided by `determinant`, all three are non-negative
            # inside the triangle, and their sum is 1 / depth.
            edges = (compute_cross(b, c), compute_cross(c, a), compute_cross(a, b))
            determinant = compute_dot(a, edges[0])
            if top > bottom or max(a[2], b[2], c[2]) <= 0 or determinant == 0:
                continue
            slope = (edges[0][0] + edges[1][0] + edges[2][0]) / determinant
            for row in range(int(top), int(bottom) + 1):
                left, right, intercept = 0.0, width - 1.0, 0.0
                for edge in edges:
                    step, start = edge[0] / determinant, (edge[1] * row + edge[2]) / determinant
                    intercept += start
                    start += EDGE_TOLERANCE_PX * (abs(step) + abs(edge[1] / determinant))
                    if step > 0:
                        left = max(left, -start / step)
                    elif step < 0:
                        right = min(right, -start / step)
                    elif start < 0:
                        right = -1.0
                for column in range(_clamp_pixel_index(np.ceil(left), width), _clamp_pixel_index(right + 1, width)):
                    hit_depth = ONE / np.float32(intercept + slope * column)
                    if (hit_depth > ZERO) & (hit_depth < depth[row, column]):
                        depth[row, column] = hit_depth
                        celsius[row, column] = world.boundary_celsius[3]


@kernel
def _project_offset(offset: tuple, rays: Rays) -> tuple[float, float, float]:
    return _project_corner(offset, offset, 0, rays.projection)


@kernel
def _draw_capsule(
    start: Array, end: Array, radius: float, surface_celsius: float, rays: Rays, depth: Array, celsius: Array
) -> None:
    # Use float64: in float32, rounding corrupts the silhouette of a thin, distant shape.
    ax, ay, az = (
        np.float64(start[0] - rays.origin[0]),
        np.float64(start[1] - rays.origin[1]),
        np.float64(start[2] - rays.origin[2]),
    )
    ux, uy, uz = np.float64(end[0] - start[0]), np.float64(end[1] - start[1]), np.float64(end[2] - start[2])
    low = (ax + min(ux, 0) - radius, ay + min(uy, 0) - radius, az + min(uz, 0) - radius)
    high = (ax + max(ux, 0) + radius, ay + max(uy, 0) + radius, az + max(uz, 0) + radius)
    top, bottom, left, right = _compute_box_window(low, high, rays)
    length = math.sqrt(ux * ux + uy * uy + uz * uz)
    if length > 0:
        ux, uy, uz = ux / length, uy / length, uz / length
    au = ax * ux + ay * uy + az * uz
    constant_term = ax * ax + ay * ay + az * az - au * au - radius * radius
    for row in range(top, bottom):
        for column in range(left, right):
            dx, dy, dz = (
                rays.directions[0, row, column],
                rays.directions[1, row, column],
                rays.directions[2, row, column],
            )
            dd, du = np.float64(dx) * dx + np.float64(dy) * dy + np.float64(dz) * dz, dx * ux + dy * uy + dz * uz
            # The ray's entry into the infinite cylinder selects the sphere along the segment that it hits first.
            a, b = max(dd - du * du, 1e-12), dx * ax + dy * ay + dz * az - du * au
            discriminant = b * b - a * constant_term
            if discriminant < 0:
                continue
            axial_offset = min(max((b - math.sqrt(discriminant)) / a * du - au, 0.0), length)
            cx, cy, cz = ax + axial_offset * ux, ay + axial_offset * uy, az + axial_offset * uz
            b = dx * cx + dy * cy + dz * cz
            discriminant = b * b - dd * (cx * cx + cy * cy + cz * cz - radius * radius)
            if discriminant >= 0:
                hit_depth = (b - math.sqrt(discriminant)) / dd
                if 0 < hit_depth < depth[row, column]:
                    depth[row, column] = hit_depth
                    celsius[row, column] = surface_celsius


@kernel
def _heat_surfaces(flame: Array, rays: Rays, depth: Array, celsius: Array) -> None:
    x, y, z = flame[0] - rays.origin[0], flame[1] - rays.origin[1], flame[2] - rays.origin[2]
    radius, heating_range = flame[3], flame[3] * np.float32(HEATING_RANGE_RADII)
    top, bottom, left, right = compute_sphere_window(x, y, z, heating_range, rays)
    for row in range(top, bottom):
        for column in range(left, right):
            dx = rays.directions[0, row, column] * depth[row, column] - x
            dy = rays.directions[1, row, column] * depth[row, column] - y
            dz = rays.directions[2, row, column] * depth[row, column] - z
            proximity = min(
                max((heating_range - np.sqrt(dx * dx + dy * dy + dz * dz)) / (heating_range - radius), ZERO), ONE
            )
            celsius[row, column] += np.float32(MAX_HEATING_CELSIUS) * proximity * proximity


@kernel
def _get_relative_corners(box: Array, origin: Array) -> tuple[tuple, tuple]:
    x, y, z = origin[0], origin[1], origin[2]
    return (box[0] - x, box[1] - y, box[2] - z), (box[3] - x, box[4] - y, box[5] - z)


@kernel
def _compute_ray_norm(directions: Array, row: int, column: int) -> float:
    x, y, z = directions[0, row, column], directions[1, row, column], directions[2, row, column]
    return np.sqrt(x * x + y * y + z * z)


@kernel
def _intersect_slabs(low: tuple, high: tuple, inverse_directions: Array, row: int, column: int) -> tuple:
    """Return the depths at which a ray enters and exits a box. It misses the box if entry exceeds exit."""
    x0, x1 = low[0] * inverse_directions[0, row, column], high[0] * inverse_directions[0, row, column]
    y0, y1 = low[1] * inverse_directions[1, row, column], high[1] * inverse_directions[1, row, column]
    z0, z1 = low[2] * inverse_directions[2, row, column], high[2] * inverse_directions[2, row, column]
    return max(min(x0, x1), min(y0, y1), min(z0, z1), ZERO), min(max(x0, x1), max(y0, y1), max(z0, z1))


@kernel
def compute_sphere_window(x: float, y: float, z: float, radius: float, rays: Rays) -> tuple:
    """Return the top, bottom, left and right pixel bounds of a sphere at offset (x, y, z) from the camera."""
    return _compute_box_window((x - radius, y - radius, z - radius), (x + radius, y + radius, z + radius), rays)


@kernel
def _compute_box_window(low: tuple, high: tuple, rays: Rays) -> tuple:
    """Return the top, bottom, left and right pixel bounds of a box; unsigned, so that loops vectorise."""
    height, width = rays.directions.shape[1:]
    top, bottom, left, right = np.inf, -np.inf, np.inf, -np.inf
    if (low[0] < NEAR_PLANE_M and low[1] < NEAR_PLANE_M and low[2] < NEAR_PLANE_M) and min(high) > -NEAR_PLANE_M:
        return np.uint64(0), np.uint64(height), np.uint64(0), np.uint64(width)
    for corner in range(8):
        u, v, z = _project_corner(low, high, corner, rays.projection)
        if z >= NEAR_PLANE_M:
            top, bottom, left, right = min(top, v / z), max(bottom, v / z), min(left, u / z), max(right, u / z)
            continue
        for axis in range(3):  # for a corner behind the camera, clip its edges to the near plane
            u1, v1, z1 = _project_corner(low, high, corner ^ (1 << axis), rays.projection)
            if z1 >= NEAR_PLANE_M:
                fraction = (NEAR_PLANE_M - z) / (z1 - z)
                column, row = (u + fraction * (u1 - u)) / NEAR_PLANE_M, (v + fraction * (v1 - v)) / NEAR_PLANE_M
                top, bottom, left, right = min(top, row), max(bottom, row), min(left, column), max(right, column)
    if right < 0 or left > width:
        bottom = -np.inf
    return (
        _clamp_pixel_index(top, height),
        _clamp_pixel_index(bottom + 2, height),
        _clamp_pixel_index(left, width),
        _clamp_pixel_index(right + 2, width),
    )


@kernel
def _project_corner(low: tuple, high: tuple, corner: int, projection: Array) -> tuple[float, float, float]:
    x = np.float64(high[0] if corner & 1 else low[0])
    y = np.float64(high[1] if corner & 2 else low[1])
    z = np.float64(high[2] if corner & 4 else low[2])
    return (
        projection[0, 0] * x + projection[0, 1] * y + projection[0, 2] * z,
        projection[1, 0] * x + projection[1, 1] * y + projection[1, 2] * z,
        projection[2, 0] * x + projection[2, 1] * y + projection[2, 2] * z,
    )


@kernel
def _clamp_pixel_index(coordinate: float, size: int) -> np.uint64:
    return np.uint64(min(max(coordinate, 0.0), size))
