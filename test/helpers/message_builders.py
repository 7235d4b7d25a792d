"""Builders for the messages of a small synthetic mission."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Proposition, Query, QueryState
from mint_ros.mapping import grid
from mint_ros.messages import Finding, Floor, FloorMap, Phase, Status

BRIEF = Brief.model_validate(
    {"format": 1, "name": "hall", "size": [12, 8, 3], "home": {"at": [1.5, 1.5]}, "battery_s": 100, "briefing": {}}
)
CELL_M = 0.2


def make_jpeg(seed):
    pixels = np.random.default_rng(seed).integers(0, 255, (48, 64, 3), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), "jpeg")
    return file.getvalue()


def make_two_room_floor():
    """Return an (x, y) floor grid with a wall at x = 6 m, and doors at y = 1 to 2.4 m and 5.6 to 7 m."""
    floor = np.full((60, 40), Floor.SEEN, np.uint8)
    floor[30] = Floor.SOLID
    floor[30, 5:12] = floor[30, 28:35] = Floor.SEEN
    return floor


def make_floor_map(floor=None, t=1.0, smoke=None, fires=()):
    """Return a one-storey map from the (x, y) arrays `floor` and `smoke`. Each fire is x, y, z and a radius in m."""
    floor = (make_two_room_floor() if floor is None else floor)[None]
    smoke = np.zeros(floor.shape, bool) if smoke is None else smoke[None]
    fires = np.array(fires, np.float32).reshape(-1, 4)
    return FloorMap(t, CELL_M, np.zeros(1, np.float32), floor, np.zeros_like(floor), smoke, fires)


def make_two_storey_map(t=1.0, rise_m=3.0, fires=()):
    """Return a map with two rooms on each of two storeys.

    A stair climbs east along the north wall from x = 1 m, by 0.18 m per 0.26 m. The west room's upper storey is a
    landing from x = 5.4 m, beside a void.
    """
    floor = np.stack([make_two_room_floor(), make_two_room_floor()])
    floor[1, :27] = Floor.VOID
    tread_heights_m = np.ceil((np.arange(5, 27) + 0.5 - 5) * CELL_M / 0.26) * rise_m / 17
    elevation = np.zeros_like(floor)
    elevation[0, 5:27, 34:39] = np.minimum(100 * tread_heights_m, 255)[:, None]
    fires = np.array(fires, np.float32).reshape(-1, 4)
    return FloorMap(t, CELL_M, np.float32([0, rise_m]), floor, elevation, np.zeros(floor.shape, bool), fires)


def make_searched_update(t, min_xy, max_xy):
    """Return the MapUpdate of a ground floor that is searched from `min_xy` to `max_xy` (m)."""
    cell_grid = grid.CellGrid(BRIEF.size)
    (x0, y0, layer), (x1, y1, _) = cell_grid.get_indices([(*min_xy, 0.0), (*max_xy, 0.0)])
    cell_grid.flags[x0:x1, y0:y1, layer + 1] = grid.FREE | grid.SEARCHED
    return cell_grid.make_update(t)


def make_finding(finding_id=1, position_xy=(10.0, 1.6), t=2.0, base_z=0.0):
    return Finding(finding_id, (*position_xy, base_z + 0.15), 0.9, t, make_jpeg(finding_id))


def make_status(t, *people, **fields):
    return replace(Status(t, Phase.SEARCHING, "", 15.0, people, ()), **fields)


def make_query(query_id=1, revision=1, reply=None, text="Is anyone in the east?", t=1.0):
    proposition = Proposition(text, "person_in", text, regions=(Box((6.0, 0.0, 0.0), (12.0, 8.0, 3.0)),))
    state = QueryState.ANSWERED if reply else QueryState.OPEN
    closed_s = t + 1 if reply else 0.0
    return Query(
        query_id, revision, state, proposition, "I will go east.", "I will go west.", t, t + 20, "", reply, closed_s
    )
