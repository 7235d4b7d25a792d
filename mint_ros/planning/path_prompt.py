"""The prompt and the reply schema for LLM path planning."""

import math
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import compute_cell_centres
from mint_ros.mapping.storeys import get_storey_index
from mint_ros.messages import Floor, FloorMap

MAX_WAYPOINTS = 8
MAX_REASON_LENGTH = 160
MAX_MAP_CHARACTERS = 32  # along the longer side of the map, so that a prompt is the same size in any building
LEGEND = "# wall or obstacle, F fire, ~ smoke, ? not searched, . searched"
TASK = (
    "You plan for a drone that searches a building for missing people. Metres; x is east and y is north. "
    "Give the next path from `start`, on the storey that `map` shows: waypoints joined by straight legs. "
    "Keep 0.6 m from walls, and out of fire. "
    "The drone sees 3 m around its path. Search first where people are likeliest, by the briefing and the "
    "operator's answers. To have a doubtful sighting inspected, end the path 2 m from it and give its id as `visit`. "
    "Give the operator a one-sentence reason. If `last_path` was refused, do not repeat its mistake."
)


class Waypoint(BaseModel):
    x: FiniteFloat
    y: FiniteFloat


class Proposal(BaseModel):
    """The drone's next path."""

    reason: str = Field(max_length=MAX_REASON_LENGTH)
    visit: int | None
    path: list[Waypoint] = Field(min_length=1, max_length=MAX_WAYPOINTS)


def describe_site(brief: Brief) -> dict[str, Any]:
    """Return the mission's static data. It comes first in a prompt, so that the server can cache the prefix."""
    return {
        "size": brief.size[:2],
        "home": brief.home.at,
        "briefing": brief.briefing.model_dump(exclude_defaults=True),
        "named_areas": brief.areas,
    }


def render_ascii_map(floor_map: FloorMap, storey_index: int = 0) -> dict[str, Any]:
    """Render one storey's map as rows of characters, north first, each keyed by the y of its centre in m."""
    floor, resolution = floor_map.floor[storey_index], floor_map.resolution
    metres_per_character = math.ceil(max(floor.shape) * resolution / MAX_MAP_CHARACTERS)
    cells_per_character = round(metres_per_character / resolution)
    fire_mask = np.zeros(floor.shape, bool)
    for x, y, _, radius in floor_map.fires[
        get_storey_index(floor_map.storey_heights, floor_map.fires[:, 2]) == storey_index
    ]:
        fire_mask |= np.linalg.norm(compute_cell_centres(floor.shape, resolution) - (x, y), axis=-1) < radius

    def downsample_mask(mask: np.ndarray) -> np.ndarray:
        padded = np.pad(mask, [(0, -size % cells_per_character) for size in mask.shape], "edge").astype(np.float32)
        return cv2.resize(
            padded, None, fx=1 / cells_per_character, fy=1 / cells_per_character, interpolation=cv2.INTER_AREA
        )

    solid_mask = (floor == Floor.SOLID) | (floor == Floor.OUTSIDE)
    # A thin wall fills one row of cells in its square.
    conditions = [
        downsample_mask(fire_mask) > 0.2,
        downsample_mask(solid_mask) > 0.7 / cells_per_character,
        downsample_mask(floor_map.smoke[storey_index]) > 0.3,
    ]
    characters = np.select(
        [*conditions, downsample_mask((floor != Floor.SEEN) & (floor != Floor.VOID)) > 0.5], list("F#~?"), "."
    )
    rows = {
        f"{(j + 0.5) * metres_per_character:g}": "".join(characters[:, j]) for j in reversed(range(characters.shape[1]))
    }
    return {"legend": LEGEND, "metres_per_character": metres_per_character, "rows_by_y": rows}


def sanitize_line(text: str) -> str:
    """Collapse untrusted `text` to one line of printable characters, for a terminal or a label."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())
