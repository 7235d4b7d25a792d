"""Time one start-to-goal path against dijkstra3d and OMPL, on the same fully known 3D costmaps.

The costmap is prepared outside the timing. So is the roadmap, which only mint_ros needs: its build time is printed
apart. "mint_ros" refines only the first metres of a path, as in flight, and "whole path" refines all of it. "Flat"
planners get the layers merged into one floor plan, which is an easier problem. "Shortest" planners ignore the costs, so
they graze walls. Every path is rated on the 3D costmap; a flat one on the merged plan.
"""

import argparse
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import dijkstra3d
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test" / "helpers"))

from map_builders import build_true_grid

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, compute_arc_lengths
from mint_ros.planning import path_refinement
from mint_ros.planning.costmap import COST_UNIT, CRUISE_HEIGHT_M, MIN_COST, Costmap
from mint_ros.planning.graph_search import compute_cost_field, find_path
from mint_ros.planning.roadmap import Roadmap
from mint_ros.sim.buildings.generator import generate_scenario
from mint_ros.sim.scenario import Scenario

SEEDS = (3, 4, 5)  # one building of each kind
REPEATS = 3  # of each grid search; the fastest counts
OMPL_LIMIT_S = 1.0
HAS_OMPL = find_spec("ompl") is not None  # version 2.0.1 has no wheel for Python 3.14
SAMPLES_PER_CELL = 4

# From the (3,) goal cell to the path's (n, 3) or flat (n, 2) points, in cells with centres at whole numbers.
Planner = Callable[[Array], Array | None]


def build_true_costmap(scenario: Scenario) -> Costmap:
    """Return the costmap of a drone that has seen every solid."""
    costmap = Costmap(scenario.brief, airframe.RADIUS_M)
    costmap.apply_update(build_true_grid(scenario).make_update(0.0))
    while not costmap.is_current:
        costmap.refresh_costs(np.zeros(3))
    return costmap


def build_roadmap(costmap: Costmap) -> tuple[Roadmap, float]:
    """Return the roadmap, and the CPU time (ms) of a full build."""
    blocks, best_s = np.ascontiguousarray(np.argwhere(np.ones(costmap.grid.block_shape))), math.inf
    for _ in range(REPEATS):
        start_s, roadmap = time.process_time(), Roadmap(costmap)
        roadmap.update(blocks)
        best_s = min(best_s, time.process_time() - start_s)
    return roadmap, 1000 * best_s


def make_roadmap_planners(roadmap: Roadmap, start: Array) -> dict[str, Planner]:
    grid, position = roadmap.grid, roadmap.grid.get_centres(start)

    def plan_path(goal: Array) -> Array:
        nodes, _ = find_path(roadmap, roadmap.get_node(start), roadmap.get_node(goal))
        return (path_refinement.refine_path(roadmap, position, start, nodes) - grid.origin) / grid.resolution - 0.5

    def plan_whole_path(goal: Array) -> Array:
        with mock.patch.object(path_refinement, "HORIZON_M", math.inf):
            return plan_path(goal)

    return {"mint_ros": plan_path, "mint_ros, whole path": plan_whole_path}


def make_grid_baselines(costs: Array, start: Array, climb_weight: float) -> dict[str, Planner]:
    """Return the dijkstra3d planners by name. `costs` is (x, y, z) float32 s/m, and inf where impassable."""
    # dijkstra3d copies nothing in Fortran order. It gets only the layers with a passable cell.
    first, last = np.flatnonzero(np.isfinite(costs).any(axis=(0, 1)))[[0, -1]]
    volume, flat = np.asfortranarray(costs[..., first : last + 1]), np.asfortranarray(costs.min(axis=2))

    def make_planner(search: Callable, field: Array, **options: object) -> Planner:
        offset = np.array([0, 0, first])[: field.ndim]
        options |= {"connectivity": 18 if field.ndim == 3 else 8, "anisotropy": (1.0, 1.0, climb_weight)}

        def plan_path(goal: Array) -> Array:
            source, target = (tuple((cell[: field.ndim] - offset).tolist()) for cell in (start, goal))
            return search(field, source, target, **options) + offset

        return plan_path

    astar_options, euclidean_options = {"compass": True, "compass_norm": MIN_COST}, {"euclidean_metric": True}
    return {
        "dijkstra3d": make_planner(dijkstra3d.dijkstra, volume),
        "dijkstra3d, A*": make_planner(dijkstra3d.dijkstra, volume, **astar_options),
        "dijkstra3d, shortest": make_planner(dijkstra3d.binary_dijkstra, np.isfinite(volume), **euclidean_options),
        "dijkstra3d, flat": make_planner(dijkstra3d.dijkstra, flat),
        "dijkstra3d, flat A*": make_planner(dijkstra3d.dijkstra, flat, **astar_options),
        "dijkstra3d, flat shortest": make_planner(dijkstra3d.binary_dijkstra, np.isfinite(flat), **euclidean_options),
    }


