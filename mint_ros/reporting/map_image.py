"""Renders the floor map as an image."""

from collections.abc import Iterable

import cv2
import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.messages import Query
from mint_ros.messages import Finding, Floor, FloorMap, Status
from mint_ros.reporting.coverage import SEEN_POORLY, SKIPPED, classify_floor, mask_fires

COLOURS = {
    "searched": (250, 250, 246),
    "seen poorly": (222, 226, 214),
    "skipped on an answer": (226, 204, 160),
    "not reached": (176, 184, 196),
    "wall or obstacle": (52, 58, 70),
    "no floor": (200, 230, 246),
    "smoke": (150, 130, 170),
    "fire": (232, 92, 48),
    "flight": (20, 110, 220),
    "person": (10, 150, 70),
    "doubtful": (235, 165, 0),
    "not passed": (190, 20, 130),
}
FLOOR_COLOURS = {
    Floor.UNSEEN: COLOURS["not reached"],
    Floor.SEEN: COLOURS["searched"],
    Floor.SOLID: COLOURS["wall or obstacle"],
    Floor.GLIMPSED: COLOURS["seen poorly"],
    Floor.OUTSIDE: (110, 116, 128),
    Floor.VOID: COLOURS["no floor"],
}
PALETTE = np.array([FLOOR_COLOURS[state] for state in sorted(Floor)], np.uint8)
RAISED_CM = 12  # searched surfaces from this elevation are tinted, so that stairs and furniture show
RAISED_TINT_PER_CM = np.array([0.4, 0.1, 0.3])  # subtracted from red, green and blue


def render_floor_map(
    floor_map: FloorMap,
    queries: Iterable[Query] = (),
    sightings: Iterable[Finding] = (),
    storey_index: int = 0,
    *,
    status: Status | None = None,
    trajectory: Array | None = None,
) -> Array:
    """Return the (h, w, 3) RGB image of one storey, one pixel a cell, north up. See `classify_floor`."""
    floor, elevation = floor_map.floor[storey_index], floor_map.elevation[storey_index]
    image = PALETTE.take(floor, axis=0)
    is_raised = (floor == Floor.SEEN) & (elevation >= RAISED_CM)
    image[is_raised] = image[is_raised] - elevation[is_raised, None] * RAISED_TINT_PER_CM
    states = classify_floor(floor_map, storey_index, queries, sightings, status, trajectory)
    for state in (SKIPPED, SEEN_POORLY):
        image[states[state]] = COLOURS[state]
    has_smoke = floor_map.smoke[storey_index] & (floor != Floor.SOLID)
    image[has_smoke] = 0.3 * image[has_smoke] + 0.7 * np.array(COLOURS["smoke"])
    has_fire = mask_fires(floor_map, storey_index)
    image[has_fire] = 0.35 * image[has_fire] + 0.65 * np.array(COLOURS["fire"])
    return cv2.rotate(image, cv2.ROTATE_90_COUNTERCLOCKWISE)
