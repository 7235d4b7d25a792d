"""Places the home position, people, fires, decoys and furniture in a building's rooms, as scenario entries."""

import math

import numpy as np
from numpy.random import Generator

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.sim.buildings.builder import BuildingBuilder, Corner, Entry, round_to_cm
from mint_ros.sim.buildings.layouts import BED, BuildingKind, Room
from mint_ros.sim.buildings.stairs import SLAB_M

HOME_HALF_SIZE_M = 1.0
MIN_HOME_DISTANCE_M = 5.0  # from the home position to a ground floor room with a person in it
WORK_AREA_HALF_SIZE_M = 1.2
WORK_ROOM_FRACTION = 0.25
AT_WORK_PROBABILITY = 0.8
ON_FURNITURE_PROBABILITY = 0.3  # for a person who is not standing, outside corridors
POSE_PROBABILITIES = {"lying": 0.6, "sitting": 0.25, "standing": 0.15}
# With a wall's thickness and the drone's radius, this keeps a drone on the wall's far side out of personal space.
PERSON_GAP_M = 0.45
FIRE_RADIUS_M = (1.0, 1.8)
# A fire's sphere extends half its radius below the floor. This one ends short of a drone on the storey below.
UPPER_FIRE_RADIUS_M = 2 * (SLAB_M + airframe.RADIUS_M)
DECOY_SIZES_M = {"heater": ((0.3, 0.3, 0.4), (0.9, 0.6, 1.5)), "coveralls": ((1.2, 0.4, 0.1), (1.8, 0.6, 0.25))}


class NoSpaceError(Exception):
    """This building has no free floor for a required item."""


def place_home(builder: BuildingBuilder, rng: Generator, yards: list[Room]) -> Entry:
    """Place the home position in a yard, or else in a ground floor room on an outer wall, and clear it of smoke."""
    rooms = yards or [room for room in builder.rooms if room.low.min() == 0 == room.base_z]
    position, _ = _require_claim(builder.claim_floor(rng, rooms, (HOME_HALF_SIZE_M,) * 2, gap=0.1))
    builder.remove_ground_smoke(position, 2 * HOME_HALF_SIZE_M)
    return {"at": round_to_cm(position), "yaw_deg": float(rng.integers(4) * 90)}


def get_remote_rooms(builder: BuildingBuilder, home: Corner) -> list[Room]:
    """Return the rooms that are upstairs, or further than MIN_HOME_DISTANCE_M from `home`."""
    return [
        room
        for room in builder.rooms
        if room.base_z > 0 or math.dist(home, np.clip(home, room.low, room.high)) > MIN_HOME_DISTANCE_M
    ]


def place_people(
    builder: BuildingBuilder, rng: Generator, count: int, home: Corner
) -> tuple[list[tuple[Entry, Room]], list[Entry]]:
    """Return each person with their room, and the work areas. Most people are in one; most work areas are empty."""
    rooms = get_remote_rooms(builder, home)
    candidates = [room for room in rooms if not room.is_corridor]
    indices = rng.permutation(len(candidates))[: max(count + 1, round(WORK_ROOM_FRACTION * len(candidates)))]
    work_rooms = [candidates[index] for index in indices]
    other_rooms = [room for room in rooms if room not in work_rooms]
    if len(work_rooms) <= count or not other_rooms:
        raise NoSpaceError
    centres = [room.low + (room.high - room.low) * rng.uniform(0.35, 0.65, 2) for room in work_rooms]
    people = []
    for index in range(count):
        is_at_work = rng.random() < AT_WORK_PROBABILITY
        person, room = _place_person(builder, rng, [work_rooms[index]] if is_at_work else other_rooms)
        if is_at_work:
            centres[index] = person["at"] + rng.uniform(-0.4, 0.4, 2)
        people.append(({"id": f"person_{index + 1}", **person}, room))
    areas = [
        builder.clip_box(
            [*position - WORK_AREA_HALF_SIZE_M, room.base_z], [*position + WORK_AREA_HALF_SIZE_M, room.base_z + 2]
        )
        for position, room in zip(centres, work_rooms, strict=True)
    ]
    return people, [areas[index] for index in rng.permutation(len(areas))]


