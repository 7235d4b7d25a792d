"""Samples a scenario's parameters from its seed, then buildings until one is feasible."""

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mint_ros.core.brief import FORMAT
from mint_ros.errors import InputError
from mint_ros.sim.buildings import difficulty_factors, object_placement, thermal_conditions, tours
from mint_ros.sim.buildings.builder import BuildingBuilder, Entry, round_to_cm
from mint_ros.sim.buildings.layouts import KINDS, Room
from mint_ros.sim.buildings.reachability import MIN_VIEWPOINT_COUNT, ReachableSpace
from mint_ros.sim.buildings.storeys import build_structure
from mint_ros.sim.buildings.walls import build_walls
from mint_ros.sim.scenario import Scenario

DEFAULT_AREA_M2 = 700.0  # of all storeys together
MIN_STOREY_AREA_M2 = 170.0
SCALE_RANGE = (0.5, 10.0)
PEOPLE_PROBABILITIES = (0.1, 0.25, 0.3, 0.2, 0.15)  # of 0, 1, ... people
HINT_PROBABILITIES = {"none": 0.35, "right": 0.5, "wrong": 0.15}
MAX_SMOKE_COUNT = 100  # boxes that a scenario may hold
MAX_ATTEMPTS = 500
WORLDS = ("usual", "hard", "misleading", "thermal")


@dataclass(frozen=True)
class ScenarioParameters:
    """Sampled before the building, so that rejecting infeasible buildings does not make hard parameters rarer."""

    kind: str
    scale: float
    storey_count: int
    person_count: int
    is_count_known: bool
    hint: str
    has_smoke: bool
    door_obstacle_probability: float
    difficulty_factors: frozenset[str] = frozenset()
    uncounted_person_count: int = 0
    ambient_c: float | None = None  # set in a `thermal` world


def generate_scenario(seed: int, kind: str | None = None, scale: float = 1.0, world: str = "usual") -> Scenario:
    """Generate the scenario of `seed`.

    Without a `kind`, the seed selects one in rotation. `scale` multiplies the floor area.
    """
    kind = kind or list(KINDS)[seed % len(KINDS)]
    if seed < 0:
        raise InputError(f"seed: is {seed}. It must be 0 or greater")
    if kind not in KINDS:
        raise InputError(f"kind: {kind!r} is not known. Use {', '.join(KINDS)}")
    if world not in WORLDS:
        raise InputError(f"world: {world!r} is not known. Use {', '.join(WORLDS)}")
    if not SCALE_RANGE[0] <= scale <= SCALE_RANGE[1]:
        raise InputError(f"scale: is {scale:g}. It must be from {SCALE_RANGE[0]:g} to {SCALE_RANGE[1]:g}")
    rng = np.random.default_rng([seed, *kind.encode()])
    parameters = _sample_parameters(rng, kind, scale, world)
    name = f"{kind}_{seed:04d}" + ("" if scale == 1 else f"_x{scale:g}") + ("" if world == "usual" else f"_{world}")
    for _ in range(MAX_ATTEMPTS):
        with contextlib.suppress(object_placement.NoSpaceError):
            scenario, rooms = _build_scenario(rng, name, parameters)
            if (battery_s := _compute_battery_if_feasible(scenario, rooms)) is not None:
                battery_s = tours.FULL_BATTERY_S * max(scale, 1) if world == "misleading" else battery_s
                return scenario.model_copy(update={"battery_s": battery_s})
    raise InputError(f"seed: {seed} gives no feasible building at scale {scale:g}. Use another seed or a larger scale")


def _sample_parameters(rng: Generator, kind: str, scale: float, world: str) -> ScenarioParameters:
    person_count = int(rng.choice(len(PEOPLE_PROBABILITIES), p=PEOPLE_PROBABILITIES))
    storey_probabilities = KINDS[kind].storey_probabilities
    max_storey_count = int(DEFAULT_AREA_M2 * scale / MIN_STOREY_AREA_M2)
    parameters = ScenarioParameters(
        kind=kind,
        scale=scale,
        person_count=person_count,
        is_count_known=rng.random() < 0.7 and person_count > 0,
        hint=str(rng.choice(list(HINT_PROBABILITIES), p=list(HINT_PROBABILITIES.values()))),
        has_smoke=rng.random() < 0.75,
        door_obstacle_probability=0.35 if rng.random() < 0.5 else 0.0,
        storey_count=min(1 + int(rng.choice(len(storey_probabilities), p=storey_probabilities)), max_storey_count),
    )
    if world == "hard":
        return replace(parameters, difficulty_factors=difficulty_factors.sample_difficulty_factors(rng), has_smoke=True)
    if world == "misleading":
        person_count = max(person_count, 2)
        return replace(
            parameters, person_count=person_count, is_count_known=True, uncounted_person_count=1, hint="wrong"
        )
    if world == "thermal":
        return replace(parameters, ambient_c=round(rng.uniform(*thermal_conditions.AMBIENT_C), 1))
    return parameters


