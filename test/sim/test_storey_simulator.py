"""Scenario format 2 in the simulator: meshes, storeys, contacts, the drone's radius and the gimbal."""

import math
import pickle
import shutil

import numpy as np
import pytest
import trimesh

from mint_ros.campaign.score import read_ground_truth
from mint_ros.campaign.store import Manifest
from mint_ros.campaign.sweep import build_sweep
from mint_ros.core.geometry import Box, compute_camera_pose
from mint_ros.core.vehicle import SIMULATED_MOUNT, Mount
from mint_ros.elicit.messages import Proposition
from mint_ros.errors import InputError
from mint_ros.messages import Frame, GimbalCommand, GimbalState, Odometry, Setpoint
from mint_ros.mission.brief import load_brief, save_brief
from mint_ros.perception.pose_buffer import PoseBuffer
from mint_ros.settings import Settings
from mint_ros.sim.colour_camera import CAMERA as COLOUR_CAMERA
from mint_ros.sim.colour_camera import ColourCamera
from mint_ros.sim.ground_truth import get_ground_truth_answer
from mint_ros.sim.ray_casting import build_camera_rays, cast_rays
from mint_ros.sim.raycast_scene import build_raycast_scene
from mint_ros.sim.scenario import load_scenario, save_scenario
from mint_ros.sim.sensors import CAMERA, frame_at
from mint_ros.sim.simulator import Simulator
from mint_ros.sim.solid_geometry import build_solid_geometry, cast_ray, compute_clearance
from mint_ros.sim.usd_export import export_usd

HEADER = "format: 2\nname: house\nsize: [10, 6, 6]\nhome: {at: [1.5, 3]}\nbattery_s: 100\nbriefing: {}\n"
# A wall at x = 4 with a 0.76 m door at y = 3, and a mezzanine behind it.
BOXES = np.array(
    [
        [(4, 0, 0), (4.2, 2.62, 2.6)],
        [(4, 3.38, 0), (4.2, 6, 2.6)],
        [(4, 2.62, 2), (4.2, 3.38, 2.6)],
        [(4, 0, 2.6), (10, 6, 2.8)],
    ]
)
OFFSET = (1.0, -2.0, 0.5)


def write_scenario(directory, shape="ply", extra=""):
    """Write the house as boxes, or as one mesh in which every second face is flipped."""
    directory.mkdir(parents=True, exist_ok=True)
    if shape == "boxes":
        geometry = f"solids: {[{'kind': 'slab', 'min': low, 'max': high} for low, high in BOXES.tolist()]}\n"
    else:
        mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=box - OFFSET) for box in BOXES])
        mesh.faces[::2] = mesh.faces[::2, ::-1]
        mesh.export(directory / f"house.{shape}")
        geometry = f"meshes: [{{file: house.{shape}, offset: {list(OFFSET)}}}]\n"
    (path := directory / "house.yaml").write_text(HEADER + geometry + extra)
    return path


