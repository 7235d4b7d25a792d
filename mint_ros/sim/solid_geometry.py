"""Distance and ray queries on boxes and two-sided triangles. Lengths are metres, in the building's frame."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit

CLUSTER_SIZE = 32  # consecutive triangles that share one bounding box
EDGE_TOLERANCE = 1e-9  # barycentric; a ray along a shared edge hits both triangles

kernel = njit(cache=True, error_model="numpy")


class SolidGeometry(NamedTuple):
    """Contiguous float64 arrays. Use `build_solid_geometry`."""

    boxes: Array  # (n, 6) min corner, max corner
    triangles: Array  # (m, 3, 3) vertices
    cluster_bounds: Array  # (ceil(m / CLUSTER_SIZE), 6) min corner, max corner


def build_solid_geometry(boxes: Array, triangles: Array) -> SolidGeometry:
    """Index (n, 2, 3) box corners and (m, 3, 3) triangles. The triangles are reordered so that clusters are compact."""
    triangles = np.array(triangles[KDTree(triangles.mean(axis=1)).indices], float)
    starts = np.arange(0, len(triangles), CLUSTER_SIZE)
    bounds = [np.minimum.reduceat(triangles.min(axis=1), starts), np.maximum.reduceat(triangles.max(axis=1), starts)]
    return SolidGeometry(np.array(boxes, float).reshape(-1, 6), triangles, np.hstack(bounds))


@kernel
def compute_clearance(geometry: SolidGeometry, point: Array, max_distance: float) -> float:
    """Return the distance from the (3,) point to the nearest surface, at most `max_distance`; 0 inside a box."""
    nearest = max_distance**2
    for index in range(len(geometry.boxes)):
        nearest = min(nearest, _compute_squared_box_distance(geometry.boxes, index, point))
    for cluster in range(len(geometry.cluster_bounds)):
        if _compute_squared_box_distance(geometry.cluster_bounds, cluster, point) < nearest:
            for index in _get_cluster_range(geometry, cluster):
                nearest = min(nearest, _compute_squared_triangle_distance(geometry.triangles, index, _to_tuple(point)))
    return math.sqrt(nearest)


@kernel
def find_nearby_shapes(geometry: SolidGeometry, point: Array, radius: float) -> tuple[Array, Array]:
    """Return the indices of the boxes, and of the triangles, within `radius` of the (3,) point."""
    is_box_near, is_triangle_near = np.zeros(len(geometry.boxes), np.bool_), np.zeros(len(geometry.triangles), np.bool_)
    for index in range(len(geometry.boxes)):
        is_box_near[index] = _compute_squared_box_distance(geometry.boxes, index, point) <= radius**2
    for cluster in range(len(geometry.cluster_bounds)):
        if _compute_squared_box_distance(geometry.cluster_bounds, cluster, point) <= radius**2:
            for index in _get_cluster_range(geometry, cluster):
                squared_distance = _compute_squared_triangle_distance(geometry.triangles, index, _to_tuple(point))
                is_triangle_near[index] = squared_distance <= radius**2
    return np.flatnonzero(is_box_near), np.flatnonzero(is_triangle_near)


@kernel
def cast_ray(geometry: SolidGeometry, origin: Array, direction: Array) -> float:
    """Return the distance to the first surface in multiples of the (3,) `direction`, or inf; 0 inside a box."""
    nearest = np.inf
    for index in range(len(geometry.boxes)):
        nearest = min(nearest, _intersect_box(geometry.boxes, index, origin, direction))
    for cluster in range(len(geometry.cluster_bounds)):
        if _intersect_box(geometry.cluster_bounds, cluster, origin, direction) < nearest:
            for index in _get_cluster_range(geometry, cluster):
                nearest = min(nearest, _intersect_triangle(geometry.triangles, index, origin, direction))
    return nearest


def has_line_of_sight(geometry: SolidGeometry, start: Array, end: Array) -> bool:
    """Return whether the segment between two (3,) points crosses no surface."""
    return cast_ray(geometry, np.array(start, float), np.subtract(end, start, dtype=float)) > 1


@kernel
def clear_near_triangles(is_free: Array, axes: tuple, triangles: Array, margin: float) -> None:
    """Set the (x, y, z) grid `is_free` to False within `margin` of a triangle. `axes` are its 3 coordinate arrays."""
    first, last = np.empty(3, np.int64), np.empty(3, np.int64)
    for index in range(len(triangles)):
        for axis in range(3):
            first[axis] = np.searchsorted(axes[axis], triangles[index, :, axis].min() - margin)
            last[axis] = np.searchsorted(axes[axis], triangles[index, :, axis].max() + margin, side="right")
        for i in range(first[0], last[0]):
            for j in range(first[1], last[1]):
                for k in range(first[2], last[2]):
                    if is_free[i, j, k]:
                        point = (axes[0][i], axes[1][j], axes[2][k])
                        is_free[i, j, k] = _compute_squared_triangle_distance(triangles, index, point) > margin**2


@kernel
def _get_cluster_range(geometry: SolidGeometry, cluster: int) -> range:
    return range(cluster * CLUSTER_SIZE, min((cluster + 1) * CLUSTER_SIZE, len(geometry.triangles)))


@kernel
def _compute_squared_box_distance(boxes: Array, index: int, point: Array) -> float:
    total = 0.0
    for axis in range(3):
        total += max(boxes[index, axis] - point[axis], point[axis] - boxes[index, axis + 3], 0.0) ** 2
    return total


@kernel
def _compute_squared_triangle_distance(triangles: Array, index: int, point: tuple) -> float:
    a, b, c = get_relative_vertices(triangles, index, point)
    normal = compute_cross(subtract_vectors(b, a), subtract_vectors(c, a))
    if (
        min(
            compute_dot(compute_cross(a, b), normal),
            compute_dot(compute_cross(b, c), normal),
            compute_dot(compute_cross(c, a), normal),
        )
        > 0
    ):
        return compute_dot(a, normal) ** 2 / compute_dot(normal, normal)  # the point projects into the triangle
    nearest = np.inf
    for start, end in ((a, b), (b, c), (c, a)):
        edge = subtract_vectors(end, start)
        fraction = min(max(-compute_dot(start, edge) / compute_dot(edge, edge), 0.0), 1.0)
        closest = (start[0] + fraction * edge[0], start[1] + fraction * edge[1], start[2] + fraction * edge[2])
        nearest = min(nearest, compute_dot(closest, closest))
    return nearest


@kernel
def _intersect_box(boxes: Array, index: int, origin: Array, direction: Array) -> float:
    entry_distance, exit_distance = 0.0, np.inf
    for axis in range(3):
        step = direction[axis] or 1e-12
        low, high = (boxes[index, axis] - origin[axis]) / step, (boxes[index, axis + 3] - origin[axis]) / step
        entry_distance, exit_distance = max(entry_distance, min(low, high)), min(exit_distance, max(low, high))
    return entry_distance if entry_distance <= exit_distance else np.inf


@kernel
def _intersect_triangle(triangles: Array, index: int, origin: Array, direction: Array) -> float:
    a, b, c = get_relative_vertices(triangles, index, origin)
    ray = _to_tuple(direction)
    u, v, w = (
        compute_dot(compute_cross(b, c), ray),
        compute_dot(compute_cross(c, a), ray),
        compute_dot(compute_cross(a, b), ray),
    )
    total = u + v + w
    if total == 0 or min(u / total, v / total, w / total) < -EDGE_TOLERANCE:
        return np.inf
    distance = compute_dot(a, compute_cross(b, c)) / total
    return distance if distance >= 0 else np.inf


# Vectors are 3-tuples in the kernels, since numba allocates every array on the heap.
@kernel
def get_relative_vertices(triangles: Array, index: int, origin: Array | tuple) -> tuple[tuple, tuple, tuple]:
    """Return the vertices of one triangle, as offsets from `origin`."""
    x, y, z = origin[0], origin[1], origin[2]
    return (
        (triangles[index, 0, 0] - x, triangles[index, 0, 1] - y, triangles[index, 0, 2] - z),
        (triangles[index, 1, 0] - x, triangles[index, 1, 1] - y, triangles[index, 1, 2] - z),
        (triangles[index, 2, 0] - x, triangles[index, 2, 1] - y, triangles[index, 2, 2] - z),
    )


@kernel
def _to_tuple(vector: Array) -> tuple:
    return vector[0], vector[1], vector[2]


@kernel
def subtract_vectors(a: tuple, b: tuple) -> tuple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def compute_dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def compute_cross(a: tuple, b: tuple) -> tuple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
