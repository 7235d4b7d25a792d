"""The conditions of a `thermal` world: its temperatures, the thermal lens, a group of people and warm clutter."""

import numpy as np
from numpy.random import Generator

from mint_ros.core import airframe
from mint_ros.sim.buildings.builder import BuildingBuilder, Entry, round_to_cm
from mint_ros.sim.buildings.layouts import Room
from mint_ros.sim.buildings.object_placement import PERSON_GAP_M, NoSpaceError

AMBIENT_C = (0.0, 50.0)
SKIN_C, COLD_SKIN_C = 35.0, 26.0
COLD_CASUALTY_PROBABILITY = 0.2
HEATING_RATIO = (0.25, 0.65)  # how far clothing is from the ambient temperature towards the skin's
NARROW_LENS_PROBABILITY, NARROW_FOV_DEG = 0.3, (57.0, 44.0)  # of a FLIR Lepton 3.5
GROUP_SPACING_M = (0.8, 1.1)
MAX_GROUP_SIZE = 4
EXTRA_HEATER_COUNT = 3.0  # on average, at scale 1


def place_group(builder: BuildingBuilder, rng: Generator, rooms: list[Room]) -> list[tuple[Entry, Room]]:
    """Return a row of people who sit or lie side by side in one of `rooms`."""
    count, spacing_m = int(rng.integers(2, MAX_GROUP_SIZE + 1)), rng.uniform(*GROUP_SPACING_M)
    axis, pose = int(rng.integers(2)), str(rng.choice(["lying", "sitting"]))
    step = np.eye(2)[axis] * spacing_m
    half_size = step * (count - 1) / 2 + np.where(step, 0.3, 1.1)
    if not (claim := builder.claim_floor(rng, rooms, half_size, PERSON_GAP_M)):
        raise NoSpaceError
    centre, room = claim
    shared: Entry = {"base_z": room.base_z, "yaw_deg": 90.0 * (1 - axis) + 180 * int(rng.integers(2)), "pose": pose}
    return [
        ({"id": f"group_{index + 1}", "at": round_to_cm(centre + step * (index - (count - 1) / 2)), **shared}, room)
        for index in range(count)
    ]


def sample_thermal_entries(rng: Generator, ambient_c: float, people: list[Entry]) -> Entry:
    """Return the scenario's `ambient_c` and `flaws`, and its `people` with their surface temperatures."""
    fov_deg = NARROW_FOV_DEG if rng.random() < NARROW_LENS_PROBABILITY else airframe.CAMERA_FOV_DEG
    return {
        "ambient_c": ambient_c,
        "flaws": {"thermal_fov_deg": fov_deg},
        "people": [person | {"surface_c": _sample_surface_c(rng, ambient_c)} for person in people],
    }


def _sample_surface_c(rng: Generator, ambient_c: float) -> list[float]:
    is_cold = rng.random() < COLD_CASUALTY_PROBABILITY and ambient_c < COLD_SKIN_C
    skin_c = COLD_SKIN_C if is_cold else SKIN_C
    return sorted([round(ambient_c + rng.uniform(*HEATING_RATIO) * (skin_c - ambient_c), 1), skin_c])
