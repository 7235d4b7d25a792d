"""A stairwell of two parallel lanes. It lies along y from the origin, and is entered at its high-y end."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from mint_ros.core.geometry import Array

SLAB_M = 0.25
MAX_RISE_M = 0.19
GOING_M = (0.25, 0.29)
LANE_WIDTH_M = (1.0, 1.3)
BORDER_M = 0.1  # the part of a surrounding wall that lies within the stairwell
DIVIDER_M = 0.1  # between the lanes
STEP_THICKNESS_M = 0.35
SWITCHBACK_PROBABILITY = 0.5
DIVIDER_WALL_PROBABILITY = 0.7


@dataclass(frozen=True)
class Stairwell:
    """A switchback stair has half a flight in each lane. A straight stair has a gallery back in the second lane."""

    is_switchback: bool
    has_divider_wall: bool
    lane_width_m: float
    going_m: float
    storey_height_m: float  # from floor to floor

    @property
    def steps_per_flight(self) -> int:
        return math.ceil(self.storey_height_m / MAX_RISE_M / (2 if self.is_switchback else 1))

    @property
    def size(self) -> Array:
        """(2,) extent in x and y, rounded up to 0.1 m."""
        width = 2 * (BORDER_M + self.lane_width_m) + DIVIDER_M
        length = BORDER_M + self.lane_width_m + self.steps_per_flight * self.going_m
        return np.ceil(np.round([10 * width, 10 * length], 6)) / 10

    def build_solids(self, storey_count: int) -> list[tuple[str, Array]]:
        """Return the kind and the (2, 3) corners of each solid."""
        (width, length), step_count = self.size, self.steps_per_flight
        landing_end = length - step_count * self.going_m
        flight_rise_m = self.storey_height_m / (2 if self.is_switchback else 1)
        first_lane, second_lane = (0, (width - DIVIDER_M) / 2), ((width + DIVIDER_M) / 2, width)
        solids = []

        def add_solid(kind: str, x: tuple[float, float], y: tuple[float, float], top: float, thickness: float) -> None:
            solids.append((kind, np.transpose([x, sorted(y), (top - thickness, top)])))

        def add_flight(lane: tuple[float, float], start_y: float, end_y: float, base_z: float) -> None:
            edges = np.linspace(start_y, end_y, step_count + 1)
            for index in range(step_count):
                top = base_z + flight_rise_m * (index + 1) / step_count
                add_solid("stair", lane, (edges[index], edges[index + 1]), top, STEP_THICKNESS_M)

        for base_z in np.arange(storey_count - 1) * self.storey_height_m:
            landing_z = base_z + flight_rise_m
            add_flight(first_lane, length, landing_end, base_z)
            add_solid("slab", (0, width), (0, landing_end), landing_z, SLAB_M)
            if self.is_switchback:
                add_flight(second_lane, landing_end, length, landing_z)
            else:
                add_solid("slab", second_lane, (landing_end, length), landing_z, SLAB_M)
        if self.has_divider_wall:
            height = storey_count * self.storey_height_m
            add_solid("wall", (first_lane[1], second_lane[0]), (landing_end, length), height, height)
        return solids


def sample_stairwell(rng: Generator, storey_height_m: float) -> Stairwell:
    return Stairwell(
        is_switchback=rng.random() < SWITCHBACK_PROBABILITY,
        has_divider_wall=rng.random() < DIVIDER_WALL_PROBABILITY,
        lane_width_m=round(rng.uniform(*LANE_WIDTH_M), 2),
        going_m=round(rng.uniform(*GOING_M), 2),
        storey_height_m=storey_height_m,
    )
