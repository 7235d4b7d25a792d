"""The difficulty factors of a `hard` world. Each factor is sampled independently."""

import math

import numpy as np
from numpy.random import Generator

from mint_ros.sim.buildings.builder import BuildingBuilder, Entry, round_to_cm
from mint_ros.sim.buildings.layouts import Room
from mint_ros.sim.buildings.walls import WALL_M

DIFFICULTY_FACTORS = (
    "person_in_smoke",
    "half_hidden",
    "walker",
    "spreading_smoke",
    "pipes",
    "false_returns",
    "drift_in_smoke",
    "start_outside",
    "angle",
)
YARD_WIDTH_M = 6.0
PIPE_THICKNESS_M = (0.03, 0.06)
PIPES_PER_ROOM = 0.4
WALKER_GAP_M = 0.4


def sample_difficulty_factors(rng: Generator) -> frozenset[str]:
    return frozenset(name for name in DIFFICULTY_FACTORS if rng.random() < 0.5)


def make_yard(rooms: list[Room]) -> Room:
    """Return a strip of ground along the building's east wall."""
    east, north = np.max([room.high for room in rooms], axis=0)
    zone, ceiling_z = max(room.zone for room in rooms) + 1, min(room.ceiling_z for room in rooms)
    return Room(np.array([east, 0.0]), np.array([east + YARD_WIDTH_M, north]), zone, ceiling_z=ceiling_z)


def build_upper_facade(builder: BuildingBuilder, yard: Room) -> None:
    """Close the upper storeys towards the yard."""
    if round(yard.ceiling_z, 2) < builder.size[2]:
        east = yard.low[0]
        builder.add_solid("wall", [east - WALL_M / 2, 0, yard.ceiling_z], [east + WALL_M / 2, *builder.size[1:]])


def obscure_people(
    builder: BuildingBuilder, rng: Generator, people: list[tuple[Entry, Room]], factors: frozenset[str]
) -> None:
    """Put smoke around the first person, and a crate over the legs of the last or in front of them."""
    if people and "person_in_smoke" in factors:
        person, room = people[0]
        position, half_size = np.array(person["at"]), rng.uniform(1.5, 3.0, 2)
        builder.add_smoke(rng, [*position - half_size, room.base_z], [*position + half_size, room.ceiling_z])
    if people and "half_hidden" in factors:
        person, room = people[-1]
        yaw, base_z = math.radians(person["yaw_deg"]), person["base_z"]
        if person["pose"] == "lying":
            offset, bottom, top = -0.65, base_z + 0.35, base_z + 0.7
        else:
            offset, bottom, top = 0.9, room.base_z, base_z + 0.9
        position = person["at"] + offset * np.array([math.cos(yaw), math.sin(yaw)])
        builder.add_solid("crate", [*position - 0.4, bottom], [*position + 0.4, top])


def place_pipes(builder: BuildingBuilder, rng: Generator) -> None:
    """Add posts from floor to ceiling, and horizontal pipes at flight height."""
    for _ in range(rng.poisson(PIPES_PER_ROOM * len(builder.rooms))):
        thickness, length, axis = rng.uniform(*PIPE_THICKNESS_M), rng.uniform(1.5, 3.0), rng.integers(3)
        half_size = np.where(np.arange(2) == axis, length, thickness) / 2
        if claim := builder.claim_floor(rng, builder.rooms, half_size, gap=0.3):
            position, room = claim
            z = room.base_z + rng.uniform(1.0, 2.0)
            bottom, top = (room.base_z, room.ceiling_z) if axis == 2 else (z, z + thickness)
            builder.add_solid("pipe", [*position - half_size, bottom], [*position + half_size, top])


def place_walker(builder: BuildingBuilder, rng: Generator) -> list[Entry]:
    """Return a path along most of the length of a ground floor room, if one is clear."""
    rooms = [room for room in builder.rooms if room.base_z == 0]
    for index in rng.permutation(len(rooms)):
        sides = rooms[index].high - rooms[index].low
        half_size = np.where(np.arange(2) == sides.argmax(), 0.3 * sides, 0.0)
        if claim := builder.claim_floor(rng, [rooms[index]], half_size + WALKER_GAP_M, gap=0.1):
            path = [round_to_cm(claim[0] - half_size), round_to_cm(claim[0] + half_size)]
            return [{"path": path, "speed_mps": _sample_uniform(rng, 0.6, 1.4)}]
    return []


def sample_global_entries(builder: BuildingBuilder, rng: Generator, factors: frozenset[str]) -> Entry:
    """Return the scenario's entries for the difficulty factors that occupy no floor area."""
    if "spreading_smoke" in factors:
        builder.set_smoke_spread(lambda: _sample_uniform(rng, 0.01, 0.03), distance_m=2.0)
    sensor_faults = {
        "false_returns": _sample_uniform(rng, 0.001, 0.005),
        "drift_in_smoke": _sample_uniform(rng, 0.01, 0.03),
    }
    return {
        "flaws": {name: value for name, value in sensor_faults.items() if name in factors},
        "angle_deg": _sample_uniform(rng, 10, 80) if "angle" in factors else 0.0,
    }


def _sample_uniform(rng: Generator, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 3)
