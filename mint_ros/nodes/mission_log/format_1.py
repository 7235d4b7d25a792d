"""Migrate a mission log of format 1, which had no MapUpdate, and whose FloorMap held flight levels over one floor."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, compute_cell_centres, compute_polygon_signed_distance
from mint_ros.mapping import grid
from mint_ros.messages import Floor, FloorMap, MapUpdate

OCCUPIED_BELOW_CM = 10  # a cell with less clearance held an occupied voxel
LEVEL_HALF_SPACING_M = 0.3
FIRE_HEIGHT_M = 1.0  # format 1 stored none


@dataclass(frozen=True)
class LevelMap:
    """The FloorMap of format 1."""

    t: float
    resolution: float  # m
    heights: Array  # (levels,) float32 m, ascending
    clearance: Array  # (levels, x, y) uint8 cm to the nearest obstacle, dense smoke or edge of the search area
    measured: Array  # (levels, x, y) bool, seen to be free
    floor: Array  # (x, y) uint8 Floor
    smoke: Array  # (x, y) bool
    fires: Array  # (n, 3) float32 m: x, y and the radius to keep out of
    keep_out: Array  # (n, 3) float32 m: x, y and radius of upright cylinders; the fires' come first
    shift: tuple[float, float, float]


def decode_level_map(stored: Any) -> LevelMap:
    """Return the dataclass for a format 1 mint_msgs/FloorMap that rosbags read."""
    arrays = {
        name: np.frombuffer((field := getattr(stored, name)).data, field.dtype).reshape(field.shape)
        for name in ("heights", "clearance", "measured", "floor", "smoke", "fires", "keep_out")
    }
    stamp, shift = stored.header.stamp, stored.shift
    return LevelMap(stamp.sec + stamp.nanosec / 1e9, stored.resolution, shift=(shift.x, shift.y, shift.z), **arrays)


DECODERS = {"mint_msgs/msg/FloorMap": decode_level_map}


def migrate_messages(messages: Iterable[tuple[float, Any]], brief: Brief) -> Iterator[tuple[float, Any]]:
    """Replace each LevelMap with a FloorMap, and end with one MapUpdate that holds the whole of the last."""
    last_map, t = None, 0.0
    for t, message in messages:
        if isinstance(message, LevelMap):
            last_map, message = message, make_floor_map(message)
        yield t, message
    if last_map:
        yield t, make_map_update(last_map, brief)


def make_floor_map(level_map: LevelMap) -> FloorMap:
    """Return the plan of the one storey."""
    floor, smoke = level_map.floor[None], level_map.smoke[None]
    storey_heights = np.zeros(1, np.float32)
    return FloorMap(
        level_map.t,
        level_map.resolution,
        storey_heights,
        floor,
        np.zeros_like(floor),
        smoke,
        _make_fires(level_map),
        level_map.shift,
    )


def make_map_update(level_map: LevelMap, brief: Brief) -> MapUpdate:
    """Return the whole 3D map, with flags and surface points. The proximity channel is left at zero."""
    cell_grid = grid.CellGrid(brief.size, level_map.resolution)
    x_count, y_count = np.minimum(cell_grid.floor_shape, level_map.floor.shape)
    flags, surface = cell_grid.flags[cell_grid.floor_window], cell_grid.surface[cell_grid.floor_window]
    top_z = float(level_map.heights[-1]) + LEVEL_HALF_SPACING_M
    (floor_layer,) = cell_grid.get_floor_layers()

    def set_layer(layer: int, layer_flags: Array, surface_z_step: int) -> None:
        layer_flags, middle = layer_flags[:x_count, :y_count], grid.SURFACE_STEPS // 2
        surface_code = np.ravel_multi_index((middle, middle, surface_z_step), (grid.SURFACE_STEPS,) * 3)
        flags[..., layer], surface[..., layer] = layer_flags, (layer_flags & grid.OCCUPIED > 0) * surface_code

    is_solid, is_observed = level_map.floor == Floor.SOLID, np.isin(level_map.floor, (Floor.SEEN, Floor.GLIMPSED))
    ground_z_step = int(-cell_grid.origin[2] / level_map.resolution % 1 * grid.SURFACE_STEPS)
    set_layer(floor_layer - 1, (is_solid | is_observed) * grid.OCCUPIED, ground_z_step)
    low_flags, level_flags = (
        np.where(is_solid, grid.OCCUPIED, is_observed * grid.FREE),
        _make_level_flags(level_map, brief),
    )
    for layer in range(floor_layer, cell_grid.shape[2]):
        if (z := cell_grid.get_centres((0, 0, layer))[2]) > top_z:
            break
        is_low = z < level_map.heights[0] - LEVEL_HALF_SPACING_M
        layer_flags = low_flags if is_low else level_flags[np.abs(level_map.heights - z).argmin()]
        is_searched = (level_map.floor == Floor.SEEN) & (layer == floor_layer)
        set_layer(
            layer, layer_flags | level_map.smoke * grid.SMOKE | is_searched * grid.SEARCHED, grid.SURFACE_STEPS - 1
        )

    x, y, radius = level_map.keep_out.T
    capsules = np.column_stack([x, y, np.zeros_like(x), x, y, np.full_like(x, top_z), radius])
    return cell_grid.make_update(level_map.t, fires=_make_fires(level_map), keep_out=capsules, shift=level_map.shift)


def _make_level_flags(level_map: LevelMap, brief: Brief) -> Array:
    """Return the (levels, x, y) flags at each flight level."""
    is_blocked = level_map.clearance < OCCUPIED_BELOW_CM
    # Dense smoke and the outline also left no clearance, but are not surfaces.
    is_dense_smoke = (level_map.clearance == 0).all(axis=0) & level_map.smoke & (level_map.floor != Floor.SOLID)
    is_occupied = is_blocked & ~is_dense_smoke
    if brief.outline:
        is_occupied &= (
            100
            * compute_polygon_signed_distance(
                brief.outline, compute_cell_centres(level_map.floor.shape, level_map.resolution)
            )
            >= OCCUPIED_BELOW_CM
        )
    return (
        np.where(is_occupied, grid.OCCUPIED, (level_map.measured & ~is_blocked) * grid.FREE)
        | is_dense_smoke * grid.SMOKE_CORE
    )


def _make_fires(level_map: LevelMap) -> Array:
    return np.insert(level_map.fires, 2, FIRE_HEIGHT_M, axis=1)
