"""The sparse voxel map. Each occupied voxel stores one measured point, which locates its surface to about 1 cm."""

import math
from typing import NamedTuple

import numpy as np

from mint_ros.core.geometry import Array, Point, Scalar
from mint_ros.core.jit import njit
from mint_ros.mapping.frustum import MAX_DEPTH_M, NOISE_M, NOISE_PER_M, Frustum, find_visible_blocks, to_optical
from mint_ros.messages import WEAK_RETURN, Frame, Voxel

BLOCK_VOXELS = 8  # along each edge
MAX_BLOCK_COUNT = 1_000_000  # 3.6 GB of address space; space observed after that stays unknown
# Voxel states. Bit 0 is set when free and bit 7 when occupied, so that a cell's eight voxels are tested as one word.
UNKNOWN, FREE, CONFIRMED_FREE, OCCUPIED, CONFIRMED_OCCUPIED = 0, 0x01, 0x03, 0x80, 0xC0
ANY_OCCUPIED, ALL_CONFIRMED_FREE = np.uint64(0x8080808080808080), np.uint64(0x0303030303030303)
# The fields of a surface point: its position in the voxel (4 bits an axis), its range in mm, and its frame's number.
OFFSET, RANGE, FRAME = range(3)
OFFSET_STEPS = 16
MAX_RANGE_MM = 2**16 - 1
FRAME_COUNT = 2**16
# Bits of `VoxelBlocks.changes`.
STATE_CHANGED, SURFACE_CHANGED = 1, 2

ACCURATE_RANGE_M = 3.5  # a hit from further away is too noisy to override space that is confirmed free
REFRESH_RANGE_MM = 2500  # within this range, the newest frame's point always replaces the stored one
CLOSER_FRACTION = 0.75  # beyond it, only a point measured from this much closer does
RECENT_FRAMES = 100  # points this new are exported as fixed in the odometry frame

# Within a block, the eight voxels of each cell are contiguous. VOXEL_XYZ is (3, 512): the x, y and z of each index.
_cell, _corner = np.divmod(np.arange(BLOCK_VOXELS**3), 8)
VOXEL_XYZ = 2 * np.array(np.unravel_index(_cell, (4, 4, 4))) + np.array(np.unravel_index(_corner, (2, 2, 2)))
_VOXEL_CENTRES = (VOXEL_XYZ + 0.5).astype(np.float32)
_FREE_VOXEL, _OCCUPIED_VOXEL = int(Voxel.FREE), int(Voxel.OCCUPIED)


class VoxelBlocks(NamedTuple):
    """The map's storage. Slot 0 is never written, and represents every block that has not been observed."""

    origin: Array  # (3,) m, the lowest corner of block [0, 0, 0]
    voxel_m: float
    slots: Array  # (x, y, z) int32, of each block
    changes: Array  # (x, y, z) uint8 bits, of each block, since the reader cleared them
    states: Array  # (slots, 512) uint8
    points: Array  # (slots, 512, 3) uint16, valid where the voxel is occupied
    slot_count: Array  # (1,) int64, in use


