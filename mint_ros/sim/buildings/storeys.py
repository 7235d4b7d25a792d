"""Stacks a kind's floor plans into storeys, with a stair core along one outer wall."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mint_ros.core.geometry import Array
from mint_ros.sim.buildings.layouts import CORRIDOR_WIDTH_M, BuildingKind, Room, split_into_bays, split_rectangle
from mint_ros.sim.buildings.stairs import SLAB_M, sample_stairwell

LANDING_DEPTH_M = 2.0
MIN_ROOM_SIDE_M = 2.6
MAX_ROOM_SIDE_M = 7.0
# Zones of the core are negative, so that they differ from those of every floor plan.
STAIR_ZONE, CORRIDOR_ZONE, FIRST_CORE_ROOM_ZONE = -1, -2, -3


@dataclass(frozen=True)
class Structure:
    """A building before it has walls."""

    rooms: list[Room]  # of all storeys
    solids: list[tuple[str, Array]]  # the kind and (2, 3) corners of each slab and part of a stair


def build_structure(rng: Generator, kind: BuildingKind, area_m2: float, storey_count: int) -> Structure:
    """Lay out about `area_m2` of floor in total. Every storey has its own plan within the same outline."""
    ceiling_m = round(rng.uniform(*kind.ceiling_m), 1)
    if storey_count == 1:
        rooms = kind.build_rooms(rng, kind.sample_size(rng, area_m2))
        return Structure([replace(room, ceiling_z=ceiling_m) for room in rooms], [])

    stairwell = sample_stairwell(rng, ceiling_m + SLAB_M)
    (well_width, well_length), corridor_width = stairwell.size, round(rng.uniform(*CORRIDOR_WIDTH_M), 1)
    length, depth = kind.sample_size(rng, area_m2 / storey_count)
    depth = max(depth, round(well_length + LANDING_DEPTH_M, 1))
    core_width = round(well_width + corridor_width, 1)
    length = max(round(area_m2 / storey_count / depth, 1), core_width + MAX_ROOM_SIDE_M)
    core = _build_core_rooms(rng, stairwell.size, core_width, depth)

    rooms, solids, offset = [], stairwell.build_solids(storey_count), np.array([core_width, 0])
    for base_z in (np.arange(storey_count) * stairwell.storey_height_m).round(2).tolist():
        plan = kind.build_rooms(rng, np.array([length - core_width, depth]))
        plan = [replace(room, low=room.low + offset, high=room.high + offset) for room in plan]
        rooms += [replace(room, base_z=base_z, ceiling_z=base_z + ceiling_m) for room in core + plan]
        if base_z:
            solids.append(("slab", np.array([(well_width, 0, base_z - SLAB_M), (length, depth, base_z)])))
            solids.append(("slab", np.array([(0, well_length, base_z - SLAB_M), (well_width, depth, base_z)])))
    return _reorient_structure(rng, Structure(rooms, solids), np.array([length, depth]))


def _build_core_rooms(rng: Generator, well_size: Array, core_width: float, depth: float) -> list[Room]:
    """Return the stairwell, its landing, small rooms beyond the landing, and a corridor along all of them."""
    well_width, well_length = well_size
    landing_end = round(well_length + LANDING_DEPTH_M, 1)
    if depth - landing_end < MIN_ROOM_SIDE_M:
        landing_end = depth
    rooms = [
        Room(np.zeros(2), well_size, STAIR_ZONE, is_stairwell=True),
        Room(np.array([0, well_length]), np.array([well_width, landing_end]), STAIR_ZONE, is_corridor=True),
        *split_into_bays(np.array([well_width, 0]), np.array([core_width, depth]), CORRIDOR_ZONE, is_corridor=True),
    ]
    if landing_end < depth:
        corners = np.array([0, landing_end]), np.array([well_width, depth])
        cells = split_rectangle(rng, *corners, MIN_ROOM_SIDE_M, MAX_ROOM_SIDE_M)
        rooms += [Room(*cell, FIRST_CORE_ROOM_ZONE - index) for index, cell in enumerate(cells)]
    return rooms


def _reorient_structure(rng: Generator, structure: Structure, size: Array) -> Structure:
    """Mirror and transpose the plan at random, so that the stairwell may be in any corner and face any direction."""
    is_mirrored, axes = rng.random(2) < 0.5, rng.permutation(2)

    def transform_corners(corners: Array) -> Array:
        plan = np.sort(np.where(is_mirrored, size - corners[:, :2], corners[:, :2])[:, axes], axis=0)
        return np.column_stack([plan, corners[:, 2:]]).round(2)

    rooms = []
    for room in structure.rooms:
        low, high = transform_corners(np.array([room.low, room.high]))
        rooms.append(replace(room, low=low, high=high))
    return Structure(rooms, [(kind, transform_corners(corners)) for kind, corners in structure.solids])
