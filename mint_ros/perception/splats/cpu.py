"""The differentiable CPU rasteriser.

Splats are composited front to back, each on the 4 by 4 pixel tiles that it overlaps, with one SIMD vector per tile.
The backward pass uses the same order, so it needs no record of which splat contributed to which pixel.
"""

import math

import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.splats.model import ALPHA, CHANNELS, MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE, RenderOutput
from mint_ros.perception.splats.projection import (
    BLUE,
    GREEN,
    PEAK_ALPHA,
    RADIUS_U,
    RADIUS_V,
    RED,
    UU,
    UV,
    VV,
    U,
    V,
    Z,
    jit_inline,
    jit_kernel,
    project_splats,
    project_splats_backward,
)
from mint_ros.perception.splats.simd import (
    LANE_COUNT,
    broadcast_scalar,
    has_positive_lane,
    load_vector,
    reduce_sum,
    select_if_greater,
    store_vector,
)

TILE_SIZE = 4
# Each lane's column and row
LANE_OFFSETS = np.array([np.arange(LANE_COUNT) % TILE_SIZE, np.arange(LANE_COUNT) // TILE_SIZE], np.float32)
# A tile is a row of lanes for each channel, and then these two.
TRANSMITTANCE = CHANNELS  # through the splats so far; 0 once the pixel is saturated
REMAINING_LOSS = CHANNELS + 1  # backward only: the contribution of the remaining splats to the loss
TILE_ROWS = CHANNELS + 2


def rasterize(splats: Array, camera: Pinhole, pose: Array) -> RenderOutput:
    """Render `splats` on the CPU; see `Rasteriser`. The splats must not change before `backward` has been called."""
    intrinsics = tuple(map(float, (camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy)))
    axes = tuple(map(tuple, np.asarray(pose, float)[:3].T.tolist()))
    ids, ellipses = np.empty(len(splats), np.int32), np.empty((len(splats), RADIUS_V + 1), np.float32)
    count = project_splats(splats, intrinsics, axes, ids, ellipses)
    ids, ellipses = ids[:count], ellipses[:count]
    # Sorting depth and index as one integer is faster than argsort, and breaks ties.
    order = np.sort(ellipses[:, Z].view(np.int32).astype(np.int64) << 32 | np.arange(count)) & 0xFFFFFFFF
    sorted_ellipses = ellipses.take(order, axis=0)
    image = np.empty((camera.height, camera.width, CHANNELS), np.float32)
    _composite_splats(sorted_ellipses, _allocate_tiles(camera), image)

    def backward(gradient: Array) -> tuple[Array, Array]:
        ellipse_gradients = np.zeros((count, Z + 1), np.float32)
        gradient = np.ascontiguousarray(gradient, np.float32).reshape(image.shape)
        _composite_splats_backward(sorted_ellipses, order, _allocate_tiles(camera), image, gradient, ellipse_gradients)
        return ids, project_splats_backward(splats, intrinsics, axes, ids, ellipses, ellipse_gradients)

    return RenderOutput(image, backward)


def _allocate_tiles(camera: Pinhole) -> Array:
    """Return (tiles * TILE_ROWS, LANE_COUNT) float32 empty tiles, with each row aligned to a cache line."""
    size = math.ceil(camera.height / TILE_SIZE) * math.ceil(camera.width / TILE_SIZE) * TILE_ROWS * LANE_COUNT
    buffer = np.zeros(size + LANE_COUNT, np.float32)
    tiles = buffer[-buffer.ctypes.data // 4 % LANE_COUNT :][:size].reshape(-1, LANE_COUNT)
    tiles[TRANSMITTANCE::TILE_ROWS] = 1
    return tiles


@jit_inline
def _get_tile_offset(row: int, column: int, width: int) -> int:
    return (row * ((width + TILE_SIZE - 1) // TILE_SIZE) + column) * TILE_ROWS


@jit_kernel
def _compute_tile_range(centre: float, radius: float, size: int) -> tuple[int, int]:
    """Return the half-open range of the tiles within `radius` pixels of `centre`, on an axis of `size` pixels."""
    return math.ceil(max(centre - radius, 0.0)) // TILE_SIZE, int(min(centre + radius, size - 1.0)) // TILE_SIZE + 1


@jit_inline
def _compute_alpha(du, dv, uu, uv, vv, opacity):  # type: ignore[no-untyped-def]
    # exp(x) as the 16th power of a short Taylor series, accurate to 1e-6 wherever a splat is visible.
    x = (du * (du * uu + dv * (uv + uv)) + dv * dv * vv) * (-0.5 / 16)
    x = select_if_greater(x, -0.4, x, -0.4)
    falloff = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    falloff *= falloff
    falloff *= falloff
    falloff *= falloff
    alpha = falloff * falloff * opacity
    return select_if_greater(alpha, MIN_ALPHA, select_if_greater(alpha, MAX_ALPHA, MAX_ALPHA, alpha), 0)


@jit_kernel
def _composite_splats(ellipses: Array, tiles: Array, image: Array) -> None:
    height, width, _ = image.shape
    columns, rows = load_vector(LANE_OFFSETS, 0), load_vector(LANE_OFFSETS, 1)
    for n in range(len(ellipses)):
        u, v, uu, uv, vv = ellipses[n, U], ellipses[n, V], ellipses[n, UU], ellipses[n, UV], ellipses[n, VV]
        features = ellipses[n, RED], ellipses[n, GREEN], ellipses[n, BLUE], ellipses[n, Z], np.float32(1)
        opacity, (left, right) = ellipses[n, PEAK_ALPHA], _compute_tile_range(u, ellipses[n, RADIUS_U], width)
        for row in range(*_compute_tile_range(v, ellipses[n, RADIUS_V], height)):
            dv = rows + row * TILE_SIZE - v
            for column in range(left, right):
                tile = _get_tile_offset(row, column, width)
                transmittance = load_vector(tiles, tile + TRANSMITTANCE)
                if not has_positive_lane(transmittance):
                    continue
                weight = transmittance * _compute_alpha(columns + column * TILE_SIZE - u, dv, uu, uv, vv, opacity)
                next_transmittance = transmittance - weight
                weight = select_if_greater(next_transmittance, MIN_TRANSMITTANCE, weight, 0)
                store_vector(
                    tiles,
                    tile + TRANSMITTANCE,
                    select_if_greater(next_transmittance, MIN_TRANSMITTANCE, next_transmittance, 0),
                )
                for k in range(CHANNELS):
                    store_vector(tiles, tile + k, load_vector(tiles, tile + k) + weight * features[k])
    for row in range(height):
        for column in range(width):
            tile, lane = (
                _get_tile_offset(row // TILE_SIZE, column // TILE_SIZE, width),
                row % TILE_SIZE * TILE_SIZE + column % TILE_SIZE,
            )
            for k in range(CHANNELS):
                image[row, column, k] = tiles[np.uint64(tile + k), np.uint64(lane)]


@jit_kernel
def _composite_splats_backward(
    ellipses: Array, order: Array, tiles: Array, image: Array, gradient: Array, ellipse_gradients: Array
) -> None:
    height, width, _ = image.shape
    for row in range(height):
        for column in range(width):
            tile, lane = (
                _get_tile_offset(row // TILE_SIZE, column // TILE_SIZE, width),
                np.uint64(row % TILE_SIZE * TILE_SIZE + column % TILE_SIZE),
            )
            pixel_loss = np.float32(0)
            for k in range(CHANNELS):
                tiles[np.uint64(tile + k), lane] = gradient[row, column, k]
                pixel_loss += gradient[row, column, k] * image[row, column, k]
            tiles[np.uint64(tile + REMAINING_LOSS), lane] = pixel_loss
    columns, rows = load_vector(LANE_OFFSETS, 0), load_vector(LANE_OFFSETS, 1)
    for n in range(len(ellipses)):
        u, v, uu, uv, vv = ellipses[n, U], ellipses[n, V], ellipses[n, UU], ellipses[n, UV], ellipses[n, VV]
        red, green, blue, z = ellipses[n, RED], ellipses[n, GREEN], ellipses[n, BLUE], ellipses[n, Z]
        opacity, (left, right) = ellipses[n, PEAK_ALPHA], _compute_tile_range(u, ellipses[n, RADIUS_U], width)
        # The moments, about the centre, of the gradient by log(alpha); and the gradient by colour and depth.
        m = m_u = m_v = m_uu = m_uv = m_vv = d_red = d_green = d_blue = d_z = broadcast_scalar(0)
        is_visible = False
        for row in range(*_compute_tile_range(v, ellipses[n, RADIUS_V], height)):
            dv = rows + row * TILE_SIZE - v
            for column in range(left, right):
                tile = _get_tile_offset(row, column, width)
                transmittance = load_vector(tiles, tile + TRANSMITTANCE)
                if not has_positive_lane(transmittance):
                    continue
                is_visible, du = True, columns + column * TILE_SIZE - u
                alpha = _compute_alpha(du, dv, uu, uv, vv, opacity)
                weight = transmittance * alpha
                next_transmittance = transmittance - weight
                weight = select_if_greater(next_transmittance, MIN_TRANSMITTANCE, weight, 0)
                store_vector(
                    tiles,
                    tile + TRANSMITTANCE,
                    select_if_greater(next_transmittance, MIN_TRANSMITTANCE, next_transmittance, 0),
                )
                g_red, g_green = load_vector(tiles, tile), load_vector(tiles, tile + 1)
                g_blue, g_z = load_vector(tiles, tile + 2), load_vector(tiles, tile + 3)
                contribution = weight * (
                    g_red * red + g_green * green + g_blue * blue + g_z * z + load_vector(tiles, tile + ALPHA)
                )
                remaining_loss = load_vector(tiles, tile + REMAINING_LOSS) - contribution
                store_vector(tiles, tile + REMAINING_LOSS, remaining_loss)
                d_log_alpha = select_if_greater(
                    weight,
                    0,
                    select_if_greater(MAX_ALPHA, alpha, contribution - remaining_loss * alpha / (1 - alpha), 0),
                    0,
                )
                m, m_u, m_v = m + d_log_alpha, m_u + d_log_alpha * du, m_v + d_log_alpha * dv
                m_uu, m_uv, m_vv = (
                    m_uu + d_log_alpha * du * du,
                    m_uv + d_log_alpha * du * dv,
                    m_vv + d_log_alpha * dv * dv,
                )
                d_red, d_green = d_red + weight * g_red, d_green + weight * g_green
                d_blue, d_z = d_blue + weight * g_blue, d_z + weight * g_z
        if is_visible:
            i = order[n]
            ellipse_gradients[i, U], ellipse_gradients[i, V] = (
                reduce_sum(m_u * uu + m_v * uv),
                reduce_sum(m_u * uv + m_v * vv),
            )
            ellipse_gradients[i, UU], ellipse_gradients[i, UV], ellipse_gradients[i, VV] = (
                -reduce_sum(m_uu) / 2,
                -reduce_sum(m_uv),
                -reduce_sum(m_vv) / 2,
            )
            ellipse_gradients[i, PEAK_ALPHA], ellipse_gradients[i, Z] = reduce_sum(m) / opacity, reduce_sum(d_z)
            ellipse_gradients[i, RED], ellipse_gradients[i, GREEN], ellipse_gradients[i, BLUE] = (
                reduce_sum(d_red),
                reduce_sum(d_green),
                reduce_sum(d_blue),
            )
