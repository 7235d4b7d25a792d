"""Run the flight software once on a synthetic frame, so that numba compiles its kernels before a mission."""

import numpy as np

from mint_ros.core.brief import Brief, Briefing, Home
from mint_ros.core.capsules import compute_min_gaps
from mint_ros.core.geometry import REST_PITCH_RAD, Box, Pinhole
from mint_ros.flight.controller import FlightController
from mint_ros.mapping.grid import CellGrid
from mint_ros.messages import Battery, Frame, GimbalState, MapUpdate, Odometry, Picture
from mint_ros.mission.executive import MissionExecutive
from mint_ros.mission.navigator import Navigator
from mint_ros.mission.perception_component import Perception
from mint_ros.perception.splats.trainer import compile_kernels
from mint_ros.planning import belief
from mint_ros.planning.graph_search import compute_cost_field
from mint_ros.planning.openings import find_openings, has_unknown_room
from mint_ros.planning.planner_state import PlannerState
from mint_ros.planning.return_to_home import find_landing_site
from mint_ros.planning.stairs import find_cells_near_stairs
from mint_ros.settings import Settings

POSITION = np.array([2.0, 4.0, 1.4])


def precompile_kernels() -> None:
    """Run perception, planning and control in front of a flat wall. It needs no simulator, so it runs on a vehicle."""
    brief = Brief(format=1, name="rehearsal", size=(8, 8, 3), home=Home(at=(2, 4)), battery_s=100, briefing=Briefing())
    settings = Settings(detector="thermal")
    components = [component(brief, settings) for component in (Perception, MissionExecutive, FlightController)]
    camera, shape = Pinhole.from_fov(160, 120), (120, 160)
    depth, thermal = (Picture(np.full(shape, value, np.float32), camera) for value in (3.0, 18.0))
    confidence = np.full(shape, 255, np.uint8)
    confidence[:8, :8] = 0  # smoke
    messages: list[object] = [
        Odometry(0.0, POSITION, np.zeros(3), 0.0),
        GimbalState(0.0, REST_PITCH_RAD),
        Battery(0.0, 1.0),
        Frame(0.0, depth, confidence, thermal),
    ]
    for component in components:
        for message in messages:
            if isinstance(message, component.listens):
                component.receive(message)
        messages += [*component.step(0.0), *component.step(0.1)]  # the executive publishes decisions on its second step
        component.close()
    _run_remaining_kernels(brief, settings, next(message for message in messages if isinstance(message, MapUpdate)))
    compile_kernels()


def _run_remaining_kernels(brief: Brief, settings: Settings, update: MapUpdate) -> None:
    """Call the kernels that a mission needs only after a command, an answer or the end of the search."""
    navigator = Navigator(brief, settings)
    navigator.apply_map_update(update)
    node = navigator.refresh_roadmap(POSITION, [Box((6.0, 6.0, 0.0), (7.0, 7.0, 0.0))])
    roadmap, target_map = navigator.roadmap, navigator.target_map
    field = compute_cost_field(roadmap, [node])
    situation = PlannerState(
        0.0, roadmap, POSITION, node, roadmap.costs, field, field.times, update.fires, update.keep_out
    )
    find_openings(situation, target_map.get_patches(np.flatnonzero(target_map.kinds)), navigator.hazards)
    find_cells_near_stairs(roadmap.grid, navigator.start_cell[None], 0.0)
    has_unknown_room(roadmap.grid, navigator.costmap.geofence_m)
    target_map.has_exposed_patch()
    find_landing_site(roadmap, node)
    compute_min_gaps(update.keep_out, POSITION)
    CellGrid(brief.size).get_searched_points()
    belief.load_kernels()
