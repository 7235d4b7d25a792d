"""Segment masked pixels into connected surfaces, and find their occlusion boundaries."""

import cv2
import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, Pinhole
from mint_ros.core.jit import njit
from mint_ros.perception.bounding_capsule import MIN_UPRIGHT_HEIGHT_M, BoundingCapsule
from mint_ros.perception.projection import compute_depth_noise, compute_world_rays
from mint_ros.perception.support import compute_horizontal_heights, estimate_support
from mint_ros.perception.view import View

SUPPORT_TOLERANCE_M = 0.08  # a point less than this above a body's support is part of the support
MAX_CONTACT_DEPTH_M = 0.5  # of a body's support, behind the adjacent pixel of the body
_NEIGHBOURHOOD_KERNEL = np.ones((3, 3), np.uint8)


def segment_by_depth(mask: Array, depth: Array, step_m: float) -> list[Array]:
    """Return the flat pixel indices of each connected surface in the (h, w) `mask`.

    A step in the (h, w) `depth` (m) of more than `step_m` plus noise separates two surfaces.
    """
    order, ends = _flood_fill(
        mask, depth, (step_m + 4 * compute_depth_noise(np.where(mask, depth, 0))).astype(np.float32)
    )
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


class Segment:
    """The pixels of one object, back-projected into the world, with its background and occlusion boundary."""

    def __init__(self, view: View, camera: Pinhole, depth: Array, is_solid: Array, pixels: Array) -> None:
        self.pixels = pixels
        self.rows, self.columns = np.divmod(pixels, camera.width)
        self.depth = depth.ravel()[pixels]
        self.rays = compute_world_rays(view, camera, self.columns, self.rows)
        self.points = view.pose[:3, 3] + self.rays * self.depth[:, None]
        self.area_m2 = float(self.depth @ self.depth) / (camera.fx * camera.fy)
        self.noise_m = float(np.sqrt(np.mean(compute_depth_noise(self.depth) ** 2)))

        top, left = max(self.rows.min() - 1, 0), max(self.columns.min() - 1, 0)
        box = slice(top, self.rows.max() + 2), slice(left, self.columns.max() + 2)
        segment_depth = np.full(depth[box].shape, 1e3, np.float32)
        segment_depth[self.rows - top, self.columns - left] = self.depth
        rows, columns = np.nonzero(segment_depth == 1e3)
        adjacent_depth = cv2.erode(segment_depth, _NEIGHBOURHOOD_KERNEL)[rows, columns]
        outside_depth, is_outside_solid = depth[box][rows, columns], is_solid[box][rows, columns]
        tolerance = 0.05 + 3 * self.noise_m
        is_touching = (outside_depth > adjacent_depth - tolerance) & (
            outside_depth < adjacent_depth + MAX_CONTACT_DEPTH_M + tolerance
        )
        adjacent_heights = compute_horizontal_heights(
            view, camera, depth, is_solid, rows[is_touching] + top, columns[is_touching] + left
        )
        base_z, self.base_measured = estimate_support(view, self.points, adjacent_heights)
        self.body = BoundingCapsule.from_points(self.points, base_z)

        up = view.pose[2, :3]
        ray_z = (columns + left - camera.cx) / camera.fx * up[0] + (rows + top - camera.cy) / camera.fy * up[1] + up[2]
        # The support occludes the body only when it is seen from below.
        is_above_support = (
            view.pose[2, 3] + ray_z * np.where(is_outside_solid, outside_depth, 0) > base_z + SUPPORT_TOLERANCE_M
        ) | (ray_z > 0)
        # Pixels adjacent to the segment are compared with their neighbour, the rest with its farthest point.
        occlusion_depth = np.minimum(adjacent_depth, self.depth.max()) - tolerance
        is_occluder = is_above_support & ~(outside_depth >= occlusion_depth)
        # Smoke occludes it here
        is_occluder |= ~is_outside_solid & (adjacent_depth < 1e3) & (outside_depth < adjacent_depth + 0.15)
        self.background = np.column_stack([columns + left, rows + top])[~is_occluder]  # (n, 2) non-occluding pixels

        occluder_mask = np.zeros(segment_depth.shape, np.uint8)
        occluder_mask[rows[is_occluder], columns[is_occluder]] = 1
        is_occlusion_edge = cv2.dilate(occluder_mask, _NEIGHBOURHOOD_KERNEL)[self.rows - top, self.columns - left] > 0
        is_occlusion_edge |= (self.rows == 0) | (self.rows == camera.height - 1)
        is_occlusion_edge |= (self.columns == 0) | (self.columns == camera.width - 1)
        is_occlusion_edge |= self.depth > airframe.DEPTH_RANGE_M[1] - 0.4  # the rest may be out of range
        self.occlusion_points = self.points[is_occlusion_edge]  # (n, 3) m, where it is occluded or truncated

    @property
    def is_fully_visible(self) -> bool:
        """Whether no part is occluded or outside the image."""
        return len(self.occlusion_points) == 0

    @property
    def is_centre_visible(self) -> bool:
        """Whether every occlusion point is so far from the centre that a person's true centre must be visible."""
        min_distance_m = 0.3 if self.body.height > MIN_UPRIGHT_HEIGHT_M else 0.5
        return self.is_fully_visible or bool(
            np.linalg.norm(self.occlusion_points - self.body.centre, axis=1).min() >= min_distance_m
        )


@njit(
    "Tuple((int64[::1], int64[::1]))(boolean[:, :], Array(float32, 2, 'A', readonly=True), float32[:, :])", cache=True
)
def _flood_fill(mask: Array, depth: Array, max_step: Array) -> tuple[Array, Array]:
    """Return the flat indices of the (h, w) `mask`, grouped by segment, and the end offset of each segment."""
    height, width = mask.shape
    unvisited = mask.copy()
    order = np.empty(np.count_nonzero(mask), np.int64)
    ends = np.empty_like(order)
    head = tail = segment_count = 0
    for seed in np.flatnonzero(mask):
        if not unvisited[seed // width, seed % width]:
            continue
        unvisited[seed // width, seed % width] = False
        order[tail] = seed
        tail += 1
        while head < tail:
            row, column = divmod(order[head], width)
            head += 1
            for r in range(max(row - 1, 0), min(row + 2, height)):
                for c in range(max(column - 1, 0), min(column + 2, width)):
                    if unvisited[r, c] and abs(depth[r, c] - depth[row, column]) <= max_step[row, column]:
                        unvisited[r, c] = False
                        order[tail] = r * width + c
                        tail += 1
        ends[segment_count] = tail
        segment_count += 1
    return order, ends[:segment_count]
