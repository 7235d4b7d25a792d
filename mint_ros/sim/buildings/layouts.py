"""Each kind of building as rooms that tile one storey. Lengths are metres."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
from numpy.random import Generator

from mint_ros.core.geometry import Array

BAY_M = 7.0  # open space counts as one room per this length
CORRIDOR_WIDTH_M = (1.5, 2.6)  # between the centre lines of its walls
WING_DEPTH_M = (11.0, 13.0)  # a corridor and the rooms on both sides


@dataclass(frozen=True, eq=False)
class Room:
    """A rectangle of floor. Rooms of one `zone` on one storey have no wall between them."""

    low: Array  # (2,)
    high: Array  # (2,)
    zone: int
    is_corridor: bool = False
    is_stairwell: bool = False
    base_z: float = 0.0
    ceiling_z: float = 0.0  # set when the storeys are stacked

    @property
    def centre(self) -> Array:
        return (self.low + self.high) / 2

    @property
    def corners(self) -> Array:
        """(2, 3) minimum and maximum corners, from floor to ceiling."""
        return np.array([[*self.low, self.base_z], [*self.high, self.ceiling_z]])


@dataclass(frozen=True)
class Furniture:
    """A kind of solid, with its minimum and maximum length, width and height."""

    kind: str
    min_size: tuple[float, float, float]
    max_size: tuple[float, float, float]


@dataclass(frozen=True)
class BuildingKind:
    """The parameters of one kind of building."""

    sample_size: Callable[[Generator, float], Array]  # from a storey's area to its (2,) sides
    build_rooms: Callable[[Generator, Array], list[Room]]  # from a storey's (2,) sides
    ceiling_m: tuple[float, float]
    storey_probabilities: tuple[float, ...]  # of 1, 2, ... storeys
    loop_probability: float  # that a wall which needs no door gets one
    has_gates: bool  # whether those extra doors are wide enough for vehicles
    furniture: tuple[Furniture, ...]
    pieces_per_room: float


def split_rectangle(
    rng: Generator, low: Array, high: Array, min_side: float, max_side: float
) -> list[tuple[Array, Array]]:
    """Split a rectangle across its longer side, recursively, until no side exceeds `max_side`."""
    axis = int(np.argmax(high - low))
    if high[axis] - low[axis] <= max_side:
        return [(low, high)]
    cut = round(rng.uniform(low[axis] + min_side, high[axis] - min_side), 1)
    on_axis = np.arange(2) == axis
    halves = (low, np.where(on_axis, cut, high)), (np.where(on_axis, cut, low), high)
    return [cell for half in halves for cell in split_rectangle(rng, *half, min_side, max_side)]


def split_into_bays(low: Array, high: Array, zone: int, *, is_corridor: bool = False) -> list[Room]:
    """Split open space into rooms of one zone, with sides of about BAY_M."""
    xs, ys = (np.linspace(a, b, max(1, round((b - a) / BAY_M)) + 1).round(1) for a, b in zip(low, high, strict=True))
    return [
        Room(np.array([west, south]), np.array([east, north]), zone, is_corridor)
        for west, east in pairwise(xs)
        for south, north in pairwise(ys)
    ]


def _sample_block_size(rng: Generator, area: float) -> Array:
    aspect = rng.uniform(1.0, 1.8)
    return np.round([math.sqrt(area * aspect), math.sqrt(area / aspect)], 1)


def _sample_wings_size(rng: Generator, area: float) -> Array:
    wing_count = max(1, round(math.sqrt(area / 320) + rng.uniform(-0.5, 0.5)))
    depth = wing_count * round(rng.uniform(*WING_DEPTH_M), 1)
    return np.round([area / depth, depth], 1)


def _build_halls(rng: Generator, size: Array) -> list[Room]:
    """Return the bays of a few large halls."""
    halls = split_rectangle(rng, np.zeros(2), size, 9.0, 21.0)
    return [bay for zone, (low, high) in enumerate(halls) for bay in split_into_bays(low, high, zone)]


def _build_offices(rng: Generator, size: Array) -> list[Room]:
    """Return adjoining rooms, without corridors."""
    return [Room(*cell, zone) for zone, cell in enumerate(split_rectangle(rng, np.zeros(2), size, 4.2, 9.0))]


def _build_wings(rng: Generator, size: Array) -> list[Room]:
    """Return corridors along x with rooms on both sides. Several are joined by a corridor at each end."""
    (length, depth), width = size.round(1), round(rng.uniform(*CORRIDOR_WIDTH_M), 1)
    wing_count = max(1, round(depth / np.mean(WING_DEPTH_M)))
    end = width if wing_count > 1 else 0.0
    zones, rooms = count(), []
    for south, north in pairwise(np.linspace(0, depth, wing_count + 1)):
        rows = np.round([south, (south + north - width) / 2, (south + north + width) / 2, north], 1)
        for row, (low, high) in enumerate(pairwise(rows)):
            corners = np.array([end, low]), np.array([length - end, high])
            if row == 1:
                rooms += split_into_bays(*corners, next(zones), is_corridor=True)
            else:
                rooms += [Room(*cell, next(zones)) for cell in split_rectangle(rng, *corners, 4.0, 8.5)]
    for west in (0.0, length - end) if end else ():
        rooms += split_into_bays(np.array([west, 0]), np.array([west + end, depth]), next(zones), is_corridor=True)
    return rooms


BED = Furniture("furniture", (2.1, 0.9, 0.4), (2.2, 1.5, 0.75))  # or a table; long enough to lie on
DESK = Furniture("furniture", (1.2, 0.7, 0.7), (2.0, 0.9, 0.8))
SOFA = Furniture("furniture", (1.4, 0.8, 0.4), (2.2, 0.9, 0.9))
CABINET = Furniture("rack", (0.9, 0.4, 1.7), (2.2, 0.6, 2.2))
SCREEN = Furniture("wall", (1.6, 0.2, 1.3), (2.6, 0.2, 1.8))
PILLAR = Furniture("wall", (0.4, 0.4, 30.0), (0.7, 0.7, 30.0))
STACK = Furniture("crate", (1.0, 1.0, 0.6), (3.0, 1.6, 2.4))
SHELVES = Furniture("rack", (3.0, 0.9, 2.4), (5.0, 1.1, 3.4))
FORKLIFT = Furniture("forklift", (2.0, 1.1, 1.9), (2.4, 1.3, 2.1))

KINDS = {
    "open_hall": BuildingKind(
        sample_size=_sample_block_size,
        build_rooms=_build_halls,
        ceiling_m=(4.5, 7.0),
        storey_probabilities=(1.0,),
        loop_probability=0.25,
        has_gates=True,
        furniture=(PILLAR, STACK, STACK, SHELVES, FORKLIFT, BED),
        pieces_per_room=1.9,
    ),
    "offices": BuildingKind(
        sample_size=_sample_block_size,
        build_rooms=_build_offices,
        ceiling_m=(2.6, 3.4),
        storey_probabilities=(0.25, 0.45, 0.3),
        loop_probability=0.3,
        has_gates=False,
        furniture=(DESK, DESK, CABINET, SCREEN, SOFA),
        pieces_per_room=2.0,
    ),
    "corridors": BuildingKind(
        sample_size=_sample_wings_size,
        build_rooms=_build_wings,
        ceiling_m=(2.6, 3.4),
        storey_probabilities=(0.25, 0.45, 0.3),
        loop_probability=0.12,
        has_gates=False,
        furniture=(DESK, CABINET, STACK, BED),
        pieces_per_room=1.5,
    ),
}