def make_ompl_baseline(costs: Array, start: Array) -> Planner:
    """Return an RRT-Connect planner with path simplification. OMPL calls Python for each validity check."""
    from ompl import base, geometric

    is_free = np.isfinite(costs).any(axis=2).tolist()
    space, bounds = base.RealVectorStateSpace(2), base.RealVectorBounds(2)
    bounds.setLow(0)
    for axis, cell_count in enumerate(costs.shape[:2]):
        bounds.setHigh(axis, cell_count - 0.01)
    space.setBounds(bounds)

    def plan_path(goal: Array) -> Array | None:
        setup = geometric.SimpleSetup(space)
        setup.setStateValidityChecker(lambda state: is_free[int(state[0])][int(state[1])])
        setup.getSpaceInformation().setStateValidityCheckingResolution(2 / space.getMaximumExtent())  # two cells
        endpoint_states = space.allocState(), space.allocState()
        for state, cell in zip(endpoint_states, (start, goal), strict=True):
            state[0], state[1] = (cell[:2] + 0.5).tolist()
        setup.setStartAndGoalStates(*endpoint_states)
        setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
        start_s = time.process_time()
        while not setup.haveExactSolutionPath():  # OMPL's own limit is on the wall clock
            if time.process_time() - start_s > OMPL_LIMIT_S:
                return None
            setup.solve(0.1)
        setup.simplifySolution()
        return np.array([(state[0], state[1]) for state in setup.getSolutionPath().getStates()]) - 0.5

    return plan_path


def time_planner(plan_path: Planner, goal: Array, repeats: int) -> tuple[float, Array | None]:
    """Return the CPU milliseconds and the path."""
    best_s = math.inf
    for _ in range(repeats):
        start_s = time.process_time()
        path = plan_path(goal)
        best_s = min(best_s, time.process_time() - start_s)
    return 1000 * best_s, path


def evaluate_path(
    path: Array | None, costs: Array, resolution_m: float, climb_weight: float
) -> tuple[float, float, float]:
    """Return the length (m), the flight time (s) and the length in impassable cells (m); all nan without a path.

    An impassable cell is charged at the highest cost in `costs`.
    """
    if path is None or not len(path):
        return math.nan, math.nan, math.nan
    field, arc_lengths = costs if path.shape[1] == 3 else costs.min(axis=2), compute_arc_lengths(path)
    sample_lengths = np.linspace(0, arc_lengths[-1], 2 + int(SAMPLES_PER_CELL * arc_lengths[-1]))
    points = np.stack([np.interp(sample_lengths, arc_lengths, axis) for axis in path.T], axis=1)
    # A diagonal move passes exactly through a cell's edge, which belongs to the cheaper side.
    midpoints = (points[1:] + points[:-1]) / 2
    step_costs = np.minimum(*(field[tuple(np.rint(midpoints + shift).astype(int).T)] for shift in (-1e-4, 1e-4)))
    steps_m = resolution_m * np.linalg.norm(np.diff(points, axis=0) * (1, 1, climb_weight)[: field.ndim], axis=1)
    time_s = steps_m @ np.minimum(step_costs, field[np.isfinite(field)].max())
    return resolution_m * arc_lengths[-1], time_s, steps_m[np.isinf(step_costs)].sum()


def compare_planners(scale: float, goal_count: int) -> None:
    results, build_times_ms, rng = defaultdict(list), [], np.random.default_rng(0)
    for seed in SEEDS:
        scenario = generate_scenario(seed, scale=scale)
        costmap = build_true_costmap(scenario)
        roadmap, build_ms = build_roadmap(costmap)
        build_times_ms.append(build_ms)
        costs = np.where(costmap.costs, costmap.costs * np.float32(COST_UNIT), np.float32(np.inf))
        start = path_refinement.find_nearest_passable(costmap, np.array([*scenario.home.at, CRUISE_HEIGHT_M]))
        planners = make_roadmap_planners(roadmap, start) | make_grid_baselines(costs, start, roadmap.climb_weight)
        if HAS_OMPL:
            planners["OMPL, flat"] = make_ompl_baseline(costs, start)
        # Goals are the nodes' own cells, so that every path has the same ends.
        is_reachable = np.isfinite(compute_cost_field(roadmap, [roadmap.get_node(start)]).times)
        goals = roadmap.graph.cells[: len(roadmap)][is_reachable]
        for goal in rng.choice(goals[goals[:, 2] == costmap.cruise_layers[0]], goal_count):
            for name, plan_path in planners.items():
                cpu_ms, path = time_planner(plan_path, goal, 1 if name.startswith("OMPL") else REPEATS)
                results[name].append(
                    (cpu_ms, *evaluate_path(path, costs, costmap.grid.resolution, roadmap.climb_weight))
                )
    reference_ms, reference_m, reference_s, _ = np.transpose(results["mint_ros"])
    print(f"\n{scale:g} times the usual floor area, {len(reference_ms)} paths of {reference_m.mean():.1f} m on average")
    print(f"Building a whole roadmap takes {np.mean(build_times_ms):.1f} ms of CPU. In flight it is updated by block.")
    headings = "mean CPU ms", "CPU/ours", "length/ours", "flight/ours", "impassable", "solved"
    print(f"{'':28}" + "".join(f"{heading:>13}" for heading in headings))
    for name, rows in results.items():
        cpu_ms, length_m, time_s, impassable_m = np.transpose(rows)
        is_solved = np.isfinite(length_m)
        cpu = f"{cpu_ms.mean():13.2f}{cpu_ms.mean() / reference_ms.mean():13.2f}"
        quality = (
            f"{np.nansum(length_m) / reference_m[is_solved].sum():13.3f}"
            f"{np.nansum(time_s) / reference_s[is_solved].sum():13.3f}"
        )
        print(f"{name:28}{cpu}{quality}{np.nansum(impassable_m) / np.nansum(length_m):13.2%}{is_solved.sum():13}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=float, nargs="+", default=(1, 10), help="multiples of the usual floor area")
    parser.add_argument("--goals", type=int, default=8, help="in each building")
    arguments = parser.parse_args()
    if HAS_OMPL:
        from ompl import util

        util.setLogLevel(util.LogLevel.LOG_NONE)
        util.RNG.setSeed(1)
    else:
        print("OMPL is not installed, so its row is left out.")
    for scale in arguments.scales:
        compare_planners(scale, arguments.goals)