class VoxelMap:
    """Occupancy in blocks of 8 x 8 x 8 voxels. Memory is committed only for blocks that have been observed."""

    def __init__(self, origin: Array, block_shape: tuple[int, ...], voxel_m: float) -> None:
        capacity = min(math.prod(block_shape), MAX_BLOCK_COUNT) + 1
        self.blocks = VoxelBlocks(
            np.array(origin, float),
            voxel_m,
            np.zeros(block_shape, np.int32),
            np.zeros(block_shape, np.uint8),
            np.zeros((capacity, BLOCK_VOXELS**3), np.uint8),
            np.zeros((capacity, BLOCK_VOXELS**3, 3), np.uint16),
            np.ones(1, np.int64),
        )
        self._frame_number = 0
        self._shifts = np.zeros((FRAME_COUNT, 3), np.float32)  # map minus odometry (m), by frame number

    def integrate_frame(self, frame: Frame, frustum: Frustum, shift: Point = (0.0, 0.0, 0.0)) -> None:
        """Mark the space along the depth rays as free and their hits as occupied. `shift` is as in Surroundings."""
        blocks, depth = self.blocks, frame.depth.pixels
        self._frame_number = (self._frame_number + 1) % FRAME_COUNT
        self._shifts[self._frame_number] = shift
        corner_range_m = MAX_DEPTH_M * math.hypot(1, *(frustum.intrinsics[2:] / frustum.intrinsics[:2]))
        block_m = BLOCK_VOXELS * blocks.voxel_m
        _carve_free_space(
            blocks, frustum, find_visible_blocks(frustum, blocks.origin, block_m, blocks.slots.shape, corner_range_m)
        )
        is_strong = np.ones(depth.shape, bool) if frame.confidence is None else frame.confidence >= WEAK_RETURN
        _mark_hits(blocks, frustum, _smooth_far_depth(depth, is_strong), self._frame_number)

    def clear_surface_changes(self) -> None:
        """Clear SURFACE_CHANGED on every block, so that the distance field is not recomputed for it."""
        self.blocks.changes[:] &= STATE_CHANGED

    def clear_cylinder(self, centre: tuple[float, float], radius_m: float, height_m: float) -> None:
        """Mark an upright cylinder on the ground as free without observing it."""
        origin, voxel_m = self.blocks.origin, self.blocks.voxel_m
        low, high = (np.array([*np.add(centre, side * radius_m), z]) for side, z in ((-1, 0), (1, height_m)))
        axes = [
            np.arange(int(first), int(last) + 1) for first, last in zip(*((low, high) - origin) / voxel_m, strict=True)
        ]
        indices = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
        x, y, z = (origin + (indices + 0.5) * voxel_m).T
        is_inside = (np.hypot(x - centre[0], y - centre[1]) <= radius_m) & (z > voxel_m / 2) & (z < height_m - 1e-6)
        _set_voxels(self.blocks, indices[is_inside] + 0.5, CONFIRMED_FREE, 0)

    def insert_points(self, points: Array) -> None:
        """Mark the voxels at (n, 3) points (m) from a prior map as occupied. Any new measurement overrides them."""
        old_frame = (self._frame_number - RECENT_FRAMES - 1) % FRAME_COUNT
        _set_voxels(self.blocks, (points - self.blocks.origin) / self.blocks.voxel_m, OCCUPIED, old_frame)

    def extract_box(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        """Copy out the blocks that touch the box between two (3,) corners (m).

        Returns:
            The (3,) lowest corner in m, the (x, y, z) uint8 `Voxel` states, and the (n, 3) float32 surface points in m.
            Recent points are moved by the drift correction made since they were measured, so that a correction cannot
            move them relative to the drone.
        """
        blocks, block_m = self.blocks, BLOCK_VOXELS * self.blocks.voxel_m
        first, last = np.floor((np.array([low, high]) - blocks.origin) / block_m).astype(np.int64)
        first, stop = first.clip(0, blocks.slots.shape), (last + 1).clip(0, blocks.slots.shape)
        return blocks.origin + first * block_m, *_extract_blocks(blocks, first, stop, self._shifts, self._frame_number)


@njit(cache=True, inline="always")
def get_voxel_index(x: int, y: int, z: int) -> int:
    """Return the index within its block of the voxel at grid coordinates x, y, z."""
    return (x & 6) << 6 | (y & 6) << 4 | (z & 6) << 2 | (x & 1) << 2 | (y & 1) << 1 | (z & 1)


@njit(cache=True, inline="always")
def get_point_steps(index: int, offset: int) -> tuple[int, int, int]:
    """Return a surface point's position in its block, in units of 1 / OFFSET_STEPS voxel."""
    return (
        VOXEL_XYZ[0, index] * OFFSET_STEPS + (offset >> 8),
        VOXEL_XYZ[1, index] * OFFSET_STEPS + (offset >> 4 & 15),
        VOXEL_XYZ[2, index] * OFFSET_STEPS + (offset & 15),
    )


@njit(cache=True, inline="always")
def _pack_offset(x: int, y: int, z: int) -> int:
    """Pack grid coordinates given in units of 1 / OFFSET_STEPS voxel."""
    return (x & 15) << 8 | (y & 15) << 4 | (z & 15)


@njit(cache=True, inline="always")
def _allocate_slot(slots: Array, slot_count: Array, i: Scalar, j: Scalar, k: Scalar) -> Scalar:
    """Return a new slot for block [i, j, k], or 0 if the map is full."""
    if slot_count[0] <= MAX_BLOCK_COUNT:
        slots[i, j, k] = slot_count[0]
        slot_count[0] += 1
    return slots[i, j, k]


@njit(cache=True)
def _set_voxels(blocks: VoxelBlocks, coordinates: Array, state: int, frame_number: int) -> None:
    """Set the voxels at (n, 3) grid coordinates, in voxels."""
    shape = blocks.slots.shape
    for point in coordinates:
        x, y, z = int(point[0] * OFFSET_STEPS), int(point[1] * OFFSET_STEPS), int(point[2] * OFFSET_STEPS)
        i, j, k = x >> 7, y >> 7, z >> 7
        if 0 <= i < shape[0] and 0 <= j < shape[1] and 0 <= k < shape[2]:
            slot = blocks.slots[i, j, k] or _allocate_slot(blocks.slots, blocks.slot_count, i, j, k)
            if not slot:
                continue
            index = get_voxel_index(x >> 4, y >> 4, z >> 4)
            blocks.states[slot, index] = state
            blocks.points[slot, index] = _pack_offset(x, y, z), MAX_RANGE_MM, frame_number
            blocks.changes[i, j, k] = STATE_CHANGED | SURFACE_CHANGED


@njit(cache=True)
def _smooth_far_depth(depth: Array, is_strong: Array) -> Array:
    """Return the depth of each hit, or 0. Far pixels are averaged with opposite neighbours on the same surface."""
    hits = np.zeros(depth.shape, np.float32)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            z = depth[row, column]
            if not (is_strong[row, column] and 0 < z <= MAX_DEPTH_M):
                continue
            depth_sum, count = z, 1
            if z > ACCURATE_RANGE_M and 0 < row < depth.shape[0] - 1 and 0 < column < depth.shape[1] - 1:
                tolerance = 4 * (NOISE_M + NOISE_PER_M * z * z)
                for row_offset, column_offset in ((0, 1), (1, 0), (1, 1), (1, -1)):
                    pair_sum = (
                        depth[row + row_offset, column + column_offset]
                        + depth[row - row_offset, column - column_offset]
                    )
                    if abs(pair_sum / 2 - z) < tolerance:
                        depth_sum, count = depth_sum + pair_sum, count + 2
            hits[row, column] = depth_sum / count
    return hits


@njit(cache=True, fastmath=True, error_model="numpy")
def _carve_free_space(blocks: VoxelBlocks, frustum: Frustum, visible_blocks: Array) -> None:
    """Project voxels into the image, which visits each once. An occupied voxel is tested at its surface point."""
    free_depth, rotation, (fx, fy, cx, cy) = frustum.free_depth, frustum.rotation, frustum.intrinsics
    height, width = free_depth.shape
    states, points, slots, words = blocks.states, blocks.points, blocks.slots, blocks.states.view(np.uint64)
    voxel_m, flat_depth = np.float32(blocks.voxel_m), free_depth.ravel()
    offsets = np.empty_like(_VOXEL_CENTRES)  # from a block's corner to each voxel's centre, in the optical frame
    for index in range(offsets.shape[1]):
        east, north, up = _VOXEL_CENTRES[0, index], _VOXEL_CENTRES[1, index], _VOXEL_CENTRES[2, index]
        offsets[0, index], offsets[1, index], offsets[2, index] = to_optical(
            rotation, east * voxel_m, north * voxel_m, up * voxel_m
        )
    pixels, is_free = np.empty(offsets.shape[1], np.uint32), np.empty(offsets.shape[1], np.uint8)
    depths, is_free_words = np.empty(offsets.shape[1], np.float32), is_free.view(np.uint64)
    for i, j, k in visible_blocks:
        slot, is_confirmed_free = slots[i, j, k], True
        for cell in range(words.shape[1]):
            is_confirmed_free &= words[slot, cell] == ALL_CONFIRMED_FREE
        if is_confirmed_free:
            continue
        corner_east = np.float32(blocks.origin[0] + i * BLOCK_VOXELS * blocks.voxel_m - frustum.position[0])
        corner_north = np.float32(blocks.origin[1] + j * BLOCK_VOXELS * blocks.voxel_m - frustum.position[1])
        corner_up = np.float32(blocks.origin[2] + k * BLOCK_VOXELS * blocks.voxel_m - frustum.position[2])
        x0, y0, z0 = to_optical(rotation, corner_east, corner_north, corner_up)
        for index in range(len(pixels)):
            z = z0 + offsets[2, index]
            scale = np.float32(1) / max(z, np.float32(1e-3))
            u, v = fx * (x0 + offsets[0, index]) * scale + cx, fy * (y0 + offsets[1, index]) * scale + cy
            is_in_image = (z > 0) & (u >= 0) & (u < np.float32(width)) & (v >= 0) & (v < np.float32(height))
            pixels[index] = np.int32(v) * np.int32(width) + np.int32(u) if is_in_image else 0
            depths[index] = z + np.float32(0.2) * voxel_m if is_in_image else np.float32(1e3)
        for index in range(len(pixels)):
            is_free[index] = depths[index] < flat_depth[pixels[index]]
        changes = 0
        for cell in range(words.shape[1]):
            word = words[slot, cell]
            if not word & ANY_OCCUPIED:
                # UNKNOWN becomes FREE and FREE becomes CONFIRMED_FREE, for eight voxels at once.
                updated = word | is_free_words[cell] | (word & is_free_words[cell]) << np.uint64(1)
                if updated != word:
                    slot = slot or _allocate_slot(slots, blocks.slot_count, i, j, k)
                    words[slot, cell], changes = updated if slot else word, changes | STATE_CHANGED
                continue
            for index in range(8 * cell, 8 * cell + 8):
                state = states[slot, index]
                if state < OCCUPIED:
                    states[slot, index] = state | is_free[index] | (state & is_free[index]) << 1
                    continue
                step_m = voxel_m / np.float32(OFFSET_STEPS)
                east, north, up = get_point_steps(index, points[slot, index, OFFSET])
                x, y, z = to_optical(
                    rotation,
                    corner_east + np.float32(east + 0.5) * step_m,
                    corner_north + np.float32(north + 0.5) * step_m,
                    corner_up + np.float32(up + 0.5) * step_m,
                )
                u, v = fx * x / z + cx - np.float32(0.5), fy * y / z + cy - np.float32(0.5)
                if z > 0 and 0 <= u < width - 1 and 0 <= v < height - 1:
                    # All four rays around the point must pass it, or a thin object could lie between two.
                    pixel = int(v) * width + int(u)
                    upper = min(flat_depth[pixel], flat_depth[pixel + 1])
                    if z + step_m < min(upper, flat_depth[pixel + width], flat_depth[pixel + width + 1]):
                        states[slot, index] = OCCUPIED if state == CONFIRMED_OCCUPIED else FREE
                        changes |= STATE_CHANGED | SURFACE_CHANGED if state == OCCUPIED else 0
        blocks.changes[i, j, k] |= changes


@njit(cache=True, fastmath=True)
def _mark_hits(blocks: VoxelBlocks, frustum: Frustum, hits: Array, frame_number: int) -> None:
    """Mark the (h, w) `hits` (depth in m) as occupied.

    Each voxel stores the frame's hit that is nearest to the camera: at a door's edge, that is the edge itself.
    """
    states, points, slots, changes = blocks.states, blocks.points, blocks.slots, blocks.changes
    fx, fy, cx, cy = frustum.intrinsics
    steps_per_m = np.float32(OFFSET_STEPS / blocks.voxel_m)
    camera = ((frustum.position - blocks.origin) * steps_per_m).astype(np.float32)
    rotation, width = frustum.rotation * steps_per_m, hits.shape[1]
    ray_slopes_x = ((np.arange(width) + 0.5 - cx) / fx).astype(np.float32)
    row_steps, row_ranges = np.empty((3, width), np.int32), np.empty(width, np.int32)
    for row in range(hits.shape[0]):
        ray_slope_y = np.float32((row + 0.5 - cy) / fy)
        for axis in range(3):
            slope, base = rotation[axis, 0], rotation[axis, 1] * ray_slope_y + rotation[axis, 2]
            for column in range(width):
                row_steps[axis, column] = np.floor(
                    camera[axis] + hits[row, column] * (slope * ray_slopes_x[column] + base)
                )
        for column in range(width):
            ray_length = np.sqrt(
                np.float32(1) + ray_slopes_x[column] * ray_slopes_x[column] + ray_slope_y * ray_slope_y
            )
            row_ranges[column] = np.float32(1000) * hits[row, column] * ray_length
        for column in range(width):
            x, y, z, range_mm = row_steps[0, column], row_steps[1, column], row_steps[2, column], row_ranges[column]
            i, j, k = np.uint32(x >> 7), np.uint32(y >> 7), np.uint32(z >> 7)
            if not range_mm or i >= slots.shape[0] or j >= slots.shape[1] or k >= slots.shape[2]:
                continue
            slot = np.uint32(slots[i, j, k] or _allocate_slot(slots, blocks.slot_count, i, j, k))
            index = np.uint32(get_voxel_index(x >> 4, y >> 4, z >> 4))
            state = states[slot, index]
            if not slot:
                continue
            if state == CONFIRMED_FREE:
                states[slot, index] = FREE if hits[row, column] <= ACCURATE_RANGE_M else state
                continue
            if state >= OCCUPIED:
                states[slot, index], stored_mm = CONFIRMED_OCCUPIED, points[slot, index, RANGE]
                if points[slot, index, FRAME] == frame_number:
                    if range_mm >= stored_mm:
                        continue
                elif range_mm > REFRESH_RANGE_MM and range_mm > CLOSER_FRACTION * stored_mm:
                    continue
            else:
                states[slot, index] = OCCUPIED
            points[slot, index, OFFSET] = _pack_offset(x, y, z)
            points[slot, index, RANGE], points[slot, index, FRAME] = range_mm, frame_number
            changes[i, j, k] = STATE_CHANGED | SURFACE_CHANGED


@njit(cache=True)
def _extract_blocks(
    blocks: VoxelBlocks, first: Array, stop: Array, shifts: Array, frame_number: int
) -> tuple[Array, Array]:
    counts, states, words = (stop - first) * BLOCK_VOXELS, blocks.states, blocks.states.view(np.uint64)
    voxels = np.zeros((counts[0], counts[1], counts[2]), np.uint8)
    flat_voxels = voxels.ravel()
    flat_offsets = ((VOXEL_XYZ[0] * counts[1] + VOXEL_XYZ[1]) * counts[2] + VOXEL_XYZ[2]).astype(np.uint64)
    points, count, step_m = np.empty((voxels.size, 3), np.float32), 0, blocks.voxel_m / OFFSET_STEPS
    for i in range(first[0], stop[0]):
        for j in range(first[1], stop[1]):
            for k in range(first[2], stop[2]):
                slot = blocks.slots[i, j, k]
                if not slot:
                    continue
                corner = np.uint64((((i - first[0]) * counts[1] + j - first[1]) * counts[2] + k - first[2]) * 8)
                for index in range(len(flat_offsets)):
                    state = states[slot, index]
                    flat_voxels[corner + flat_offsets[index]] = (state & 1) * _FREE_VOXEL + (
                        state >> 7
                    ) * _OCCUPIED_VOXEL
                for cell in range(words.shape[1]):
                    for index in range(8 * cell, 8 * cell + 8 if words[slot, cell] & ANY_OCCUPIED else 0):
                        if states[slot, index] < OCCUPIED:
                            continue
                        x, y, z = get_point_steps(index, blocks.points[slot, index, OFFSET])
                        frame = blocks.points[slot, index, FRAME]
                        frame = frame if (frame_number - frame) % FRAME_COUNT < RECENT_FRAMES else frame_number
                        for axis, steps in enumerate((i * 128 + x, j * 128 + y, k * 128 + z)):
                            correction = shifts[frame_number, axis] - shifts[frame, axis]
                            points[count, axis] = blocks.origin[axis] + (steps + 0.5) * step_m + correction
                        count += 1
    return voxels, points[:count].copy()
