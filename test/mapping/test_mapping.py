"""The voxel map, the cell grid, coverage, storeys and the drift tracker, against the scenario's geometry."""

import math
import subprocess
import sys
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from lockstep_missions import SMALL_ROOM, WAREHOUSE, override_scenario
from map_builders import (
    NO_CAPSULES,
    NO_FIRES,
    NO_SHIFT,
    RADIUS_M,
    compute_surface_distances,
    flush_mapper,
    get_cell_centres,
    make_door_wall,
    make_scenario,
    make_searched_view,
    make_sphere_capsules,
    make_view,
    measure_door_width,
    scan_scenario,
)

from mint_ros.core.geometry import Box, is_inside_boxes
from mint_ros.mapping import grid as cells
from mint_ros.mapping.frustum import make_frustum
from mint_ros.mapping.grid import CellGrid, merge_updates
from mint_ros.mapping.mapper import Mapper
from mint_ros.mapping.storeys import expand_to_storeys, get_storey_index
from mint_ros.mapping.voxel_map import VoxelMap
from mint_ros.messages import Floor, Picture, Voxel
from mint_ros.perception.drift import DriftEstimator
from mint_ros.perception.traversed_path import TraversedPath
from mint_ros.sim.sensors import Sensors

ROOM_SENSORS = Sensors(SMALL_ROOM, 0)


def make_room_view(position, yaw, sensors=ROOM_SENSORS, pose_error=(0, 0, 0)):
    return make_view(sensors, position, yaw, pose_error=pose_error)


def integrate_views(size, views):
    """Return the (n, 3) centres of the free voxels, and the (m, 3) surface points."""
    grid = CellGrid(size)
    voxel_m = grid.resolution / 2
    voxel_map = VoxelMap(grid.origin, grid.block_shape, voxel_m)
    for view in views:
        voxel_map.integrate_frame(view.frame, make_frustum(view))
    origin, voxels, points = voxel_map.extract_box(grid.origin, np.add(size, 1.0))
    assert len(points) == np.count_nonzero(voxels == Voxel.OCCUPIED)
    return origin + (np.argwhere(voxels == Voxel.FREE) + 0.5) * voxel_m, points


def make_random_views(seed, view_count, sensors=ROOM_SENSORS, pose_noise_m=0.0):
    """Return views from the west room of SMALL_ROOM, in any direction that the gimbal allows."""
    rng = np.random.default_rng(seed)
    poses = rng.uniform((1, 1, 0.8, -np.pi, -1.3), (4, 6, 2.2, np.pi, 1.0), (view_count, 5))
    return [make_view(sensors, pose[:3], *pose[3:], rng.normal(0, pose_noise_m, 3)) for pose in poses]


def count_points(points, low, high):
    return np.count_nonzero(is_inside_boxes((Box(low, high),), points))


@pytest.mark.parametrize("seed", range(5))
def test_obstacle_interiors_are_never_marked_free(seed):
    views = make_random_views(seed, 8)
    free_centres, _ = integrate_views(SMALL_ROOM.size, views)
    assert len(free_centres) > 20_000
    # By up to a pixel's width, a ray can pass the edge of a solid that holds a voxel's centre.
    cores = tuple(Box(tuple(low + 0.06), tuple(high - 0.06)) for low, high in SMALL_ROOM.obstacles)
    assert not is_inside_boxes(cores, free_centres).any()
    assert is_inside_boxes((Box((0, 0, 0), SMALL_ROOM.size),), free_centres).all()

    mapper = Mapper(SMALL_ROOM.brief, RADIUS_M)
    for view in views:
        mapper.integrate_view(view, NO_SHIFT)
        flush_mapper(mapper)
    free_cells = mapper.grid.get_centres(np.argwhere(mapper.grid.flags & cells.FREE))
    assert len(free_cells) > 2500
    assert compute_surface_distances(SMALL_ROOM, free_cells).min() > -0.06


