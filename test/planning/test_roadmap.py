"""The costmap, the roadmap, its search and path refinement, against scipy and the true geometry."""

import numpy as np
import pytest
from map_builders import (
    RADIUS_M,
    build_true_grid,
    compute_surface_distances,
    get_cell_centres,
    make_door_wall,
    make_navigator,
    make_planner_state,
    make_scenario,
    make_sphere_capsules,
    scan_scenario,
)
from scipy import ndimage
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, dijkstra

from mint_ros.core.capsules import compute_min_gaps
from mint_ros.core.geometry import Box, compute_arc_lengths, is_inside_boxes
from mint_ros.mapping.mapper import Mapper
from mint_ros.mission.navigator import Navigator
from mint_ros.planning.costmap import Costmap
from mint_ros.planning.graph_search import compute_cost_field, compute_travel_times, find_path
from mint_ros.planning.path_refinement import HORIZON_M, refine_path
from mint_ros.planning.roadmap import NO_NODE, Roadmap
from mint_ros.settings import Settings

SIZE, START = (12, 10, 4), np.array([1.5, 1.5, 1.35])


def make_cluttered_scenario(seed):
    """Return a building with random walls, slabs and crates, none of them over the pad."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform((3, 0, 0), (11, 9, 2), (16, 3))
    extents = rng.permuted([(0.15, 4, 4)] * 8 + [(1, 1, 2)] * 8, axis=1)
    return make_scenario(
        SIZE, *((low, np.minimum(low + extent, SIZE)) for low, extent in zip(corners, extents, strict=True))
    )


def make_cluttered_roadmap(seed):
    scenario = make_cluttered_scenario(seed)
    return make_navigator(scenario, build_true_grid(scenario), START).roadmap


def build_adjacency(roadmap):
    """Return the sparse (nodes, nodes) flight times of the edges."""
    edges = roadmap.graph.edges[: len(roadmap)]
    nodes, slots = np.nonzero(np.arange(edges.shape[1] - 1) < edges[:, :1])
    neighbours = edges[nodes, slots + 1]
    lengths = np.linalg.norm(
        (roadmap.positions[nodes] - roadmap.positions[neighbours]) * (1, 1, roadmap.climb_weight), axis=1
    )
    times = lengths * (roadmap.costs[nodes] + roadmap.costs[neighbours]) / 2
    return csr_matrix((times, (nodes, neighbours)), (len(roadmap),) * 2)


def describe_graph(roadmap):
    """Return each passable node's cells, cost and neighbours, keyed by cell so that node ids do not matter."""
    keys, adjacency = list(map(tuple, roadmap.graph.cells[: len(roadmap)].tolist())), build_adjacency(roadmap)
    neighbours = np.split(adjacency.indices, adjacency.indptr[1:-1])
    return {
        keys[node]: (
            roadmap.graph.masks[node],
            roadmap.costs[node],
            {keys[neighbour] for neighbour in neighbours[node]},
        )
        for node in np.flatnonzero(np.isfinite(roadmap.costs))
    }


def assert_connectivity_matches_labels(roadmap):
    labels, label_count = ndimage.label(roadmap.costmap.costs, ndimage.generate_binary_structure(3, 2))
    passable = np.argwhere(labels)
    nodes = np.array([roadmap.get_node(cell) for cell in passable])
    assert (nodes != NO_NODE).all()
    components = connected_components(build_adjacency(roadmap), connection="strong")[1][nodes]
    assert len(set(components)) == len(set(zip(components, labels[tuple(passable.T)], strict=True))) == label_count
    return label_count


def sample_path(waypoints, step_m=0.02):
    arc_lengths = compute_arc_lengths(waypoints)
    return np.stack(
        [np.interp(np.arange(0, arc_lengths[-1], step_m), arc_lengths, axis) for axis in waypoints.T], axis=1
    )


def plan_waypoints(navigator, start, goal):
    """Return the (n, 3) waypoints from `start` to the node that holds `goal`, or None if there is no path."""
    roadmap, start = navigator.roadmap, np.array(start, float)
    start_node, goal_node = (roadmap.get_node(roadmap.grid.get_indices(point)) for point in (start, goal))
    assert NO_NODE not in (start_node, goal_node)
    nodes, time_s = find_path(roadmap, start_node, goal_node)
    return refine_path(roadmap, start, roadmap.grid.get_indices(start), nodes) if np.isfinite(time_s) else None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_roadmap_connectivity_equals_the_costmaps_18_connected_components(seed):
    assert_connectivity_matches_labels(make_cluttered_roadmap(seed))


