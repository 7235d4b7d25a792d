"""A partly generated building: its solids, its smoke and its reserved floor area."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from mint_ros.core.geometry import Array
from mint_ros.sim.buildings.layouts import Room

SMOKE_DENSITY = (0.8, 2.0)  # per metre
MAX_CLAIM_ATTEMPTS = 25

Corner = Sequence[float] | Array
Entry = dict[str, Any]  # a mapping in a scenario file


def round_to_cm(values: Corner) -> list[float]:
    return [round(float(value), 2) for value in values]


class BuildingBuilder:
    """Accumulates the solids and smoke boxes, as the entries of a scenario."""

    def __init__(self, rooms: list[Room]) -> None:
        self.rooms = rooms
        self.size = round_to_cm(np.max([room.corners[1] for room in rooms], axis=0))
        self.solids: list[Entry] = []
        self.smoke: list[Entry] = []
        self._reserved = np.empty((0, 2, 3))  # minimum and maximum corners

    def restrict_rooms(self, rooms: list[Room]) -> None:
        """Limit the placement of later contents to `rooms`. The building's size is unchanged."""
        self.rooms = rooms

    def reserve_box(self, low: Corner, high: Corner) -> None:
        """Exclude the box's footprint from later claims, on each storey that it overlaps."""
        self._reserved = np.concatenate([self._reserved, np.round([[low, high]], 2)])

    def add_solid(self, kind: str, low: Corner, high: Corner) -> None:
        self.solids.append({"kind": kind, **self.clip_box(low, high)})
        self.reserve_box(low, high)

    def add_smoke(self, rng: Generator, low: Corner, high: Corner) -> None:
        self.smoke.append({**self.clip_box(low, high), "density": round(rng.uniform(*SMOKE_DENSITY), 2)})

    def remove_ground_smoke(self, position: Array, radius_m: float) -> None:
        """Remove the smoke boxes that start at z = 0 and are within `radius_m` of the (2,) `position` (m)."""
        self.smoke = [
            box
            for box in self.smoke
            if box["min"][2] > 0 or math.dist(position, position.clip(box["min"][:2], box["max"][:2])) > radius_m
        ]

    def set_smoke_spread(self, sample_speed_mps: Callable[[], float], distance_m: float) -> None:
        """Make each smoke box spread by up to `distance_m`, at its own sampled speed."""
        self.smoke = [box | {"spread_mps": sample_speed_mps(), "spread_m": distance_m} for box in self.smoke]

    def clip_box(self, low: Corner, high: Corner) -> dict[str, list[float]]:
        """Return the part of a box that is inside the building."""
        return {"min": round_to_cm(np.maximum(low, 0)), "max": round_to_cm(np.minimum(high, self.size))}

    def claim_floor(
        self, rng: Generator, rooms: Sequence[Room], half_size: Corner, gap: float
    ) -> tuple[Array, Room] | None:
        """Reserve a rectangle that is `gap` from everything else, in one of `rooms`. Return its centre and room."""
        extent = np.add(half_size, gap)
        for _ in range(MAX_CLAIM_ATTEMPTS):
            room = rooms[int(rng.integers(len(rooms)))]
            if (room.high - room.low < 2 * extent).any():
                continue
            centre = (room.low + extent + rng.random(2) * (room.high - room.low - 2 * extent)).round(2)
            low, high = np.round([[*centre - extent, room.base_z], [*centre + extent, room.ceiling_z]], 2)
            if not ((self._reserved[:, 0] < high) & (low < self._reserved[:, 1])).all(axis=1).any():
                self.reserve_box([*centre - half_size, room.base_z], [*centre + half_size, room.ceiling_z])
                return centre, room
        return None
