"""A scenario as arrays of shapes and temperatures, for ray casting."""

from typing import NamedTuple

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.sim.human_model import COVERALLS_HEIGHT_M, Capsule, build_coveralls_capsules, build_person_capsules
from mint_ros.sim.scenario import DEFAULT_AMBIENT_C, Scenario

# At DEFAULT_AMBIENT_C. These follow the scenario's `ambient_c`; heaters and flames do not.
BOUNDARY_CELSIUS = (17.0, 17.8, 19.0, 18.0)  # floor, outer walls, ceiling, meshes
SOLID_CELSIUS = {
    "wall": 18.0,
    "rack": 18.6,
    "crate": 19.0,
    "forklift": 19.5,
    "pipe": 18.3,
    "slab": 17.5,
    "stair": 17.8,
    "furniture": 18.8,
}
COVERALLS_CELSIUS = 18.5
SOLID_VARIATION_CELSIUS = 0.5
HEATER_CELSIUS = (29.0, 34.0)
FLAME_CELSIUS = 600.0


class RaycastScene(NamedTuple):
    """float32 arrays in metres and degrees Celsius."""

    size: Array  # (3,)
    boundary_celsius: Array  # (4,) floor, outer walls, ceiling, meshes
    boxes: Array  # (n, 7) lowest corner, highest corner, temperature
    triangles: Array  # (n, 3, 3) as in SolidGeometry
    cluster_bounds: Array  # (n, 6) likewise
    capsules: Array  # (n, 8) start, end, radius, temperature
    flames: Array  # (n, 5) centre, radius, temperature
    smoke: Array  # (n, 7) lowest corner, highest corner, extinction per metre


def build_scenario_capsules(scenario: Scenario, seed: int) -> list[Capsule]:
    """Return the capsules of every person and every coveralls decoy."""
    rng = np.random.default_rng([seed, *scenario.name.encode()])
    capsules = [capsule for person in scenario.people for capsule in build_person_capsules(person, rng)]
    for decoy in scenario.decoys:
        if decoy.kind == "coveralls":
            capsules += build_coveralls_capsules(decoy, COVERALLS_CELSIUS + scenario.ambient_c - DEFAULT_AMBIENT_C, rng)
    return capsules


def build_raycast_scene(scenario: Scenario, seed: int) -> RaycastScene:
    """Build the scene of `scenario`. `seed` varies clothing, joint angles and temperatures."""
    rng, offset_c = np.random.default_rng(seed), scenario.ambient_c - DEFAULT_AMBIENT_C
    boxes = [
        (*solid.min, *solid.max, SOLID_CELSIUS[solid.kind] + offset_c + rng.uniform(-1, 1) * SOLID_VARIATION_CELSIUS)
        for solid in scenario.solids
    ]
    for decoy in scenario.decoys:
        low, (east, north, top) = decoy.box.min, decoy.box.max
        if decoy.kind == "heater":
            boxes.append((*low, east, north, top, rng.uniform(*HEATER_CELSIUS)))
        elif decoy.size[2] > COVERALLS_HEIGHT_M:
            boxes.append((*low, east, north, top - COVERALLS_HEIGHT_M, SOLID_CELSIUS["crate"] + offset_c))
    geometry = scenario.build_geometry()
    return RaycastScene(
        size=np.array(scenario.size, dtype=np.float32),
        boundary_celsius=np.add(BOUNDARY_CELSIUS, offset_c).astype(np.float32),
        boxes=_pack_rows(boxes, 7),
        triangles=geometry.triangles.astype(np.float32),
        cluster_bounds=geometry.cluster_bounds.astype(np.float32),
        capsules=pack_capsules(build_scenario_capsules(scenario, seed)),
        flames=_pack_rows([(*fire.at, fire.flame_radius, FLAME_CELSIUS) for fire in scenario.fires], 5),
        smoke=_pack_rows([(*smoke.min, *smoke.max, smoke.density) for smoke in scenario.smoke], 7),
    )


def pack_capsules(capsules: list[Capsule]) -> Array:
    """Return `capsules` as an (n, 8) array, in the layout of `RaycastScene.capsules`."""
    return _pack_rows([(*capsule.start, *capsule.end, capsule.radius, capsule.celsius) for capsule in capsules], 8)


def spread_smoke(world: RaycastScene, scenario: Scenario, t: float) -> None:
    """Update `world.smoke` in place to its extent at time `t` (s)."""
    for row, smoke in zip(world.smoke, scenario.smoke, strict=True):
        if spread_m := min(smoke.spread_mps * t, smoke.spread_m):
            row[0:2], row[3:5] = np.subtract(smoke.min[:2], spread_m), np.add(smoke.max[:2], spread_m)


def _pack_rows(rows: list, column_count: int) -> Array:
    return np.array(rows, dtype=np.float32).reshape(-1, column_count)
