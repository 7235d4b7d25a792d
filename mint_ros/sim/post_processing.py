"""Post-processing of a rendered colour image: soft shadows, firelight, flames and smoke."""

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.sim import textures
from mint_ros.sim.ray_casting import Rays, compute_optical_depth, compute_sphere_window, kernel
from mint_ros.sim.raycast_scene import RaycastScene

SHADOW_CELL_M = 0.05
SHADOW_HEIGHT_M = 0.25  # shadows fade out by this height
FIGURE_HEIGHT_M = 1.8  # a capsule above this height is on another storey
OCCLUSION_KERNEL_PX = 17  # width of the ambient occlusion kernel, which separates a doorway from the wall behind it
SMOKE_GREY = 118.0
FIRELIGHT_GAIN = (0.9, 0.35, 0.0)  # the gain in red, green and blue at the flames' edge
FIRELIGHT_RANGE_RADII = 5.0  # in flame radii
FLICKER_RANGE_RADII = 1.4  # in flame radii: the maximum extent of the animated flame


class PostProcessor:
    """Approximates in 2D the shadows, transparency and fog that are slow or missing in software OpenGL."""

    def __init__(self, world: RaycastScene) -> None:
        self._world = world
        self._shadows = _build_shadow_map(world)
        rng = np.random.default_rng(0)
        self._smoke_noise, self._flame_noise = textures.generate_noise(rng, 6, 18), textures.generate_noise(rng, 2, 5)

    def apply_effects(self, pixels: Array, depth: Array, rays: Rays, t: float) -> None:
        """Apply all effects in place to (h, w, 3) uint8 `pixels`. Flames also modify the (h, w) `depth` (m)."""
        # 1 / depth is linear across a plane, so blurring changes it only in corners and behind edges.
        occlusion = cv2.blur(1 / depth, (OCCLUSION_KERNEL_PX, OCCLUSION_KERNEL_PX)) * depth - 1
        _apply_shadows(pixels, depth, occlusion, rays, self._shadows)
        for flame in self._world.flames:
            _apply_firelight(pixels, depth, rays, flame)
            _draw_flame(pixels, depth, rays, flame, self._flame_noise, t)
        _apply_smoke(pixels, compute_optical_depth(self._world.smoke, rays, depth), rays, self._smoke_noise, t)


def _build_shadow_map(world: RaycastScene) -> Array:
    """Return the (y, x) uint8 shadow intensity around all objects on the ground floor."""
    columns, rows = (world.size[:2] / SHADOW_CELL_M).astype(int) + 2
    shadow_map = np.zeros((rows, columns), np.uint8)
    cv2.rectangle(shadow_map, (0, 0), (columns - 1, rows - 1), 255, 3)
    for box in (world.boxes[world.boxes[:, 2] < SHADOW_HEIGHT_M] / SHADOW_CELL_M).round().astype(int).tolist():
        cv2.rectangle(shadow_map, box[0:2], box[3:5], 255, -1)
    shadow_map = cv2.GaussianBlur(shadow_map, (0, 0), 4)
    on_floor = world.capsules[:, [2, 5]].min(axis=1) < FIGURE_HEIGHT_M
    for capsule in (world.capsules[on_floor] / SHADOW_CELL_M).round().astype(int).tolist():
        cv2.line(shadow_map, capsule[0:2], capsule[3:5], 170, max(2 * capsule[6] - 1, 1))
    return cv2.GaussianBlur(shadow_map, (0, 0), 1.5)


@kernel
def _apply_shadows(pixels: Array, depth: Array, occlusion: Array, rays: Rays, shadows: Array) -> None:
    """Darken (h, w, 3) `pixels` in place by the (h, w) ambient `occlusion` and the (y, x) floor `shadows`."""
    origin, directions = rays.origin, rays.directions
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            brightness = 1.0 - min(max(1.5 * occlusion[row, column], 0.0), 0.2)
            z = origin[2] + directions[2, row, column] * depth[row, column]
            if z < SHADOW_HEIGHT_M:
                x = origin[0] + directions[0, row, column] * depth[row, column]
                y = origin[1] + directions[1, row, column] * depth[row, column]
                darkness = _sample_bilinear(shadows, y / SHADOW_CELL_M, x / SHADOW_CELL_M) / 255
                brightness -= 0.55 * darkness * min(1 - z / SHADOW_HEIGHT_M, 1.0) ** 2
            if brightness < 0.995:
                for channel in range(3):
                    pixels[row, column, channel] = pixels[row, column, channel] * brightness