@pytest.mark.parametrize("seed", range(4))
def test_connectivity_holds_as_random_passages_open_and_close(seed):
    rng, costmap = np.random.default_rng(seed), Costmap(make_scenario((6, 6, 3)).brief, RADIUS_M)
    roadmap, blocks = Roadmap(costmap), np.argwhere(np.ones(costmap.grid.block_shape))
    for _ in range(3):
        noise = ndimage.gaussian_filter(rng.normal(size=costmap.costs.shape), 1.5)
        costmap.costs[:] = 30 * (noise > np.quantile(noise, 0.85))
        roadmap.update(np.ascontiguousarray(blocks))
        assert assert_connectivity_matches_labels(roadmap) > 5


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_incremental_costmap_and_roadmap_equal_batch_build(seed):
    rng, scenario = np.random.default_rng(seed), make_cluttered_scenario(seed)
    mapper, incremental = Mapper(scenario.brief, RADIUS_M), Navigator(scenario.brief, Settings())
    positions, previous = rng.uniform(0.5, np.subtract(SIZE, 0.5), (60, 3)), mapper.grid.channels * 0
    for position in positions[compute_surface_distances(scenario, positions) > 0.5][:8]:
        grid = scan_scenario(scenario, [position], rng.uniform(0, 6.3, 2), mapper=mapper).grid
        changed_blocks = np.unique(np.argwhere((grid.channels != previous).any(axis=0)) // 4, axis=0)
        keep_out = make_sphere_capsules(rng.uniform((3, 3, 0, 0.5), (9, 9, 2, 1.5), (2, 4)))
        corner, previous = rng.uniform((4, 0, 0), (10, 8, 0)), grid.channels.copy()
        areas = [Box(tuple(corner), tuple(corner + np.array([1.5, 1.5, 0])))]
        incremental.apply_map_update(grid.make_update(0.0, changed_blocks, keep_out=keep_out))
        incremental.refresh_roadmap(START, areas)
    batch = Navigator(scenario.brief, Settings())
    batch.apply_map_update(grid.make_update(0.0, keep_out=keep_out))
    batch.refresh_roadmap(START, areas)
    np.testing.assert_array_equal(incremental.costmap.costs, batch.costmap.costs)
    assert len(describe_graph(batch.roadmap)) > 100
    assert describe_graph(incremental.roadmap) == describe_graph(batch.roadmap)


@pytest.mark.parametrize("seed", range(4))
def test_flight_times_match_scipy(seed):
    roadmap, rng = make_cluttered_roadmap(seed), np.random.default_rng(seed)
    nodes = rng.choice(np.flatnonzero(np.isfinite(roadmap.costs)), 8, replace=False)
    adjacency = build_adjacency(roadmap)
    expected = dijkstra(adjacency, indices=nodes)
    np.testing.assert_allclose(compute_cost_field(roadmap, nodes[:1]).times, expected[0], rtol=1e-5)
    np.testing.assert_allclose(compute_cost_field(roadmap, nodes).times, expected.min(axis=0), rtol=1e-5)
    for goal in nodes[1:]:
        path, time_s = find_path(roadmap, nodes[0], goal)
        assert time_s == pytest.approx(expected[0, goal], rel=1e-5)
        if np.isfinite(time_s):
            assert (path[0], path[-1]) == (nodes[0], goal)
            assert adjacency[path[:-1], path[1:]].sum() == pytest.approx(time_s, rel=1e-5)
    chained_times = compute_travel_times(roadmap, nodes, roadmap.costs)
    np.testing.assert_array_equal(np.isfinite(chained_times), np.isfinite(expected[:, nodes]))
    assert (chained_times >= expected[:, nodes] * (1 - 1e-5)).all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_refined_paths_stay_in_passable_cells(seed):
    scenario, roadmap, rng = make_cluttered_scenario(seed), make_cluttered_roadmap(seed), np.random.default_rng(seed)
    grid, path_count = roadmap.grid, 0
    for start_cell, goal_cell in rng.choice(np.argwhere(roadmap.costmap.costs), (40, 2)):
        nodes, time_s = find_path(roadmap, roadmap.get_node(start_cell), roadmap.get_node(goal_cell))
        nodes = nodes[compute_arc_lengths(roadmap.positions[nodes]) < HORIZON_M]
        if np.isinf(time_s) or len(nodes) < 2:
            continue
        waypoints = refine_path(roadmap, grid.get_centres(start_cell), start_cell, nodes)
        np.testing.assert_allclose(waypoints[-1], roadmap.positions[nodes[-1]], atol=1e-5)
        # A diagonal segment may clip the edge of an impassable cell, by less than a quarter of a cell.
        points = sample_path(waypoints)
        offset_points = points[:, None] + (np.argwhere(np.ones((2, 2, 2))) - 0.5) * grid.resolution / 2
        assert roadmap.costmap.costs[tuple(np.moveaxis(grid.get_indices(offset_points), -1, 0))].any(axis=1).all()
        assert compute_surface_distances(scenario, points).min() > RADIUS_M
        path_count += 1
    assert path_count > 25


def test_path_across_open_space_is_nearly_straight():
    scenario = make_scenario(SIZE)
    waypoints = plan_waypoints(make_navigator(scenario, build_true_grid(scenario), START), START, (6, 4, 1.35))
    assert compute_arc_lengths(waypoints)[-1] < 1.02 * np.linalg.norm(waypoints[-1] - START)


def test_path_to_an_upper_floor_goes_through_its_opening():
    scenario = make_scenario((12, 6, 6), ((0, 0, 2.8), (9, 6, 3)), ((9, 1.4, 2.8), (12, 6, 3)))
    waypoints = plan_waypoints(make_navigator(scenario, build_true_grid(scenario), START), START, (2, 4, 4.35))
    points = sample_path(waypoints)
    assert waypoints[-1, 2] > 3.3
    assert is_inside_boxes((Box((9, 0, 0), (12, 1.4, 6)),), points[abs(points[:, 2] - 2.9) < 0.1]).all()


@pytest.mark.parametrize("axis_top_z, is_passable", [(0.15, True), (1.7, False)], ids=["lying", "standing"])
def test_only_standing_person_blocks_corridor(axis_top_z, is_passable):
    scenario, capsule = make_scenario((9, 2.4, 2.6)), np.float32([[5, 1.0, 0.15, 5, 1.4, axis_top_z, 1.0]])
    grid = build_true_grid(scenario)
    navigator = make_navigator(scenario, grid, START)
    navigator.apply_map_update(grid.make_update(1.0, keep_out=capsule))
    make_planner_state(navigator, START)
    waypoints = plan_waypoints(navigator, START, (7.5, 1.2, 1.35))
    assert (waypoints is not None) == is_passable
    assert waypoints is None or compute_min_gaps(capsule, sample_path(waypoints)).min() > 0


def test_keep_out_area_on_one_storey_leaves_the_other_passable():
    scenario = make_scenario((12, 6, 6), ((0, 0, 2.8), (12, 6, 3)))
    grid = build_true_grid(scenario)
    grid.storey_heights = np.float32([0, 3])
    navigator, centres = make_navigator(scenario, grid, START), get_cell_centres(grid)
    for base_z, other_z in ((0, 3), (3, 0)):
        navigator.refresh_roadmap(START, [Box((5, 2, base_z), (7, 4, base_z + 2))])
        passable = centres[navigator.costmap.costs > 0]
        assert not is_inside_boxes((Box((5, 2, base_z), (7, 4, base_z + 2.8)),), passable).any()
        assert is_inside_boxes((Box((5, 2, other_z), (7, 4, other_z + 2.8)),), passable).sum() > 500


def test_door_passability_depends_on_drone_radius():
    scenario = make_scenario(SIZE, *make_door_wall(SIZE, 4, 3.1, 0.8))
    small_navigator, large_navigator = (
        make_navigator(scenario, build_true_grid(scenario), START, radius_m=r) for r in (0.25, 0.4)
    )
    assert plan_waypoints(small_navigator, START, (6, 3, 1.35)) is not None
    assert plan_waypoints(large_navigator, START, (6, 3, 1.35)) is None
