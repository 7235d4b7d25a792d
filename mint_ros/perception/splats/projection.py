"""Project splats from the world to ellipses on the screen, and compute the gradient of that projection.

With T the splat's rotation, S its scales, W the world-to-camera rotation and J the Jacobian of perspective, the
covariance on the screen is A A' + blur, where A = J W T S is 2 by 3.
"""

import math

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.perception.splats.model import (
    COLOUR,
    COLUMNS,
    EPS2D,
    FRUSTUM_MARGIN,
    MIN_ALPHA,
    NEAR_PLANE_M,
    OPACITY,
    QUAT,
    SCALE,
)

# The columns of an ellipse: its centre (px), the inverse of its covariance, its alpha at the centre, its colour and
# depth, and its bounding radii (px).
U, V, UU, UV, VV, PEAK_ALPHA, RED, GREEN, BLUE, Z, RADIUS_U, RADIUS_V = range(12)
RADIUS_SIGMAS = 3.33  # where an opaque splat's alpha falls to MIN_ALPHA

jit_kernel = njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, error_model="numpy")
jit_inline = njit(inline="always")
Vector3 = tuple[float, float, float]


@jit_inline
def _compute_dot(a: Vector3, b: Vector3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@jit_inline
def _combine_vectors(p: float, a: Vector3, q: float, b: Vector3) -> Vector3:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


@jit_inline
def _multiply_elementwise(a: Vector3, b: Vector3) -> Vector3:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@jit_kernel
def _rotate_vector(q: tuple[float, float, float, float], v: Vector3, sign: float) -> Vector3:
    """Rotate `v` by the unit quaternion `q`, or by its inverse if `sign` is -1."""
    w, x, y, z = q[0] * sign, q[1], q[2], q[3]
    a, b, c = 2 * (y * v[2] - z * v[1]), 2 * (z * v[0] - x * v[2]), 2 * (x * v[1] - y * v[0])
    return v[0] + w * a + y * c - z * b, v[1] + w * b + z * a - x * c, v[2] + w * c + x * b - y * a


@jit_kernel
def _compute_clamped_slope(offset: float, z: float, focal: float, centre: float, size: float) -> tuple[float, bool]:
    """Return offset / z, clamped to the image plus FRUSTUM_MARGIN, and whether it was within those limits."""
    low, high = (-0.5 - FRUSTUM_MARGIN * size - centre) / focal, ((1 + FRUSTUM_MARGIN) * size - 0.5 - centre) / focal
    return min(max(offset / z, low), high), low <= offset / z <= high


@jit_kernel
def _compute_covariance_factor(
    row: tuple, right_axis: Vector3, down_axis: Vector3, forward_axis: Vector3, slopes: tuple, magnifications: tuple
) -> tuple:
    """Return the unit quaternion, its norm before normalisation, the scales, and the two rows of A."""
    quat_norm = math.sqrt(row[3] ** 2 + row[4] ** 2 + row[5] ** 2 + row[6] ** 2)
    q = row[3] / quat_norm, row[4] / quat_norm, row[5] / quat_norm, row[6] / quat_norm
    scales = float(math.exp(row[0])), float(math.exp(row[1])), float(math.exp(row[2]))
    along_u = _rotate_vector(
        q, _combine_vectors(magnifications[0], right_axis, -magnifications[0] * slopes[0], forward_axis), -1.0
    )
    along_v = _rotate_vector(
        q, _combine_vectors(magnifications[1], down_axis, -magnifications[1] * slopes[1], forward_axis), -1.0
    )
    return q, quat_norm, scales, _multiply_elementwise(along_u, scales), _multiply_elementwise(along_v, scales)


@jit_inline
def _get_scale_and_quat(splats: Array, i: int) -> tuple:
    s = SCALE
    quat = splats[i, QUAT], splats[i, QUAT + 1], splats[i, QUAT + 2], splats[i, QUAT + 3]
    return (splats[i, s], splats[i, s + 1], splats[i, s + 2]) + quat  # noqa: RUF005 (numba has no unpacking)


@jit_kernel
def project_splats(splats: Array, intrinsics: tuple, axes: tuple, ids: Array, ellipses: Array) -> int:
    """Fill `ids` and `ellipses` for the splats that overlap the image, and return their count.

    `intrinsics` is width, height, fx, fy, cx, cy. `axes` is the camera's right, down and forward axes and its position,
    in the world frame.
    """
    width, height, fx, fy, cx, cy = intrinsics
    right_axis, down_axis, forward_axis, camera_position = axes
    count = 0
    for i in range(len(splats)):
        offset = splats[i, 0] - camera_position[0], splats[i, 1] - camera_position[1], splats[i, 2] - camera_position[2]
        z = _compute_dot(forward_axis, offset)
        if not z >= NEAR_PLANE_M:
            continue
        x, y = _compute_dot(right_axis, offset), _compute_dot(down_axis, offset)
        u, v = fx * x / z + cx, fy * y / z + cy
        slopes = _compute_clamped_slope(x, z, fx, cx, width)[0], _compute_clamped_slope(y, z, fy, cy, height)[0]
        outside_px = max(-u, u - width, -v, v - height) - 2
        if outside_px > 0:  # a bound on the radius culls most splats early
            max_scale = math.exp(max(splats[i, SCALE], splats[i, SCALE + 1], splats[i, SCALE + 2]))
            if (outside_px * z) ** 2 > (RADIUS_SIGMAS * max_scale * max(fx, fy)) ** 2 * (
                1 + slopes[0] ** 2 + slopes[1] ** 2
            ):
                continue
        opacity = 1 / (1 + math.exp(-splats[i, OPACITY]))
        if not opacity > MIN_ALPHA:
            continue
        a, b = _compute_covariance_factor(
            _get_scale_and_quat(splats, i), right_axis, down_axis, forward_axis, slopes, (fx / z, fy / z)
        )[3:]
        uu, uv, vv = _compute_dot(a, a) + EPS2D, _compute_dot(a, b), _compute_dot(b, b) + EPS2D
        sigmas2 = 2 * math.log(np.float32(opacity / MIN_ALPHA))
        radius_u, radius_v, det = math.sqrt(sigmas2 * uu), math.sqrt(sigmas2 * vv), uu * vv - uv * uv
        if not (-radius_u < u < width - 1 + radius_u and -radius_v < v < height - 1 + radius_v and 0 < det < 1e30):
            continue
        ids[count] = i
        ellipses[count, U], ellipses[count, V], ellipses[count, Z], ellipses[count, PEAK_ALPHA] = u, v, z, opacity
        ellipses[count, UU], ellipses[count, UV], ellipses[count, VV] = vv / det, -uv / det, uu / det
        ellipses[count, RADIUS_U], ellipses[count, RADIUS_V] = radius_u, radius_v
        for k in range(3):
            ellipses[count, RED + k] = splats[i, COLOUR + k]
        count += 1
    return count


@jit_kernel
def project_splats_backward(
    splats: Array, intrinsics: tuple, axes: tuple, ids: Array, ellipses: Array, ellipse_gradients: Array
) -> Array:
    """Return the (k, COLUMNS) gradient by the splats `ids`, from the gradient by their `ellipses`."""
    width, height, fx, fy, cx, cy = intrinsics
    right_axis, down_axis, forward_axis, camera_position = axes
    gradients = np.zeros((len(ids), COLUMNS), np.float32)
    for n in range(len(ids)):
        if ellipse_gradients[n, PEAK_ALPHA] == 0 and ellipse_gradients[n, RED] == 0 and ellipse_gradients[n, Z] == 0:
            continue  # occluded
        i = ids[n]
        offset = splats[i, 0] - camera_position[0], splats[i, 1] - camera_position[1], splats[i, 2] - camera_position[2]
        x, y, z = _compute_dot(right_axis, offset), _compute_dot(down_axis, offset), _compute_dot(forward_axis, offset)
        (slope_x, unclamped_x), (slope_y, unclamped_y) = (
            _compute_clamped_slope(x, z, fx, cx, width),
            _compute_clamped_slope(y, z, fy, cy, height),
        )
        q, quat_norm, scales, a, b = _compute_covariance_factor(
            _get_scale_and_quat(splats, i), right_axis, down_axis, forward_axis, (slope_x, slope_y), (fx / z, fy / z)
        )
        # Through the inverse, -C G C, and then through A A'.
        uu, uv, vv = ellipses[n, UU], ellipses[n, UV], ellipses[n, VV]
        g_uu, g_uv, g_vv = ellipse_gradients[n, UU], ellipse_gradients[n, UV] / 2, ellipse_gradients[n, VV]
        d_uu = -(uu * uu * g_uu + 2 * uu * uv * g_uv + uv * uv * g_vv)
        d_uv = -(uu * uv * g_uu + (uu * vv + uv * uv) * g_uv + uv * vv * g_vv)
        d_vv = -(uv * uv * g_uu + 2 * uv * vv * g_uv + vv * vv * g_vv)
        d_a, d_b = _combine_vectors(2 * d_uu, a, 2 * d_uv, b), _combine_vectors(2 * d_uv, a, 2 * d_vv, b)

        # The rows of J W T, and the gradient by them. Rotating the splat about its own axes rotates these inversely.
        inverse_scales = 1 / scales[0], 1 / scales[1], 1 / scales[2]
        p, r, d_p, d_r = (
            _multiply_elementwise(a, inverse_scales),
            _multiply_elementwise(b, inverse_scales),
            _multiply_elementwise(d_a, scales),
            _multiply_elementwise(d_b, scales),
        )
        t_x = d_p[1] * p[2] - d_p[2] * p[1] + d_r[1] * r[2] - d_r[2] * r[1]
        t_y = d_p[2] * p[0] - d_p[0] * p[2] + d_r[2] * r[0] - d_r[0] * r[2]
        t_z = d_p[0] * p[1] - d_p[1] * p[0] + d_r[0] * r[1] - d_r[1] * r[0]
        gradients[n, QUAT] = 2 / quat_norm * (-q[1] * t_x - q[2] * t_y - q[3] * t_z)
        gradients[n, QUAT + 1] = 2 / quat_norm * (q[0] * t_x + q[2] * t_z - q[3] * t_y)
        gradients[n, QUAT + 2] = 2 / quat_norm * (q[0] * t_y + q[3] * t_x - q[1] * t_z)
        gradients[n, QUAT + 3] = 2 / quat_norm * (q[0] * t_z + q[1] * t_y - q[2] * t_x)

        # The mean affects the centre, and J through both the magnification and the slopes.
        local_forward = _rotate_vector(q, forward_axis, -1.0)
        d_slope_x = fx * (ellipse_gradients[n, U] - unclamped_x * _compute_dot(d_p, local_forward) / z)
        d_slope_y = fy * (ellipse_gradients[n, V] - unclamped_y * _compute_dot(d_r, local_forward) / z)
        d_z = (
            ellipse_gradients[n, Z]
            - (d_slope_x * x / z + d_slope_y * y / z + _compute_dot(d_a, a) + _compute_dot(d_b, b)) / z
        )
        for k in range(3):
            gradients[n, k] = (d_slope_x * right_axis[k] + d_slope_y * down_axis[k]) / z + d_z * forward_axis[k]
            gradients[n, SCALE + k] = d_a[k] * a[k] + d_b[k] * b[k]
            gradients[n, COLOUR + k] = ellipse_gradients[n, RED + k]
        gradients[n, OPACITY] = (
            ellipse_gradients[n, PEAK_ALPHA] * ellipses[n, PEAK_ALPHA] * (1 - ellipses[n, PEAK_ALPHA])
        )
    return gradients
