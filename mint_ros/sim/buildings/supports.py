"""Finds the surfaces that could support a person or the drone, and the storeys that they form."""

import math
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.sim.buildings.surfaces import UP, Surfaces

MIN_SPACING_M = 0.2
MAX_COLUMN_COUNT = 200_000
MIN_HEADROOM_M = 1.7
# A point is indoors if most horizontal rays from above it hit a wall. This needs no roof, and tolerates holes.
ENCLOSURE_HEIGHT_M = 1.5
ENCLOSURE_ANGLES = np.radians(10 + 45 * np.arange(8))
MIN_ENCLOSURE_HITS = 6
FLOOR_TOLERANCE_M = 0.05  # surfaces this close in height are one floor
MIN_STOREY_HEIGHT_M = 2.0
MIN_STOREY_AREA_M2 = 4.0
MIN_STOREY_AREA_FRACTION = 0.1  # of the largest storey
MAX_SPLIT_LEVEL_M = 0.5  # a point this far below a floor still belongs to its storey


@dataclass(frozen=True)
class Supports:
    """Samples, on a regular grid in plan, of every surface with MIN_HEADROOM_M above it."""

    points: Array  # (n, 3)
    headroom_m: Array  # (n,); inf under the sky
    is_indoors: Array  # (n,)
    sample_area_m2: float


def find_supports(surfaces: Surfaces, sides: Array) -> Supports:
    """Sample the rectangle from the origin to (2,) `sides`. The plane z = 0 is a surface, and hides all below it."""
    spacing_m = max(MIN_SPACING_M, math.sqrt(sides[0] * sides[1] / MAX_COLUMN_COUNT))
    x, y = np.meshgrid(*(np.arange(spacing_m / 2, side, spacing_m) for side in sides), indexing="ij")
    columns = np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)])
    indices, heights = surfaces.list_hits(columns, UP)
    indices, heights = np.append(np.arange(len(columns)), indices), np.append(columns[:, 2], heights)
    order = indices.argsort(kind="stable")
    indices, heights = indices[order], heights[order]
    headroom_m = np.where(np.diff(indices, append=-1) == 0, np.diff(heights, append=0), np.inf)
    has_headroom = headroom_m >= MIN_HEADROOM_M
    points = (columns[indices] + UP * heights[:, None])[has_headroom]
    directions = np.column_stack([np.cos(ENCLOSURE_ANGLES), np.sin(ENCLOSURE_ANGLES), 0 * ENCLOSURE_ANGLES])
    hit_counts = np.isfinite(surfaces.cast_rays(points[:, None] + UP * ENCLOSURE_HEIGHT_M, directions)).sum(axis=1)
    return Supports(points, headroom_m[has_headroom], hit_counts >= MIN_ENCLOSURE_HITS, spacing_m**2)


def find_floor_heights(supports: Supports) -> Array:
    """Return the ascending heights of the storeys: the modes of the indoor surfaces' heights, largest area first."""
    heights, floors = np.sort(supports.points[supports.is_indoors, 2]), []
    min_count = MIN_STOREY_AREA_M2 / supports.sample_area_m2
    while len(heights):
        counts = heights.searchsorted(heights + 2 * FLOOR_TOLERANCE_M) - np.arange(len(heights))
        start, count = counts.argmax(), counts.max()
        if count < min_count:
            break
        min_count = max(min_count, MIN_STOREY_AREA_FRACTION * count)
        floors.append(np.quantile(heights[start : start + count], 0.9))  # the top of the floor's finishes
        heights = heights[abs(heights - floors[-1]) >= MIN_STOREY_HEIGHT_M]
    return np.sort(floors).round(4)


def find_storey_indices(points: Array, storey_heights: Array) -> Array:
    """Return the index of the storey that each of (n, 3) points is on."""
    return storey_heights.searchsorted(points[:, 2] + MAX_SPLIT_LEVEL_M, side="right") - 1
