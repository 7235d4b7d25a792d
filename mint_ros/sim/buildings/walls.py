"""The walls between rooms, their doors, and the obstacles in the doors."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.random import Generator
from scipy.cluster.hierarchy import DisjointSet

from mint_ros.sim.buildings.builder import BuildingBuilder
from mint_ros.sim.buildings.layouts import BuildingKind, Room

WALL_M = 0.2
DOOR_WIDTH_M = (0.76, 0.91)
DOOR_HEIGHT_M = (2.0, 2.06)
GATE_WIDTH_M = (2.4, 4.0)
GATE_HEIGHT_M = (2.1, 2.8)
JAMB_M = 0.25  # the minimum length of wall beside a door
APPROACH_M = 1.2  # kept empty on both sides of a door
HURDLE_M = (1.1, 1.9)  # the top of an obstacle to fly over
HURDLE_HEADROOM_M = 1.0
OVERHANG_M = (1.35, 1.6)  # the underside of an obstacle to fly under
BLOCKED_PROBABILITY = 0.35  # of a door that has an alternative route
SMOKE_PROBABILITY = {"blocked": 0.7, "other": 0.12}


@dataclass(frozen=True)
class SharedWall:
    """The boundary of two rooms of one storey: at `offset` on `axis`, and from `start` to `end` on the other axis."""

    rooms: tuple[Room, Room]
    axis: int
    offset: float
    start: float
    end: float

    @property
    def height(self) -> float:
        return self.rooms[0].ceiling_z - self.rooms[0].base_z

    def make_box(
        self, start: float, end: float, depth: float, bottom: float = 0.0, top: float | None = None
    ) -> tuple[list, list]:
        """Return the corners of a box centred on the wall. Heights are above the floor; no `top` is the ceiling."""
        base_z = self.rooms[0].base_z
        low, high = [start, start, base_z + bottom], [end, end, base_z + (top or self.height)]
        low[self.axis], high[self.axis] = self.offset - depth / 2, self.offset + depth / 2
        return low, high


def build_walls(
    builder: BuildingBuilder, rng: Generator, kind: BuildingKind, *, has_smoke: bool, obstacle_probability: float
) -> None:
    """Add walls between zones, with enough doors to connect each storey.

    `obstacle_probability` is that of a hurdle or an overhang in an open door.
    """
    walls = list(_find_shared_walls(builder.rooms))
    # Corridors come first, so that rooms open on to them.
    walls.sort(key=lambda wall: rng.random() - sum(room.is_corridor for room in wall.rooms))
    connected_zones = DisjointSet((room.base_z, room.zone) for room in builder.rooms)
    for wall in walls:
        first, second = wall.rooms
        max_width = wall.end - wall.start - 2 * JAMB_M
        has_stairwell = first.is_stairwell or second.is_stairwell
        is_junction = first.is_corridor and second.is_corridor
        has_door_space = max_width >= DOOR_WIDTH_M[1] and not has_stairwell
        is_required = has_door_space and connected_zones.merge((first.base_z, first.zone), (second.base_z, second.zone))
        if not is_required and not (has_door_space and (is_junction or rng.random() < kind.loop_probability)):
            builder.add_solid("wall", *wall.make_box(wall.start, wall.end, WALL_M))
            continue
        is_gate = kind.has_gates and not is_required and max_width >= GATE_WIDTH_M[1]
        width = round(rng.uniform(*(GATE_WIDTH_M if is_gate else DOOR_WIDTH_M)), 2)
        height = rng.uniform(*(GATE_HEIGHT_M if is_gate else DOOR_HEIGHT_M))
        start = round(wall.start + JAMB_M + rng.random() * (max_width - width), 2)
        if not is_required and rng.random() < BLOCKED_PROBABILITY:
            style = "blocked"
        else:
            style = str(rng.choice(["hurdle", "overhang"])) if rng.random() < obstacle_probability else "plain"
        _build_door(builder, rng, wall, start, start + width, height, style)
        if has_smoke and rng.random() < SMOKE_PROBABILITY.get(style, SMOKE_PROBABILITY["other"]):
            builder.add_smoke(rng, *wall.make_box(start - 0.6, start + width + 0.6, rng.uniform(3, 6)))


def _build_door(
    builder: BuildingBuilder, rng: Generator, wall: SharedWall, start: float, end: float, height: float, style: str
) -> None:
    builder.add_solid("wall", *wall.make_box(wall.start, start, WALL_M))
    builder.add_solid("wall", *wall.make_box(end, wall.end, WALL_M))
    builder.reserve_box(*wall.make_box(start, end, 2 * APPROACH_M))
    if style == "hurdle":
        top = min(rng.uniform(*HURDLE_M), wall.height - HURDLE_HEADROOM_M)
        builder.add_solid("crate", *wall.make_box(start, end, 0.6, top=top))
    elif style == "overhang":
        builder.add_solid("rack", *wall.make_box(start, end, 0.6, bottom=rng.uniform(*OVERHANG_M)))
    else:
        builder.add_solid("wall", *wall.make_box(start, end, WALL_M, bottom=height))
        if style == "blocked":
            builder.add_solid("crate", *wall.make_box(start, end, 0.6, top=height))


def _find_shared_walls(rooms: list[Room]) -> Iterator[SharedWall]:
    for first, second in combinations(rooms, 2):
        if first.base_z != second.base_z or first.zone == second.zone:
            continue
        low, high = np.maximum(first.low, second.low), np.minimum(first.high, second.high)
        overlap = (high - low).round(3)
        if overlap.min() == 0 < overlap.max():
            axis = int(overlap.argmin())
            yield SharedWall((first, second), axis, low[axis], low[1 - axis], high[1 - axis])