@kernel
def _apply_firelight(pixels: Array, depth: Array, rays: Rays, flame: Array) -> None:
    """Tint the surfaces near `flame`, a (5,) row of `RaycastScene.flames`, red in (h, w, 3) `pixels`."""
    x, y, z = flame[0] - rays.origin[0], flame[1] - rays.origin[1], flame[2] - rays.origin[2]
    top, bottom, left, right = compute_sphere_window(x, y, z, flame[3] * FIRELIGHT_RANGE_RADII, rays)
    for row in range(top, bottom):
        for column in range(left, right):
            dx = rays.directions[0, row, column] * depth[row, column] - x
            dy = rays.directions[1, row, column] * depth[row, column] - y
            dz = rays.directions[2, row, column] * depth[row, column] - z
            intensity = min(flame[3] ** 2 / (dx * dx + dy * dy + dz * dz), 1.0) - 1 / FIRELIGHT_RANGE_RADII**2
            if intensity > 0:
                for channel in range(3):
                    lit_value = pixels[row, column, channel] * (1 + intensity * FIRELIGHT_GAIN[channel])
                    pixels[row, column, channel] = min(lit_value, 255.0)


@kernel
def _draw_flame(pixels: Array, depth: Array, rays: Rays, flame: Array, flame_noise: Array, t: float) -> None:
    """Draw an animated flame over the projection of the sphere `flame`, into (h, w, 3) `pixels` and (h, w) `depth`."""
    x, y, z = flame[0] - rays.origin[0], flame[1] - rays.origin[1], flame[2] - rays.origin[2]
    radius, horizontal_distance = flame[3], max(np.hypot(x, y), 1e-3)
    top, bottom, left, right = compute_sphere_window(x, y, z, FLICKER_RANGE_RADII * radius, rays)
    for row in range(top, bottom):
        for column in range(left, right):
            dx, dy, dz = (
                rays.directions[0, row, column],
                rays.directions[1, row, column],
                rays.directions[2, row, column],
            )
            squared_norm, centre_projection = dx * dx + dy * dy + dz * dz, dx * x + dy * y + dz * z
            if centre_projection <= 0:
                continue
            closest_depth = centre_projection / squared_norm
            offset_x, offset_y = (
                closest_depth * (dx * y - dy * x) / horizontal_distance / radius,
                (closest_depth * dz - z) / radius,
            )
            radial_offset = np.sqrt(offset_x * offset_x + offset_y * offset_y)
            front_depth = closest_depth - radius * np.sqrt(max(1 - radial_offset**2, 0.0) / squared_norm)
            if radial_offset > FLICKER_RANGE_RADII or front_depth > depth[row, column]:
                continue
            flicker = _sample_bilinear(flame_noise, 14 * offset_y - 40 * t, 48 * offset_x)
            intensity = (
                1.0
                - np.hypot(offset_x * (1.1 + 0.35 * offset_y), 0.9 * offset_y)
                + flicker * (0.13 + 0.08 * offset_y)
                - 0.1 * offset_y
            )
            opacity = min(max(intensity * 7, 0.0), 1.0, (FLICKER_RANGE_RADII - radial_offset) * 8)
            colour = (
                min(190 + 330 * intensity, 255.0),
                min(30 + 270 * intensity, 245.0),
                min(max(420 * (intensity - 0.55), 8.0), 200.0),
            )
            for channel in range(3):
                background = pixels[row, column, channel]
                pixels[row, column, channel] = background + opacity * (colour[channel] - background)
            if opacity > 0.5:
                depth[row, column] = max(front_depth, 0.0)


@kernel
def _apply_smoke(pixels: Array, optical_depths: Array, rays: Rays, smoke_noise: Array, t: float) -> None:
    """Blend (h, w, 3) `pixels` with the smoke colour, at the Beer-Lambert transmittance exp(-optical_depths)."""
    for row in range(optical_depths.shape[0]):
        for column in range(optical_depths.shape[1]):
            if optical_depths[row, column] > 0:
                dx, dy, dz = (
                    rays.directions[0, row, column],
                    rays.directions[1, row, column],
                    rays.directions[2, row, column],
                )
                grey = SMOKE_GREY + 7 * _sample_bilinear(smoke_noise, 260 * dz + 90 * dx - 8 * t, 240 * dy + 150 * dx)
                transmittance = np.exp(-optical_depths[row, column])
                for channel in range(3):
                    pixels[row, column, channel] = grey + transmittance * (pixels[row, column, channel] - grey)


@kernel
def _sample_bilinear(image: Array, row: float, column: float) -> float:
    """Sample the (h, w) `image` by bilinear interpolation, wrapping at the edges."""
    top, left = int(np.floor(row)), int(np.floor(column))
    row_fraction, column_fraction = row - top, column - left
    height, width = image.shape
    top, left = top % height, left % width
    next_row, next_column = (top + 1 if top + 1 < height else 0), (left + 1 if left + 1 < width else 0)
    top_value = (1 - column_fraction) * image[top, left] + column_fraction * image[top, next_column]
    return (1 - row_fraction) * top_value + row_fraction * (
        (1 - column_fraction) * image[next_row, left] + column_fraction * image[next_row, next_column]
    )