def place_fires(builder: BuildingBuilder, rng: Generator, count: int) -> list[Entry]:
    """Place up to `count` fires. No solid is within a fire's radius, so its flames are visible from its lethal zone."""
    fires = []
    for radius in rng.uniform(*FIRE_RADIUS_M, count).round(1).tolist():
        if claim := builder.claim_floor(rng, builder.rooms, (radius, radius), gap=0.3):
            position, room = claim
            radius = min(radius, UPPER_FIRE_RADIUS_M) if room.base_z else radius
            fires.append({"at": round_to_cm([*position, room.base_z + radius / 2]), "radius": radius})
    return fires


def place_decoys(
    builder: BuildingBuilder, rng: Generator, count: int, kinds: tuple[str, ...] = tuple(DECOY_SIZES_M)
) -> list[Entry]:
    decoys = []
    for kind in rng.choice(kinds, count).tolist():
        size = _sample_size(rng, *DECOY_SIZES_M[kind])
        if claim := builder.claim_floor(rng, builder.rooms, size[:2] / 2, gap=0.4):
            position, room = claim
            decoys.append({"kind": kind, "at": round_to_cm(position), "size": round_to_cm(size), "base_z": room.base_z})
    return decoys


def place_furniture(builder: BuildingBuilder, rng: Generator, kind: BuildingKind) -> None:
    for room in (room for room in builder.rooms if not room.is_corridor):
        for index in rng.integers(len(kind.furniture), size=rng.poisson(kind.pieces_per_room)):
            piece = kind.furniture[index]
            size = _sample_size(rng, piece.min_size, piece.max_size)
            if claim := builder.claim_floor(rng, [room], size[:2] / 2, gap=0.3):
                _add_furniture(builder, piece.kind, size, *claim)


def _place_person(builder: BuildingBuilder, rng: Generator, rooms: list[Room]) -> tuple[Entry, Room]:
    pose = str(rng.choice(list(POSE_PROBABILITIES), p=list(POSE_PROBABILITIES.values())))
    furnished_rooms = [room for room in rooms if not room.is_corridor]
    if pose != "standing" and furnished_rooms and rng.random() < ON_FURNITURE_PROBABILITY:
        size = _sample_size(rng, BED.min_size, BED.max_size)
        position, room = _require_claim(builder.claim_floor(rng, furnished_rooms, size[:2] / 2, PERSON_GAP_M))
        base_z = _add_furniture(builder, BED.kind, size, position, room)
        yaw_deg = float(90 * size[:2].argmax() + 180 * rng.integers(2))
    else:
        yaw_deg = float(rng.integers(360))
        direction = np.array([math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))])
        half_size = 0.85 * abs(direction) * (pose == "lying") + 0.25
        position, room = _require_claim(builder.claim_floor(rng, rooms, half_size, PERSON_GAP_M))
        base_z = room.base_z
    return {"at": round_to_cm(position), "base_z": base_z, "yaw_deg": yaw_deg, "pose": pose}, room


def _add_furniture(builder: BuildingBuilder, kind: str, size: Array, position: Array, room: Room) -> float:
    """Add a solid that stands on the room's floor, and return the height of its top."""
    top = round(float(min(room.base_z + size[2], room.ceiling_z)), 2)
    builder.add_solid(kind, [*position - size[:2] / 2, room.base_z], [*position + size[:2] / 2, top])
    return top


def _sample_size(rng: Generator, min_size: Corner, max_size: Corner) -> Array:
    """Return a (3,) size whose length lies along x or y at random."""
    return rng.uniform(min_size, max_size)[[*rng.permutation(2), 2]]


def _require_claim(claim: tuple[Array, Room] | None) -> tuple[Array, Room]:
    if claim is None:
        raise NoSpaceError
    return claim
