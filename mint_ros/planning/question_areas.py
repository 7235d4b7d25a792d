"""The candidate areas that a question can refer to."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Box
from mint_ros.mapping.storeys import STOREY_TOLERANCE_M
from mint_ros.messages import Floor, FloorMap
from mint_ros.planning.region_names import DIRECTION_NAMES, Area, RegionNamer, Span
from mint_ros.planning.targets import BODY_WIDTH_M

EDGE_SPANS: tuple[Span, ...] = ((0, 0.25), (0.75, 1))
BASIC_SPANS: tuple[Span, ...] = ((0, 1), (0, 0.5), (0.5, 1), *EDGE_SPANS)
INNER_SPANS: tuple[Span, ...] = ((0.25, 0.75), (0.25, 0.5), (0.5, 0.75))
MIN_SUBDIVISION_WIDTH_M = 10.0  # areas are not subdivided if the edge strips are narrower than this
MIN_ROOM_M2 = 8.0
MIN_WALL_FRACTION = 0.6  # of an area's boundary, for it to be classified as a room


@lru_cache(maxsize=1)
def get_standard_areas(region_namer: RegionNamer) -> tuple[Area, ...]:
    """Return the halves, quarters and corners of the search area, its edge strips, and segments of those strips."""
    east, north, _ = region_namer.size
    span_pairs = [
        *product(BASIC_SPANS, BASIC_SPANS),
        *product(EDGE_SPANS, INNER_SPANS),
        *product(INNER_SPANS, EDGE_SPANS),
    ]
    return tuple(
        region_namer.make_rectangle_area((x[0] * east, x[1] * east), (y[0] * north, y[1] * north))
        for x, y in span_pairs[1:]
    )


def bisect_bounding_box(points: Array, region_namer: RegionNamer) -> Iterator[Area]:
    """Yield halves of the box that contains most of the (n, 2) points (m), for finer questions than the
    standard ones.
    """
    size = region_namer.size
    if max(size[:2]) * EDGE_SPANS[0][1] < MIN_SUBDIVISION_WIDTH_M:
        return
    low, median, high = np.round(np.quantile(points, (0.1, 0.5, 0.9), axis=0))
    x, y = ((max(0.0, float(a) - 1), min(extent, float(b) + 1)) for a, b, extent in zip(low, high, size, strict=False))
    if x[0] + 2 < median[0] < x[1] - 2:
        yield region_namer.make_rectangle_area((x[0], float(median[0])), y)
    if y[0] + 2 < median[1] < y[1] - 2:
        yield region_namer.make_rectangle_area(x, (y[0], float(median[1])))


def get_storey_areas(storey_heights: Array, region_namer: RegionNamer) -> list[Area]:
    """Return one area for each storey. The ground floor's description is empty while no other storey is known."""
    bottoms = [0.0, *(round(z - STOREY_TOLERANCE_M, 1) for z in storey_heights[1:].tolist())]
    descriptions = ["on the ground floor", *(f"on the floor {z:.1f} m up" for z in storey_heights[1:].tolist())]
    spans = zip(
        descriptions if len(descriptions) > 1 else [""], bottoms, [*bottoms[1:], region_namer.size[2]], strict=True
    )
    return [Area(name, (Box((0.0, 0.0, bottom), (*region_namer.size[:2], top)),)) for name, bottom, top in spans]


def find_rooms(floor_map: FloorMap, region_namer: RegionNamer) -> Iterator[Area]:
    """Yield the connected components of unsearched floor that mapped walls enclose, on each storey."""
    kernel_size = round(BODY_WIDTH_M / floor_map.resolution)
    for floor, storey in zip(floor_map.floor, get_storey_areas(floor_map.storey_heights, region_namer), strict=True):
        unseen = ((floor == Floor.UNSEEN) | (floor == Floor.GLIMPSED)).view(np.uint8)
        unseen = cv2.morphologyEx(
            unseen, cv2.MORPH_OPEN, np.ones((kernel_size, kernel_size), np.uint8), borderValue=(0,)
        )
        yield from _find_storey_rooms(floor, unseen, floor_map.resolution, storey, region_namer)


def _find_storey_rooms(
    floor: Array, unseen: Array, resolution: float, storey: Area, region_namer: RegionNamer
) -> Iterator[Area]:
    size = region_namer.size
    label_count, labels, stats, _ = cv2.connectedComponentsWithStats(unseen, connectivity=4)
    is_open_floor = cv2.dilate((floor == Floor.SEEN).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    is_boundary = unseen > cv2.erode(unseen, np.ones((3, 3), np.uint8), borderValue=(0,))
    boundary_counts, open_counts = (
        np.bincount(labels[mask].astype(int), minlength=label_count)
        for mask in (is_boundary, is_boundary & is_open_floor)
    )
    for label, (j, i, y_count, x_count, cell_count) in enumerate(stats.tolist()):
        is_enclosed = open_counts[label] < (1 - MIN_WALL_FRACTION) * boundary_counts[label]
        if label and is_enclosed and cell_count * resolution**2 >= MIN_ROOM_M2 and cell_count > 0.7 * x_count * y_count:
            low = (i * resolution, j * resolution, storey.boxes[0].min[2])
            high = ((i + x_count) * resolution, (j + y_count) * resolution, storey.boxes[0].max[2])
            centre = (np.add(low, high) / 2)[:2]
            axis = int(x_count > y_count)  # the shorter axis
            if max(x_count, y_count) > 2 * min(x_count, y_count) and min(low[axis], size[axis] - high[axis]) < 1:
                description = (
                    f"rooms along the {DIRECTION_NAMES[axis][int(centre[axis] > size[axis] / 2)]} "
                    f"{region_namer.boundary_noun}"
                )
                if max(x_count, y_count) * resolution < 0.7 * size[1 - axis]:
                    description += f", near {region_namer.get_name(centre)}"
            elif cell_count * resolution**2 < size[0] * size[1] / 8:
                description = f"room in {region_namer.get_name(centre)}"
            else:
                continue
            yield Area(f"in the unsearched {description} {storey.description}".strip(), (Box(low, high),))


def subtract_box(area: Area, excluded_box: Box) -> tuple[Box, ...]:
    """Return the boxes of `area` minus `excluded_box`, which is treated as extending from floor to ceiling."""
    remaining_boxes = []
    for box in area.boxes:
        (x0, y0, z0), (x1, y1, z1) = box.min, box.max
        x_min, x_max = (min(max(coordinate, x0), x1) for coordinate in (excluded_box.min[0], excluded_box.max[0]))
        y_min, y_max = (min(max(coordinate, y0), y1) for coordinate in (excluded_box.min[1], excluded_box.max[1]))
        if x_min == x_max or y_min == y_max:
            remaining_boxes.append(box)
            continue
        rectangles = ((x0, y0, x_min, y1), (x_max, y0, x1, y1), (x_min, y0, x_max, y_min), (x_min, y_max, x_max, y1))
        remaining_boxes += [Box((a, b, z0), (c, d, z1)) for a, b, c, d in rectangles if a < c and b < d]
    return tuple(remaining_boxes)