def fly_waypoints(scenario, output_directory, waypoints, **settings):
    """Steer towards each waypoint for 6 s, and return the rows of truth.csv."""
    simulator = Simulator(scenario, Settings(out=output_directory, **settings))
    for tick in range(120 * len(waypoints)):
        simulator.step(now := tick * simulator.period_s)
        velocity = np.clip(3 * (waypoints[tick // 120] - simulator._quadrotor.position), -0.6, 1.0)
        simulator.receive(Setpoint(now, velocity, 0.0))
    simulator.close()
    return read_ground_truth(output_directory)


@pytest.mark.parametrize("suffix", ["ply", "stl", "obj", "glb"])
def test_mesh_depth_matches_equivalent_boxes(tmp_path, suffix):
    worlds = [build_raycast_scene(load_scenario(write_scenario(tmp_path, shape)), 0) for shape in ("boxes", suffix)]
    rng = np.random.default_rng(0)
    for position in rng.uniform(0.1, (9.9, 5.9, 5.9), (30, 3)):
        if not ((BOXES[:, 0] < position) & (position < BOXES[:, 1])).all(axis=1).any():
            rays = build_camera_rays(CAMERA, compute_camera_pose(position, rng.uniform(-4, 4), rng.uniform(-1.4, 1)))
            expected, actual = (cast_rays(world, rays)[0] for world in worlds)
            assert (abs(actual - expected) > 1e-3).sum() <= 2  # pixels on a silhouette


def test_distances_and_rays_match_trimesh():
    rng = np.random.default_rng(1)
    triangles = rng.uniform(0, 5, (200, 1, 3)) + rng.normal(0, 0.6, (200, 3, 3))
    geometry = build_solid_geometry(np.empty((0, 2, 3)), triangles)
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
    for point, direction in zip(rng.uniform(0, 5, (50, 3)), rng.normal(size=(50, 3)), strict=True):
        closest = trimesh.triangles.closest_point(triangles, np.tile(point, (len(triangles), 1)))
        assert compute_clearance(geometry, point, 9.0) == pytest.approx(np.linalg.norm(closest - point, axis=1).min())
        direction /= np.linalg.norm(direction)
        hits = mesh.ray.intersects_location([point], [direction])[0].reshape(-1, 3)
        expected = np.linalg.norm(hits - point, axis=1).min(initial=np.inf)
        assert cast_ray(geometry, point, direction) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("mesh_type", ["dense", "one triangle"])
def test_colour_draws_both_sides_of_a_mesh(tmp_path, mesh_type):
    path = write_scenario(tmp_path)
    mesh = trimesh.load_mesh(tmp_path / "house.ply").subdivide().subdivide().subdivide()
    if mesh_type == "one triangle":
        mesh = trimesh.Trimesh(np.subtract([(4, 0, 2.6), (10, 0, 2.6), (4, 6, 2.6)], OFFSET), [(0, 1, 2)])
    mesh.export(tmp_path / "house.ply")
    scenario = load_scenario(path)
    camera = ColourCamera(scenario, world := build_raycast_scene(scenario, 0), 0)
    for pose in (
        compute_camera_pose((2, 2, 1.5), 0.3, 0.2),
        compute_camera_pose((8, 4, 1), 3, 0.6),
        compute_camera_pose((8, 4, 4), 3, -0.8),
    ):
        assert (
            abs(camera.render_surfaces(pose)[1] - cast_rays(world, build_camera_rays(COLOUR_CAMERA, pose))[0]) < 0.05
        ).mean() > 0.99
    camera.close()


def test_person_upstairs_is_visible_in_thermal_only_from_above(tmp_path):
    extra = "people: [{id: a, at: [7, 3], base_z: 2.8}]\n"
    extra += "decoys: [{kind: coveralls, at: [7, 5], size: [1.7, 0.6, 0.2], base_z: 2.8}]"
    scenario = load_scenario(write_scenario(tmp_path, extra=extra))
    assert frame_at(scenario, (6.5, 3, 4.5), 0, pitch=-1.3).thermal.pixels.max() > 30
    assert frame_at(scenario, (6.5, 3, 1.0), 0, pitch=1.0).thermal.pixels.max() < 20
    assert build_raycast_scene(scenario, 0).capsules[:, [2, 5]].min() > 2.8


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["boxes", "ply"])
@pytest.mark.parametrize(("y", "radius_m", "collides"), [(3, 0.25, False), (3.25, 0.25, True), (3.25, 0.1, False)])
def test_drone_passes_door_and_collides_with_door_frame(tmp_path, shape, y, radius_m, collides):
    scenario = load_scenario(write_scenario(tmp_path, shape))
    rows = fly_waypoints(scenario, tmp_path / "run", [(2, y, 1), (6, y, 1)], radius_m=radius_m)
    assert rows[rows[:, 3] > 0.3, 6].any() == collides
    assert collides or rows[-1, 1] > 5.9


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["boxes", "ply"])
def test_wall_stops_the_drone_and_a_storey_supports_it(tmp_path, shape):
    scenario = load_scenario(write_scenario(tmp_path, shape))
    assert fly_waypoints(scenario, tmp_path / "wall", [(2, 1, 1), (6, 1, 1)])[:, 1].max() < 3.9
    rows = fly_waypoints(scenario, tmp_path / "landing", [(2, 3, 4), (7, 3, 4), (7, 3, 0)])
    assert rows[-20:, 1:4] == pytest.approx(np.tile((7, 3, 2.9), (20, 1)), abs=0.01)
    assert rows[-20:, 6].all() and not rows[(rows[:, 3] > 3), 6].any()


@pytest.mark.slow
def test_ground_truth_answers_are_per_storey(tmp_path):
    extra = "people: [{id: a, at: [7, 3], base_z: 2.8}]\nwork_areas: [{min: [5, 0, 0], max: [10, 6, 2.6]}]"
    scenario = load_scenario(write_scenario(tmp_path, extra=extra))

    def get_answer(kind, box, points=(), radius_m=0.25):
        return get_ground_truth_answer(
            Proposition("", kind, "", regions=(box,), points=points), scenario, radius_m=radius_m
        )

    lower, upper = Box((2, 1, 0), (9, 5, 2.6)), Box((2, 1, 2.8), (9, 5, 6))
    for kind, expected in (("person_in", [False, True]), ("in_use", [True, False])):
        assert [get_answer(kind, lower), get_answer(kind, upper)] == expected
    assert [get_answer("is_person", Box((6.5, 2.7, z), (7.5, 3.3, z + 0.3))) for z in (0, 2.8)] == [False, True]
    assert [get_answer("blocked", lower, ((3, 3, 1), (6, 3, 1)), radius_m) for radius_m in (0.25, 0.4)] == [False, True]
    between_storeys = ((6, 3, 1), (6, 3, 4))
    assert [get_answer("blocked", Box((x, 2, 0), (7, 4, 5)), between_storeys) for x in (3, 5)] == [False, True]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("house.ply", "absent.ply", "meshes[0]: file: .*absent.ply is not a file"),
        ("house.ply", "house.yaml", "does not end in .ply"),
        ("house.ply", "truncated.ply", "is not a valid PLY file"),
        ("house.ply", "points.ply", "has no triangles"),
        ("[1.0, -2.0, 0.5]", "[100, 0, 0]", "meshes[0]: spans .* no triangle inside size"),
        ("[1.5, 3]", "[3.4, 1]", "home.at: is in or near meshes[0]"),
        ("meshes:", "people: [{id: a, at: [4.1, 1]}]\nmeshes:", "people[0].at: is inside meshes[0]"),
        ("meshes:", "people: [{id: a, at: [7, 1], base_z: 6}]\nmeshes:", "people[0].base_z: is 6"),
        ("meshes:", "solids: [{kind: glass, min: [7, 0, 0], max: [8, 1, 1]}]\nmeshes:", "'glass' is not supported"),
        ("meshes:", "ambient_c: 291\nmeshes:", "ambient_c"),
        ("meshes:", "floor_plans: []\nmeshes:", "'floor_plans' is not supported"),
        ("meshes:", "flaws: {pose_jumps: []}\nmeshes:", "flaws: key 'pose_jumps' is not supported"),
        ("meshes:", "people: [{id: a, at: [7, 1], surface_c: [30, 20]}]\nmeshes:", "swap them"),
        ("meshes:", "areas: [{name: a, min: [0, 0], max: [1, 1], staffed: true}]\nmeshes:", "'staffed' is not supp"),
    ],
)
def test_invalid_input_error_names_the_field(tmp_path, old, new, expected):
    path = write_scenario(tmp_path)
    (tmp_path / "truncated.ply").write_bytes((tmp_path / "house.ply").read_bytes()[:-50])
    trimesh.PointCloud(np.eye(3)).export(tmp_path / "points.ply")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=expected.replace("[", r"\[")):
        load_scenario(path)


