"""Initialise, split, cull and merge splats."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from mint_ros.core.geometry import Array
from mint_ros.perception.splats.keyframes import MAX_DEPTH_M, Keyframe
from mint_ros.perception.splats.model import ALPHA, DEPTH, NEAR_PLANE_M, OPACITY, QUAT, SCALE, make_isotropic_gaussians
from mint_ros.perception.splats.optimizer import NOISE_M, NOISE_PER_M
from mint_ros.perception.splats.projection import jit_kernel

SEED_SPACING_PX = 4  # between new splats
SEED_SCALE = 0.6  # their standard deviation, as a fraction of the spacing
SEED_OPACITY = 0.8
BACKDROP_RANGE_FACTOR = 1.5  # out-of-range pixels are placed at this multiple of the range, until a nearer view
OCCLUSION_MARGIN_M = 0.4
DEPTH_GATE_SIGMAS = 3.0  # depths that differ by more than this many standard deviations are of different surfaces


def initialize_gaussians(keyframe: Keyframe, image: Array) -> tuple[Array, Array]:
    """Create splats for the surfaces in `keyframe` that are missing from its (h, w, CHANNELS) rendered `image`.

    Returns the (n, COLUMNS) splats, and the (n,) size of a pixel at each, in m.
    """
    camera, grid = (
        keyframe.camera,
        np.s_[SEED_SPACING_PX // 2 :: SEED_SPACING_PX, SEED_SPACING_PX // 2 :: SEED_SPACING_PX],
    )
    measured_depth, alpha = keyframe.depth[grid].astype(np.float32), image[grid][..., ALPHA]
    rendered_depth = image[grid][..., DEPTH] / np.maximum(alpha, 1e-6)
    is_in_front = (measured_depth > 0) & (
        rendered_depth > measured_depth + DEPTH_GATE_SIGMAS * (NOISE_M + NOISE_PER_M * measured_depth**2)
    )
    # A pixel with no reading, such as glass or the shadow of an edge, takes the depth of the nearest that has one.
    depth = _fill_depth_holes(
        np.where(measured_depth == -MAX_DEPTH_M, BACKDROP_RANGE_FACTOR * MAX_DEPTH_M, np.abs(measured_depth))
    )
    rows, columns = np.nonzero(((alpha < 0.6) | is_in_front) & (depth > NEAR_PLANE_M))
    z, colours = depth[rows, columns], cv2.blur(keyframe.colour, (3, 3))[grid][rows, columns] / 255
    points = camera.unproject_pixels(
        columns * SEED_SPACING_PX + SEED_SPACING_PX // 2, rows * SEED_SPACING_PX + SEED_SPACING_PX // 2, z
    )
    means, pixel_m = points @ keyframe.pose[:3, :3].T + keyframe.pose[:3, 3], z / camera.fx
    return make_isotropic_gaussians(means, SEED_SCALE * SEED_SPACING_PX * pixel_m, colours, SEED_OPACITY), pixel_m


def find_free_space_violations(splats: Array, keyframe: Keyframe) -> Array:
    """Return the (n,) mask of the (n, COLUMNS) `splats` that lie where `keyframe` measured free space."""
    depth = keyframe.depth.astype(np.float32)
    # Use the minimum of each neighbourhood, so that a small pose error does not erode edges.
    free_depth: Array = cv2.erode(np.abs(depth), np.ones((9, 9), np.uint8))
    free_depth -= np.float32(DEPTH_GATE_SIGMAS) * (NOISE_M + NOISE_PER_M * free_depth**2)
    return _is_nearer_than(splats, _compute_projection_matrix(keyframe), free_depth)


def select_visible_splats(splats: Array, keyframe: Keyframe) -> Array:
    """Return the (k,) indices of the `splats` that are not far behind the keyframe's surfaces or far outside its image.

    Training only these makes the cost of a step depend on the size of the room, not of the building.
    """
    depth = keyframe.depth[::SEED_SPACING_PX, ::SEED_SPACING_PX].astype(np.float32)
    max_depth = cv2.dilate(np.where(depth > 0, 1.1 * depth + OCCLUSION_MARGIN_M, np.inf), np.ones((9, 9), np.uint8))
    border = max_depth.shape[1] // 4
    padded_projection = np.array(
        [[1 / SEED_SPACING_PX, 0, border], [0, 1 / SEED_SPACING_PX, border], [0, 0, 1]]
    ) @ _compute_projection_matrix(keyframe)
    return np.flatnonzero(_is_nearer_than(splats, padded_projection, np.pad(max_depth, border, mode="edge")))


def split_gaussians(splats: Array) -> tuple[Array, Array]:
    """Split each of the (n, COLUMNS) `splats` across its longest axis, and return two arrays of that shape."""
    rows, longest_axis = np.arange(len(splats)), splats[:, SCALE:QUAT].argmax(axis=1)
    axes = Rotation.from_quat(splats[:, QUAT:OPACITY], scalar_first=True).as_matrix()[rows, :, longest_axis]
    shift = 0.65 * np.exp(splats[rows, SCALE + longest_axis])[:, None] * axes
    first = splats.copy()
    first[rows, SCALE + longest_axis] += np.log(0.65)
    second = first.copy()
    first[:, :SCALE] += shift
    second[:, :SCALE] -= shift
    return first, second


def voxel_downsample(splats: Array, max_count: int) -> Array:
    """Return the indices of at most `max_count` splats, one per voxel, and enlarge them in place to fill the gaps.

    The smallest splats are removed first, so a map at its memory limit loses resolution but not coverage.
    """
    weight_order = np.argsort(-(np.minimum(splats[:, OPACITY], 0) + splats[:, SCALE:QUAT].sum(axis=1)))
    means = splats[weight_order, :SCALE]
    cell_m = float(np.exp(np.median(splats[:, SCALE:QUAT].max(axis=1)))) / 2
    while True:
        cells = np.floor(means / cell_m).astype(np.int64) @ np.array([1, 1 << 21, 1 << 42])
        _, first_indices, counts = np.unique(cells, return_index=True, return_counts=True)
        if len(first_indices) <= max_count:
            break
        cell_m *= max(1.15, (len(first_indices) / max_count) ** 0.5)
    merged = weight_order[first_indices[counts > 1]]
    merged_scales = splats[merged, SCALE:QUAT] + np.log(counts[counts > 1, None]) / 2
    splats[merged, SCALE:QUAT] = np.maximum(
        splats[merged, SCALE:QUAT], np.minimum(merged_scales, np.log(SEED_SCALE * cell_m))
    )
    return np.sort(weight_order[first_indices])


def _compute_projection_matrix(keyframe: Keyframe) -> Array:
    """Return the (3, 4) projection from the world frame to pixels, with the origin at the image's corner."""
    camera = keyframe.camera
    return (
        np.array([[camera.fx, 0, camera.cx + 0.5], [0, camera.fy, camera.cy + 0.5], [0, 0, 1]])
        @ np.linalg.inv(keyframe.pose)[:3]
    )


def _fill_depth_holes(depth: Array) -> Array:
    """Return the (h, w) `depth` with each zero replaced by the nearest non-zero value."""
    missing = depth == 0
    if missing.all():
        return depth
    _, nearest = cv2.distanceTransformWithLabels(
        missing.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return depth[~missing][nearest - 1]


@jit_kernel
def _is_nearer_than(splats: Array, projection: Array, depth_limits: Array) -> Array:
    """Return the (n,) mask of the splats whose depth under the (3, 4) `projection` is below `depth_limits` (m)."""
    is_nearer, m = np.zeros(len(splats), np.bool_), projection
    for i in range(len(splats)):
        x, y, z = splats[i, 0], splats[i, 1], splats[i, 2]
        depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
        if depth > NEAR_PLANE_M:
            column = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / depth
            row = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / depth
            if 0 <= row < depth_limits.shape[0] and 0 <= column < depth_limits.shape[1]:
                is_nearer[i] = depth < depth_limits[int(row), int(column)]
    return is_nearer
