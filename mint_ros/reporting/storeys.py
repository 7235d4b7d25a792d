"""Assigns positions and boxes to the storeys of a FloorMap, and names the storeys."""

import numpy as np
from numpy.typing import ArrayLike

from mint_ros.core.brief import Brief, NamedArea
from mint_ros.core.geometry import Array, Box, Point
from mint_ros.mapping.storeys import expand_to_storeys, get_storey_index
from mint_ros.messages import Floor, FloorMap

AREA_HEIGHT_TOLERANCE_M = 1.0  # between a named area's `base_z` and its storey's height
TOP_STOREY_BOX_HEIGHT_M = 2.0  # lower than a ceiling, so that the box does not reach a storey that is found later


def get_storey_heights(floor_map: FloorMap | None) -> Array:
    """Return the (storeys,) heights in m. Without a map there is only the ground storey."""
    return floor_map.storey_heights if floor_map else np.zeros(1)


def get_point_storey(floor_map: FloorMap | None, position: Point | Array) -> int:
    """Return the storey index of a person or a fire at `position` (m)."""
    return int(get_storey_index(get_storey_heights(floor_map), position[2]))


def get_cell_indices(floor_map: FloorMap, positions: ArrayLike) -> tuple[Array, Array]:
    """Return the x and y indices of the cells nearest to (..., 2) or (..., 3) `positions` (m)."""
    cells = np.clip(np.asarray(positions)[..., :2] // floor_map.resolution, 0, np.array(floor_map.floor.shape[1:]) - 1)
    return cells[..., 0].astype(int), cells[..., 1].astype(int)


def get_airborne_storeys(floor_map: FloorMap | None, positions: ArrayLike) -> Array:
    """Return the (n,) storey index of the floor under each of (n, 3) `positions` (m), such as the drone's.

    A position in open air beside a mezzanine, or in a stairwell, is on the storey below.
    """
    points = np.reshape(positions, (-1, 3))
    indices = get_storey_index(get_storey_heights(floor_map), points[:, 2])
    if floor_map:
        x, y = get_cell_indices(floor_map, points)
        for storey_index in range(len(floor_map.floor) - 1, 0, -1):
            indices[(indices == storey_index) & (floor_map.floor[storey_index, x, y] == Floor.VOID)] -= 1
    return indices


def get_storey_fires(floor_map: FloorMap, storey_index: int) -> Array:
    """Return the (n, 4) rows of `floor_map.fires` whose centres are on one storey."""
    return floor_map.fires[get_storey_index(floor_map.storey_heights, floor_map.fires[:, 2]) == storey_index]


def covers_storey(floor_map: FloorMap | None, box: Box, storey_index: int) -> bool:
    """Return whether an area or a question's region applies to one storey."""
    heights = get_storey_heights(floor_map)
    expanded = expand_to_storeys(box, heights)
    return bool(expanded.min[2] <= heights[storey_index] < expanded.max[2])


def list_storey_areas(brief: Brief, floor_map: FloorMap | None, storey_index: int) -> list[NamedArea]:
    """Return the brief's named areas on one storey. Those of a format 1 brief are on every storey."""
    height_m = get_storey_heights(floor_map)[storey_index]
    return [area for area in brief.areas if brief.format == 1 or abs(area.base_z - height_m) <= AREA_HEIGHT_TOLERANCE_M]


def get_storey_span(floor_map: FloorMap, storey_index: int) -> tuple[float, float]:
    """Return the min and max z (m) of a box that covers one storey and no other."""
    heights = floor_map.storey_heights.tolist()
    return heights[storey_index], [*heights[1:], heights[-1] + TOP_STOREY_BOX_HEIGHT_M][storey_index]


def format_storey_name(floor_map: FloorMap | None, storey_index: int) -> str:
    """Return "the ground storey", or a name such as "storey 1 (3.0 m up)"."""
    height_m = get_storey_heights(floor_map)[storey_index]
    return f"storey {storey_index} ({height_m:.1f} m up)" if storey_index else "the ground storey"


def format_storey_suffix(floor_map: FloorMap | None, storey_index: int) -> str:
    """Return a suffix such as " on the ground storey"; an empty string if the map has one storey."""
    return f" on {format_storey_name(floor_map, storey_index)}" if len(get_storey_heights(floor_map)) > 1 else ""