def test_rotated_brief_preserves_base_z(tmp_path):
    path = write_scenario(tmp_path, extra="angle_deg: 30\nareas: [{name: a, min: [5, 1], max: [9, 5], base_z: 2.8}]")
    path.write_text(path.read_text().replace("{}", "{last_seen: [{at: [7, 3], radius: 2, base_z: 2.8}]}"))
    save_brief(load_scenario(path).brief, tmp_path / "brief.yaml")
    brief = load_brief(tmp_path / "brief.yaml")
    assert (brief.format, brief.areas[0].base_z, brief.briefing.last_seen[0].base_z) == (2, 2.8, 2.8)


def test_mesh_round_trips_through_pickle_and_save_and_affects_digest(tmp_path):
    def compute_digest(path):
        return Manifest.from_sweep(build_sweep([path], {})).scenarios["house"]

    path = write_scenario(tmp_path / "source")
    scenario, digest = load_scenario(path), compute_digest(path)
    trimesh.creation.box(bounds=BOXES[0]).export(tmp_path / "source" / "house.ply")
    assert compute_digest(path) != digest
    shutil.rmtree(tmp_path / "source")
    save_scenario(pickle.loads(pickle.dumps(scenario)), copy_path := tmp_path / "scenario.yaml")
    assert np.array_equal(load_scenario(copy_path).triangles, scenario.triangles)
    assert compute_digest(copy_path) == digest


