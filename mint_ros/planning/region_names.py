"""Natural-language names for regions of the building."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Box, is_inside_boxes
from mint_ros.mapping.storeys import MIN_STOREY_HEIGHT_M, STOREY_TOLERANCE_M

Span = tuple[float, float]
DIRECTION_NAMES = (("west", "east"), ("south", "north"))
ZONE_NAMES = (
    "the south-west corner",
    "the middle of the west side",
    "the north-west corner",
    "the middle of the south side",
    "the middle of the building",
    "the middle of the north side",
    "the south-east corner",
    "the middle of the east side",
    "the north-east corner",
)


@dataclass(frozen=True)
class Area:
    """A region that a question can refer to."""

    description: str  # such as "in the north half of the building"
    boxes: tuple[Box, ...]


class RegionNamer:
    """Names points and rectangles: by the brief's named areas where they apply, else by compass direction."""

    def __init__(self, brief: Brief) -> None:
        self.size = brief.size
        # An outline bounds the search area, and does not imply walls.
        self.extent_noun, self.boundary_noun = ("search area", "edge") if brief.outline else ("building", "wall")
        # Largest first, so that a room inside a hall takes precedence.
        areas = sorted(brief.areas, key=lambda area: -np.prod(np.subtract(area.max, area.min)))
        self.names = (
            *(zone.replace("building", self.extent_noun) for zone in ZONE_NAMES),
            *(area.name for area in areas),
        )
        # A format 1 brief has no storeys, so its areas reach from the ground to the top.
        height_m = MIN_STOREY_HEIGHT_M if brief.format > 1 else math.inf
        bottoms = [max(area.base_z - STOREY_TOLERANCE_M, 0.0) for area in areas]
        self.named_areas = tuple(
            Area(f"in {area.name}", (Box((*area.min, bottom), (*area.max, min(bottom + height_m, self.size[2]))),))
            for area, bottom in zip(areas, bottoms, strict=True)
        )

    def get_zone_indices(self, points: Array) -> Array:
        """Return the index into `names` of each of the (..., 2) or (..., 3) points (m, map frame)."""
        zone_indices = np.clip(3 * points[..., :2] // self.size[:2], 0, 2).astype(int) @ (3, 1)
        for index, area in enumerate(self.named_areas, len(ZONE_NAMES)):
            zone_indices = np.where(is_inside_boxes(area.boxes, points), index, zone_indices)
        return zone_indices

    def get_name(self, point: Sequence[float] | Array) -> str:
        """Return the name of the zone that contains `point`, such as "the north-west corner"."""
        return self.names[int(self.get_zone_indices(np.asarray(point)))]

    def make_rectangle_area(self, x: Span, y: Span) -> Area:
        """Return the area that covers the spans `x` and `y` (m), with its description."""
        (kind_x, direction_x, description_x), (kind_y, direction_y, description_y) = (
            self._describe_span(x, 0),
            self._describe_span(y, 1),
        )
        width_m, depth_m = x[1] - x[0], y[1] - y[0]
        if kind_x == kind_y == "half":
            description = f"in the {direction_y}-{direction_x} quarter of the {self.extent_noun}"
        elif kind_x == kind_y == "strip" and width_m < self.size[0] / 3 and depth_m < self.size[1] / 3:
            description = f"in the {direction_y}-{direction_x} corner (about {width_m:.0f} by {depth_m:.0f} m)"
        else:
            # The half first, then the wall, then the measurement: coarse to fine.
            get_rank = ("half", "strip", "band", "all").index
            phrases = (
                (description_x, description_y)
                if get_rank(kind_x) < get_rank(kind_y)
                else (description_y, description_x)
            )
            description = (", " if "half" in (kind_x, kind_y) else " and ").join(filter(None, phrases))
        return Area(description or f"in the {self.extent_noun}", (Box((x[0], y[0], 0.0), (x[1], y[1], self.size[2])),))

    def _describe_span(self, span: Span, axis: int) -> tuple[str, str, str]:
        """Return the kind of `span` on `axis`, the compass direction of its nearest boundary, and its description."""
        gaps = (span[0], self.size[axis] - span[1])
        gap, length, direction = min(gaps), span[1] - span[0], DIRECTION_NAMES[axis][int(gaps[1] < gaps[0])]
        if max(gaps) < 0.5:
            return "all", direction, ""
        if gap >= 0.5:
            return (
                "band",
                direction,
                f"between {gap:.0f} and {gap + length:.0f} m from the {direction} {self.boundary_noun}",
            )
        if abs(length - self.size[axis] / 2) < 0.5:
            return "half", direction, f"in the {direction} half of the {self.extent_noun}"
        return "strip", direction, f"within {length:.0f} m of the {direction} {self.boundary_noun}"