@pytest.mark.parametrize("value, expects_free_space", [(np.inf, True), (-np.inf, False), (np.nan, False), (0.0, False)])
def test_only_out_of_range_depth_clears_space(value, expects_free_space):
    view = make_room_view((2, 2, 1.4), 0)
    depth = Picture(np.full_like(view.frame.depth.pixels, value), view.frame.depth.camera)
    free_centres, points = integrate_views(SMALL_ROOM.size, [replace(view, frame=replace(view.frame, depth=depth))])
    assert bool(len(free_centres)) == expects_free_space
    assert not len(points)


@pytest.mark.parametrize("seed", range(4))
def test_surface_points_near_the_drone_are_within_about_2_cm(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(4.0, 4.2, 2)
    scenario = make_scenario((8, 8, 3), *make_door_wall((8, 8, 3), x, y, 0.8))
    sensors, end = Sensors(scenario, seed), np.array([x - 0.6, y, 1.3])
    approach = end - np.linspace(1, 0, 16)[:, None] ** 2 * (3, 0.5, 0)  # at 5 Hz, braking from 2 m/s
    _, points = integrate_views(scenario.size, [make_view(sensors, position, 0.0) for position in approach])
    # Positive in front of the surface. Long-range noise leaves some points behind it, where they do not reduce
    # clearance.
    errors_m = compute_surface_distances(scenario, points)
    is_near = np.linalg.norm(points - end, axis=1) < 1.0
    is_in_view = is_near & (abs(points - end)[:, 1:] < (0.55, 0.4)).all(axis=1)
    assert is_in_view.sum() > 20
    assert np.median(abs(errors_m[is_in_view])) < 0.01
    assert np.quantile(errors_m[is_in_view], 0.95) < 0.023  # 2 cm, plus the 3 mm by which a stored point is rounded
    # The others were last measured from further away.
    assert np.median(abs(errors_m[is_near])) < 0.02 and errors_m[is_near].max() < 0.06


@pytest.mark.slow
@pytest.mark.parametrize("width_m, is_passable", [(0.5, False), (0.7, True), (0.76, True)])
def test_measured_door_width_is_independent_of_grid_offset(width_m, is_passable):
    widths_m, passable = zip(*(measure_door_width(width_m, offset) for offset in np.arange(7) * 0.03), strict=True)
    assert widths_m == pytest.approx([width_m] * 7, abs=0.05)  # 2.5 cm at each jamb, where a cell is 20 cm
    assert set(passable) == {is_passable}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_incremental_grid_and_floor_plan_equal_batch_build(seed):
    # The error in the pose makes later views clear what earlier ones marked.
    incremental, batch = Mapper(SMALL_ROOM.brief, RADIUS_M), Mapper(SMALL_ROOM.brief, RADIUS_M)
    for view in make_random_views(seed, 16, pose_noise_m=0.2):
        for mapper in (incremental, batch):
            mapper.integrate_view(view, NO_SHIFT)
        incremental.make_update(0.0, NO_FIRES, NO_CAPSULES, NO_SHIFT)
        incremental.projector.project()
    for mapper in (incremental, batch):
        flush_mapper(mapper)
    assert np.count_nonzero(batch.grid.proximity) > 5000
    np.testing.assert_array_equal(incremental.grid.channels, batch.grid.channels)
    for actual, expected in zip(incremental.projector.project(), batch.projector.project(), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("seed", range(3))
def test_sequential_and_merged_updates_reproduce_grid(seed):
    scenario = override_scenario(SMALL_ROOM, smoke=[{"min": [0, 0, 0], "max": [2, 8, 3], "density": 2}])
    mapper, replica, updates = Mapper(scenario.brief, RADIUS_M), CellGrid(scenario.size), []
    for t, view in enumerate(make_random_views(seed, 12, Sensors(scenario, seed), pose_noise_m=0.1)):
        mapper.integrate_view(view, NO_SHIFT)
        mapper.mark_searched(make_searched_view(view, 7.0))
        updates.append(mapper.make_update(t, NO_FIRES, NO_CAPSULES, NO_SHIFT))
        replica.apply_update(updates[-1])
        np.testing.assert_array_equal(replica.channels, mapper.grid.channels)
    assert all((replica.flags & flag).any() for flag in (cells.FREE, cells.SEARCHED, cells.VISITED, cells.SMOKE))

    merged = reduce(merge_updates, updates)
    assert (merged.t, len(np.unique(merged.blocks, axis=0))) == (updates[-1].t, len(merged.blocks))
    for update in (merged, mapper.grid.make_update(0.0)):
        replica = CellGrid(scenario.size)
        replica.apply_update(update)
        np.testing.assert_array_equal(replica.channels, mapper.grid.channels)


def test_update_with_mismatched_resolution_is_rejected():
    with pytest.raises(ValueError, match=r"resolution 0\.1 m, expected 0\.2 m"):
        CellGrid(SMALL_ROOM.size).apply_update(CellGrid(SMALL_ROOM.size, 0.1).make_update(0.0))


def test_allocated_block_count_scales_with_explored_volume():
    def count_blocks(size, view_count):
        grid, sensors = CellGrid(size), Sensors(make_scenario(size))
        voxel_map = VoxelMap(grid.origin, grid.block_shape, grid.resolution / 2)
        for index in range(view_count):
            view = make_view(sensors, (2 + 9.6 * index, 12, 1.4), 0.0)
            voxel_map.integrate_frame(view.frame, make_frustum(view))
        return voxel_map.blocks.slot_count[0]

    single_view_count = count_blocks((60, 24, 4), 1)
    assert count_blocks((200, 100, 4), 1) == pytest.approx(single_view_count, rel=0.02)
    assert count_blocks((200, 100, 4), 4) == pytest.approx(4 * single_view_count, rel=0.02)


@pytest.mark.slow
def test_unexplored_volume_uses_no_resident_memory():
    code = """if True:
        import psutil
        from map_builders import make_scenario, scan_scenario

        def scan(size):
            return scan_scenario(make_scenario(size), [(10, 10, 1.4)])

        scan((20, 20, 12))  # loads the kernels
        before = psutil.Process().memory_info().rss
        mapper = scan((200, 100, 12))
        print((psutil.Process().memory_info().rss - before) / 1e6)"""
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}\n{code}"]
    # One byte for each voxel of the building would be 240 MB.
    assert float(subprocess.run(command, check=True, capture_output=True, text=True).stdout) < 80


def test_searched_floor_is_in_view_in_range_and_not_occluded():
    def scan_floor(range_m):
        return scan_scenario(SMALL_ROOM, [(1.0, 3.5, 1.4)], (0.0,), (-0.17,), range_m).projector.project()[0][0]

    def is_seen(floor, x, y):
        return floor[int(x / 0.2), int(y / 0.2)] == Floor.SEEN

    short_range_floor, long_range_floor = scan_floor(3.5), scan_floor(7.0)
    assert is_seen(short_range_floor, 3, 3.5)
    # below, beside, too far
    assert not any(is_seen(short_range_floor, *point) for point in [(1.5, 3.5), (2, 6.5), (4.6, 3.5)])
    assert is_seen(long_range_floor, 4.6, 3.5)
    assert not is_seen(long_range_floor, 5.5, 3.5)  # behind the wall


@pytest.mark.parametrize("height_m", [0.45, 0.55, 0.62])
def test_raised_surface_is_searched_but_occluded_floor_is_not(height_m):
    scenario = make_scenario((8, 6, 3), ((4, 2, 0), (5.4, 4, height_m)))
    mapper = scan_scenario(scenario, [(2.2, 3, 1.4)], (0.0, 0.0), (-0.4,))
    points = mapper.grid.get_searched_points()
    assert count_points(points, (4.2, 2.2, height_m - 0.04), (5.2, 3.8, height_m + 0.04)) >= 36  # of 40 cells
    assert count_points(points, (3.2, 2.6, -0.04), (3.8, 3.4, 0.04)) == 12
    assert count_points(points, (4.0, 2.2, -1), (6.2, 3.8, 0.3)) == 0

    scan_scenario(scenario, [(7.4, 3, 1.4)], (math.pi, math.pi), (-0.7,), mapper=mapper)
    assert count_points(mapper.grid.get_searched_points(), (5.6, 2.6, -0.04), (6.2, 3.4, 0.04)) == 12


@pytest.mark.slow
@pytest.mark.parametrize("floor_z", [2.6, 2.85, 3.0])
def test_upper_floor_is_detected_and_searched_only_from_above(floor_z):
    scenario = make_scenario((10, 6, 6), ((4, 0, floor_z - 0.2), (10, 6, floor_z)))
    mapper = scan_scenario(scenario, [(2, 3, 1.4), (7, 3, 1.4)])
    assert mapper.grid.storey_heights.tolist() == [0]
    # From below, only a body on the very edge of the slab would be in view.
    assert count_points(mapper.grid.get_searched_points(), (4.2, 0.2, 1), (9.8, 5.8, 6)) == 0

    scan_scenario(scenario, [(x, 3, floor_z + 1.35) for x in (3, 6, 8)], mapper=mapper)
    assert mapper.grid.storey_heights == pytest.approx([0, floor_z], abs=0.05)
    points = mapper.grid.get_searched_points()
    assert count_points(points, (4.4, 0.4, floor_z - 0.06), (9.6, 5.6, floor_z + 0.06)) > 0.95 * 26 * 26
    assert count_points(points, (0.4, 0.4, 1), (3.6, 5.6, 6)) == 0
    upper_floor = mapper.projector.project()[0][1]
    assert (upper_floor[22:48, 2:28] == Floor.SEEN).mean() > 0.95
    assert (upper_floor[5:18, 5:25] == Floor.VOID).mean() > 0.95


@pytest.mark.parametrize(
    "box",
    [((4, 0.5, 0), (5, 5.5, 2.6)), ((4, 1, 0), (8, 5, 1.0)), ((4, 0, 4.6), (10, 6, 4.8))],
    ids=["narrow rack", "low platform", "no headroom"],
)
def test_other_raised_surfaces_are_not_storeys(box):
    grid = scan_scenario(make_scenario((10, 6, 6), box), [(3, 3, box[1][2] + 0.8)]).grid
    assert count_points(grid.get_searched_points(), (0, 0, box[1][2] - 0.1), (10, 6, 6)) > 20
    assert grid.storey_heights.tolist() == [0]


def test_box_expands_to_the_storeys_that_it_touches():
    def get_storeys(bottom_z, top_z):
        box = expand_to_storeys(Box((0, 0, bottom_z), (1, 1, top_z)), heights)
        return [storey for storey, z in enumerate(heights) if box.min[2] < z + 1 < box.max[2]]

    heights = np.float32([0, 3, 6])
    assert get_storey_index(heights, [-1, 2.7, 2.95, 5, 20]).tolist() == [0, 0, 1, 1, 2]
    assert [get_storeys(*span) for span in [(0, 0), (0, 3), (3, 4), (1, 4)]] == [[0, 1, 2], [0], [1], [0, 1]]


def test_smoke_is_flagged_and_space_behind_it_stays_unknown():
    view, mapper = make_room_view((7.0, 4.0, 1.4), 0, Sensors(WAREHOUSE, 0)), Mapper(WAREHOUSE.brief, RADIUS_M)
    mapper.integrate_view(view, NO_SHIFT)
    smoke_centres = get_cell_centres(mapper.grid)[mapper.grid.flags & cells.SMOKE > 0][:, :2]
    assert len(np.unique(smoke_centres, axis=0)) > 50
    assert is_inside_boxes((Box((9, 1.6, 0), (15, 6.4, 4)),), smoke_centres).all()
    free_centres, points = integrate_views(WAREHOUSE.size, [view])
    assert count_points(points, (10.2, 3, 0.3), (14, 5, 2.5)) == 0
    assert count_points(free_centres, (11.6, 3, 0), (14, 5, 3)) == 0


@pytest.mark.parametrize("density, is_in_smoke", [(4, True), (0.3, False)])
def test_in_smoke_requires_dense_smoke_around_camera(density, is_in_smoke):
    scenario = override_scenario(SMALL_ROOM, smoke=[{"min": [0, 0, 0], "max": [10, 8, 3], "density": density}])
    assert scan_scenario(scenario, [(2, 2, 1.4)], (0.0,), (-0.17,)).smoke.in_smoke == is_in_smoke


@pytest.mark.slow
def test_drift_is_corrected_by_wall_matching():
    drift_estimator, rng = DriftEstimator(), np.random.default_rng(0)
    for step in range(300):
        drift = np.array([0.002, -0.001, 0]) * step
        drift_estimator.correct_pose(
            make_room_view((2.5, 2.5, 1.4), 0.3 * step, pose_error=drift + rng.normal(0, 0.02, 3))
        )
    assert np.linalg.norm(drift) > 0.6
    assert np.linalg.norm(drift + drift_estimator.shift) < 0.1


@pytest.mark.slow
def test_constant_drift_is_extrapolated_without_visible_walls():
    drift_estimator, rng = DriftEstimator(), np.random.default_rng(0)
    smoke_sensors = Sensors(override_scenario(SMALL_ROOM, smoke=[{"min": [0, 0, 0], "max": [10, 8, 3], "density": 5}]))
    for step in range(260):  # in circles, at 0.1 m a step; the last 6 m see only smoke
        position = (2.5 + np.cos(0.1 * step), 2.5 + np.sin(0.1 * step), 1.4)
        drift = np.array([0.03, -0.02, 0]) * 0.1 * step
        sensors = ROOM_SENSORS if step < 200 else smoke_sensors
        drift_estimator.correct_pose(
            make_room_view(position, 0.1 * step, sensors, pose_error=drift + rng.normal(0, 0.02, 3))
        )
    assert np.linalg.norm(drift + drift_estimator.shift) < 0.12  # of the 0.22 m of drift accumulated in smoke


def test_offset_wall_is_reassociated_after_smoke_occlusion():
    smoke_sensors = Sensors(override_scenario(SMALL_ROOM, smoke=[{"min": [0, 0, 0], "max": [10, 8, 3], "density": 5}]))

    def measure_shift(sensors):
        drift_estimator = DriftEstimator()
        drift_estimator.correct_pose(make_room_view((2.5, 2.5, 1.4), 0))
        for step in range(14):
            drift_estimator.correct_pose(make_room_view((2.5, 2.5 + step % 2, 1.4), np.pi / 2, sensors))
        for _ in range(8):
            drift_estimator.correct_pose(make_room_view((2.5, 2.5, 1.4), 0, pose_error=(0.5, 0, 0)))
        return drift_estimator.shift[0]

    assert measure_shift(smoke_sensors) == pytest.approx(-0.5, abs=0.05)
    assert measure_shift(ROOM_SENSORS) == pytest.approx(0, abs=0.05)  # in clear air it must be another wall


def test_keep_out_shrinks_off_traversed_path_only_within_uncertainty():
    traversed_path = TraversedPath()
    for x in np.arange(0, 10, 0.11):
        traversed_path.add_position(np.array([x, 0, 1.4]))
    capsules = make_sphere_capsules([[3, 1, 1.4, 1.1], [3, 1, 1.4, 1.5], [3, 2, 1.4, 1.1], [10, 1, 1.4, 1.1]])
    assert traversed_path.shrink_capsules(capsules, 0.2)[:, 6] == pytest.approx([0.97, 1.5, 1.1, 1.1], abs=0.01)