def test_usd_export_has_mesh_visuals_and_collider(tmp_path):
    pxr = pytest.importorskip("pxr")
    export_usd(load_scenario(write_scenario(tmp_path)), tmp_path / "house.usdc", radius_m=0.15)
    stage = pxr.Usd.Stage.Open(str(tmp_path / "house.usdc"))
    collider = stage.GetPrimAtPath("/World/Colliders/mesh")
    assert collider.HasAPI(pxr.UsdPhysics.CollisionAPI)
    assert np.max(collider.GetAttribute("points").Get(), axis=0) == pytest.approx((10, 6, 2.8))
    visual_points = np.array(stage.GetPrimAtPath("/World/Scenery/floor").GetAttribute("points").Get())
    assert np.isclose(visual_points[:, 2], 2.8).any()
    assert stage.GetPrimAtPath("/World/Drone/Body").GetAttribute("radius").Get() == 0.15


def test_gimbal_is_rate_limited_and_frames_get_its_pitch(tmp_path):
    simulator, poses = Simulator(load_scenario(write_scenario(tmp_path)), Settings(out=tmp_path)), PoseBuffer()
    commands, pitches = {0: 3.0, 20: math.nan, 24: -3.0}, []
    for tick in range(61):
        for message in simulator.step(now := tick * simulator.period_s):
            poses.add_message(message)
            pitches += [math.degrees(message.pitch)] if isinstance(message, GimbalState) else []
        for view in poses.pop_views():
            assert math.degrees(math.asin(view.pose[2, 2])) == pytest.approx(pitches[-1])
            if pitches[-1] == pytest.approx(60):  # the central ray meets the ceiling
                assert np.median(view.frame.depth.pixels[58:62]) == pytest.approx(5.9 / math.sin(math.pi / 3), abs=0.5)
        if tick in commands:
            simulator.receive(GimbalCommand(now, commands[tick]))
    simulator.close()
    assert [pitches[tick] for tick in (0, 10, 24, 34, 60)] == pytest.approx([-10, 35, 60, 15, -80])
    assert read_ground_truth(tmp_path)[:, 5] == pytest.approx(pitches, abs=0.01)


def test_frame_waits_for_the_gimbal_state_and_interpolates_it():
    poses = PoseBuffer()
    for message in (
        *(Odometry(t, np.zeros(3), np.zeros(3), 0.0) for t in (0, 1)),
        GimbalState(0, 0),
        Frame(0.25, None),
    ):
        poses.add_message(message)
    assert not list(poses.pop_views())
    poses.add_message(GimbalState(1.0, -0.8))
    assert next(poses.pop_views()).pose == pytest.approx(compute_camera_pose(np.zeros(3), 0.0, -0.2))


def test_only_a_tilting_mount_has_a_pitch_range():
    assert np.degrees(SIMULATED_MOUNT.pitch_range_rad) == pytest.approx((-80, 60))
    assert np.degrees(Mount(pitch_down_deg=15).pitch_range_rad) == pytest.approx((-15, -15))
    body = Odometry(0.0, np.zeros(3), np.zeros(3), 1.0)
    assert Mount(tilts=True).compute_camera_pose(body, 0.7) == pytest.approx(
        SIMULATED_MOUNT.compute_camera_pose(body, 0.7)
    )