def _build_scenario(rng: Generator, name: str, parameters: ScenarioParameters) -> tuple[Scenario, list[Room]]:
    """Return a scenario with a placeholder battery, and its rooms."""
    kind = KINDS[parameters.kind]
    structure = build_structure(rng, kind, DEFAULT_AREA_M2 * parameters.scale, parameters.storey_count)
    yards = [difficulty_factors.make_yard(structure.rooms)] if "start_outside" in parameters.difficulty_factors else []
    builder = BuildingBuilder(structure.rooms + yards)
    for solid_kind, corners in structure.solids:
        builder.add_solid(solid_kind, *corners)
    build_walls(
        builder, rng, kind, has_smoke=parameters.has_smoke, obstacle_probability=parameters.door_obstacle_probability
    )
    for yard in yards:
        difficulty_factors.build_upper_facade(builder, yard)
    builder.restrict_rooms([room for room in structure.rooms if not room.is_stairwell])
    if parameters.has_smoke and rng.random() < 0.5:
        builder.add_smoke(rng, *builder.rooms[rng.integers(len(builder.rooms))].corners)
    home = object_placement.place_home(builder, rng, yards)
    people, work_areas = object_placement.place_people(builder, rng, parameters.person_count, home["at"])
    if parameters.ambient_c is not None:
        people += thermal_conditions.place_group(builder, rng, object_placement.get_remote_rooms(builder, home["at"]))
    difficulty_factors.obscure_people(builder, rng, people, parameters.difficulty_factors)
    walkers = difficulty_factors.place_walker(builder, rng) if "walker" in parameters.difficulty_factors else []
    if "pipes" in parameters.difficulty_factors:
        difficulty_factors.place_pipes(builder, rng)
    fires = object_placement.place_fires(builder, rng, rng.poisson(0.9 * parameters.scale))
    decoys = object_placement.place_decoys(builder, rng, rng.poisson(2.5 * parameters.scale))
    if parameters.ambient_c is not None:
        heater_count = rng.poisson(thermal_conditions.EXTRA_HEATER_COUNT * parameters.scale)
        decoys += object_placement.place_decoys(builder, rng, heater_count, ("heater",))
    object_placement.place_furniture(builder, rng, kind)
    entries = {"format": FORMAT, "name": name, "size": builder.size, "home": home, "battery_s": tours.BATTERY_BASE_S}
    entries |= {"briefing": _sample_briefing(rng, parameters, builder, people), "work_areas": work_areas}
    if parameters.difficulty_factors:
        open_air = [builder.clip_box([*yard.low, 0], [*yard.high, builder.size[2]]) for yard in yards]
        entries |= difficulty_factors.sample_global_entries(builder, rng, parameters.difficulty_factors)
        entries |= {"walkers": walkers, "open_air": open_air}
    entries |= {"people": [person for person, _ in people], "fires": fires, "decoys": decoys}
    entries |= {"solids": builder.solids, "smoke": builder.smoke[:MAX_SMOKE_COUNT]}
    if parameters.ambient_c is not None:
        entries |= thermal_conditions.sample_thermal_entries(rng, parameters.ambient_c, [entry for entry, _ in people])
    return Scenario.model_validate(entries), builder.rooms


def _sample_briefing(
    rng: Generator, parameters: ScenarioParameters, builder: BuildingBuilder, people: list[tuple[Entry, Room]]
) -> Entry:
    missing_count = len(people) - parameters.uncounted_person_count
    count_text = "One person is missing." if missing_count == 1 else f"{missing_count} people are missing."
    text = count_text if parameters.is_count_known else "It is not known whether anyone is inside."
    briefing: Entry = {"text": text, "missing": missing_count if parameters.is_count_known else None}
    if parameters.hint == "none":
        return briefing
    radius = round(rng.uniform(3, 5), 1)
    if parameters.hint == "right" and people:
        person, room = people[0]
        position = np.clip(person["at"] + rng.uniform(-0.6, 0.6, 2) * radius, 0, builder.size[:2])
    else:
        # Far from everyone in plan, so that the hint is wrong whichever storey it is applied to.
        rooms = [room for room in builder.rooms if all(math.dist(room.centre, p["at"]) > radius + 2 for p, _ in people)]
        if not rooms:
            raise object_placement.NoSpaceError
        room = rooms[rng.integers(len(rooms))]
        position = room.centre
    circle = {"at": round_to_cm(position), "radius": radius, "base_z": room.base_z}
    return briefing | {"text": f"{text} Someone was last seen near the marked point.", "last_seen": [circle]}


def _compute_battery_if_feasible(scenario: Scenario, rooms: list[Room]) -> float | None:
    """Return the battery in s, or None unless the drone can enter every room and see every person."""
    space = ReachableSpace(scenario)
    stops = [node for room in rooms if (node := space.find_central_node(*room.corners)) is not None]
    viewpoints = [space.find_viewpoints(person) for person in scenario.people]
    if len(stops) < len(rooms) or any(len(nodes) < MIN_VIEWPOINT_COUNT for nodes in viewpoints):
        return None
    floor_heights = {room.base_z for room in rooms}
    if scenario.briefing.missing is None:
        return tours.compute_battery_s(tours.compute_coverage_tour_cost(space, stops), max(floor_heights))
    climb_m = max(z for z in floor_heights if any(z <= person.base_z for person in scenario.people))
    return tours.compute_battery_s(tours.compute_optimal_tour_cost(space, viewpoints), climb_m)
