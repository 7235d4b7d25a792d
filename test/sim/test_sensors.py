"""The simulated cameras, against MuJoCo's own rays and the figures in the documentation."""

import math
from pathlib import Path

import mujoco
import numpy as np
import pytest

from mint_ros.core.geometry import Pinhole, compute_camera_pose
from mint_ros.messages import WEAK_RETURN
from mint_ros.sim import colour_camera, ray_casting
from mint_ros.sim.human_model import build_coveralls_capsules, build_person_capsules
from mint_ros.sim.raycast_scene import build_raycast_scene
from mint_ros.sim.scenario import Decoy, Person, Scenario, load_scenario
from mint_ros.sim.sensors import CAMERA, Sensors, frame_at

WAREHOUSE = load_scenario(Path(__file__).parents[2] / "config" / "warehouse.yaml")
CAMERA_POSITION = (2.0, 10.0, 1.5)
WALL = {"kind": "wall", "min": (4, 0, 0), "max": (4.2, 20, 4)}
STANDING_PERSON = {"id": "a", "at": (5, 10), "pose": "standing", "yaw_deg": 180}


def make_hall(**entries):
    defaults = {
        "format": 1,
        "name": "hall",
        "size": (20, 20, 4),
        "home": {"at": (1, 1)},
        "battery_s": 60,
        "briefing": {},
    }
    return Scenario(**defaults, **entries)


def make_smoke(west, east, density):
    return {"min": (west, 0, 0), "max": (east, 20, 4), "density": density}


def render_ground_truth_depth(scenario, position=CAMERA_POSITION):
    return ray_casting.cast_rays(
        build_raycast_scene(scenario, 0), ray_casting.build_camera_rays(CAMERA, compute_camera_pose(position, 0.0))
    )[0]


def compute_ray_directions(camera, pose):
    rows, columns = np.mgrid[: camera.height, : camera.width]
    return camera.unproject_pixels(columns, rows, np.ones(rows.shape)) @ pose[:3, :3].T


def render_mujoco_depth(world, camera, pose):
    spec, geom_types = mujoco.MjSpec(), mujoco.mjtGeom
    for corner, normal_sign in ((np.zeros(3), 1), (world.size, -1)):
        for normal in np.eye(3):
            spec.worldbody.add_geom(
                type=geom_types.mjGEOM_PLANE, size=(0, 0, 1), pos=corner, zaxis=normal_sign * normal
            )
    for box in world.boxes:
        spec.worldbody.add_geom(type=geom_types.mjGEOM_BOX, pos=(box[:3] + box[3:6]) / 2, size=(box[3:6] - box[:3]) / 2)
    for capsule in world.capsules:
        spec.worldbody.add_geom(type=geom_types.mjGEOM_CAPSULE, fromto=capsule[:6], size=(capsule[6], 0, 0))
    for flame in world.flames:
        spec.worldbody.add_geom(type=geom_types.mjGEOM_SPHERE, pos=flame[:3], size=(flame[3], 0, 0))
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    origin, geom_id = pose[:3, 3].copy(), np.zeros(1, np.int32)
    depths = [
        mujoco.mj_ray(model, data, origin, d, None, 1, -1, geom_id)
        for d in compute_ray_directions(camera, pose).reshape(-1, 3)
    ]
    return np.reshape(depths, (camera.height, camera.width))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_ray_caster_matches_mujoco(seed):
    rng, world, camera = np.random.default_rng(seed), build_raycast_scene(WAREHOUSE, seed), Pinhole.from_fov(64, 48)
    targets = WAREHOUSE.people + WAREHOUSE.decoys + WAREHOUSE.fires
    target = np.array(targets[seed % len(targets)].at[:2])
    while True:
        position = np.array([*(target + rng.uniform(-3, 3, 2)), rng.uniform(0.3, 3.5)]).clip(0.1, world.size - 0.1)
        in_box = ((world.boxes[:, :3] <= position) & (position <= world.boxes[:, 3:6])).all(axis=1).any()
        if not in_box and math.dist(position, world.flames[0, :3]) > world.flames[0, 3]:
            break
    pose = compute_camera_pose(position, math.atan2(*(target - position[:2])[::-1]) + rng.normal(0, 0.5))
    depth, _ = ray_casting.cast_rays(world, ray_casting.build_camera_rays(camera, pose))
    assert (abs(depth - render_mujoco_depth(world, camera, pose)) > 1e-3).sum() <= 1  # a ray may graze an edge


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_overlapping_smoke_matches_ray_marching(seed):
    rng, camera, pose = np.random.default_rng(seed), Pinhole.from_fov(16, 12), compute_camera_pose(CAMERA_POSITION, 0.0)
    low = rng.uniform((0, 6, -1), (5, 10, 1), (4, 3))
    boxes = np.column_stack([low, low + rng.uniform(2, 5, (4, 3)), rng.uniform(0.5, 2, 4)]).astype(np.float32)
    ray_directions, steps = compute_ray_directions(camera, pose), np.arange(0.001, 7, 0.002)
    points = CAMERA_POSITION + ray_directions[:, :, None] * steps[:, None]
    density = sum(box[6] * ((box[:3] < points) & (points < box[3:6])).all(axis=-1) for box in boxes)
    optical_depths = density.cumsum(axis=-1) * 0.002 * np.linalg.norm(ray_directions, axis=-1, keepdims=True)
    pixel_rays, surface_depth = ray_casting.build_camera_rays(camera, pose), np.full((12, 16), 7, np.float32)
    assert ray_casting.compute_optical_depth(boxes, pixel_rays, surface_depth) == pytest.approx(
        optical_depths[..., -1], abs=0.02
    )
    is_unambiguous = abs(optical_depths[..., -1] - 2) > 0.02
    expected = np.where(optical_depths[..., -1] > 2, steps[(optical_depths >= 2).argmax(axis=-1)], np.inf)
    assert np.isfinite(expected).any()
    assert ray_casting.compute_smoke_depth(boxes, pixel_rays, surface_depth, 2.0)[is_unambiguous] == pytest.approx(
        expected[is_unambiguous], abs=0.02
    )


def test_depth_noise_and_range_match_specification():
    frame, true_depths = frame_at(make_hall(), CAMERA_POSITION, 0.0), render_ground_truth_depth(make_hall())
    depth = frame.depth.pixels
    assert depth.dtype == np.float32 and (np.isposinf(depth) == (true_depths > 8)).all() and (true_depths > 8).any()
    for band in (true_depths < 3, (true_depths > 5) & (true_depths < 8)):
        error = (depth - true_depths)[band] / (0.005 + 0.002 * true_depths[band] ** 2)
        assert (error.mean(), error.std()) == pytest.approx((0, 1), abs=0.06)
    assert (frame.confidence >= WEAK_RETURN).all()
    assert np.isneginf(frame_at(make_hall(solids=[WALL]), (3.8, 10, 1.5), 0.0).depth.pixels).all()


def test_thick_smoke_gives_weak_returns_and_thin_smoke_none():
    central_window = np.s_[44:46, 79:81]  # level with the camera
    thick = frame_at(make_hall(smoke=[make_smoke(3, 9, 1.0)]), CAMERA_POSITION, 0.0)
    assert thick.depth.pixels[central_window].mean() == pytest.approx(3 * math.cos(math.radians(10)), abs=0.05)
    assert (thick.confidence[central_window] < WEAK_RETURN).all()
    thin = frame_at(make_hall(smoke=[make_smoke(3, 9, 1.0)], solids=[WALL]), CAMERA_POSITION, 0.0)
    assert thin.depth.pixels[central_window].mean() == pytest.approx(2 * math.cos(math.radians(10)), abs=0.05)
    assert (thin.confidence >= WEAK_RETURN).all()


def test_thermal_is_occluded_by_walls_but_not_by_smoke_or_range():
    def get_max_celsius(**entries):
        return frame_at(make_hall(**entries), CAMERA_POSITION, 0.0).thermal.pixels.max()

    assert 33 < get_max_celsius(people=[STANDING_PERSON], smoke=[make_smoke(0, 20, 5)]) < 36
    assert get_max_celsius(people=[STANDING_PERSON | {"at": (16, 10)}]) > 28
    assert get_max_celsius(people=[STANDING_PERSON], solids=[WALL]) < 20.5
    assert 27 < get_max_celsius(decoys=[{"kind": "heater", "at": (5, 10), "size": (0.6, 0.4, 0.4)}]) < 35
    assert get_max_celsius(decoys=[{"kind": "coveralls", "at": (5, 10), "size": (1.5, 0.5, 0.15)}]) < 20.5


def test_flames_are_opaque_and_heat_adjacent_surfaces():
    frame = frame_at(make_hall(fires=[{"at": (6, 10, 0.8), "radius": 2}]), CAMERA_POSITION, 0.0)
    celsius = frame.thermal.pixels
    flames = celsius > 500
    rows, columns = np.nonzero(flames)
    points = (
        CAMERA.unproject_pixels(columns, rows, frame.depth.pixels[flames])
        @ compute_camera_pose(CAMERA_POSITION, 0.0)[:3, :3].T
        + CAMERA_POSITION
    )
    assert np.median(np.linalg.norm(points - (6, 10, 0.8), axis=1)) == pytest.approx(1, abs=0.02)
    assert (frame.confidence[flames] >= WEAK_RETURN).all() and (celsius[~flames] > 60).any()


def compute_capsule_bounds(capsules):
    endpoints = np.array([(capsule.start, capsule.end) for capsule in capsules])
    radii = np.array([capsule.radius for capsule in capsules])[:, None, None]
    return (endpoints - radii).min(axis=(0, 1)), (endpoints + radii).max(axis=(0, 1))


@pytest.mark.parametrize("pose", ["lying", "sitting", "standing"])
def test_body_capsules_stay_within_personal_space_of_axis(pose):
    for seed in range(20):
        person = Person(id="a", at=(5, 5), yaw_deg=18 * seed, pose=pose)
        capsules = build_person_capsules(person, np.random.default_rng(seed))
        low, high = compute_capsule_bounds(capsules)
        assert -0.05 < low[2] < 0.03 and high[2] == pytest.approx(2 * person.centre[2], abs=0.1)
        axis_distances = [
            np.linalg.norm(person.axis - capsule.end, axis=1).min() + capsule.radius for capsule in capsules
        ]
        assert max(axis_distances) < 0.8
        warmest = max(capsules, key=lambda capsule: (capsule.celsius, capsule.radius))
        assert (
            all(27 <= capsule.celsius <= 35 for capsule in capsules) and math.dist(warmest.end, person.axis[-1]) < 0.3
        )


@pytest.mark.parametrize("size", [(1.5, 0.5, 0.15), (0.5, 1.7, 0.1), (0.1, 0.1, 2.0)])
def test_coveralls_stay_inside_their_box(size):
    decoy = Decoy(kind="coveralls", at=(5, 5), size=size)
    low, high = compute_capsule_bounds(build_coveralls_capsules(decoy, 18, np.random.default_rng(0)))
    assert (low >= np.array(decoy.box.min) - 1e-9).all() and (high <= np.array(decoy.box.max) + 1e-9).all()


def test_colour_camera_depth_matches_ray_caster():
    scenario = make_hall(people=[STANDING_PERSON], solids=[{"kind": "crate", "min": (4, 11, 0), "max": (5, 12, 1)}])
    world, pose = build_raycast_scene(scenario, 3), compute_camera_pose(CAMERA_POSITION, 0.2)
    camera = colour_camera.ColourCamera(scenario, world, 3)
    _, rendered_depth = camera.render_surfaces(pose)
    camera.close()
    raycast_depth, celsius = ray_casting.cast_rays(world, ray_casting.build_camera_rays(colour_camera.CAMERA, pose))
    is_match = abs(rendered_depth - raycast_depth) < 0.02 * raycast_depth
    assert is_match.mean() > 0.997 and is_match[celsius > 25].mean() > 0.95


@pytest.mark.slow
def test_colour_fades_by_optical_depth_and_shows_flames():
    def render_colour(**entries):
        return frame_at(make_hall(**entries), CAMERA_POSITION, 0.0, colour=True).colour.pixels.astype(float)

    clear, hazy = (
        render_colour(people=[STANDING_PERSON]),
        render_colour(people=[STANDING_PERSON], smoke=[make_smoke(3, 4, 1.0)]),
    )
    opaque = render_colour(people=[STANDING_PERSON], smoke=[make_smoke(3, 4, 50.0)])
    chest = np.s_[190:230, 310:330]
    assert clear.shape == (480, 640, 3) and abs(clear - opaque)[chest].mean() > 20
    assert abs(hazy - opaque)[chest].mean() / abs(clear - opaque)[chest].mean() == pytest.approx(1 / math.e, abs=0.03)
    red, _, blue = render_colour(fires=[{"at": (6, 10, 1.0), "radius": 2}])[190:250, 280:360].mean(axis=(0, 1))
    assert red > 230 and blue < 150


@pytest.mark.slow
def test_two_colour_cameras_render_interleaved():
    first, second = Sensors(WAREHOUSE), Sensors(make_hall())
    first_image = first.frame((3, 4, 1.5), 0.0, colour=True).colour.pixels
    assert (second.frame((3, 4, 1.5), 0.0, colour=True).colour.pixels != first_image).any()
    second.close()
    assert (first.frame((3, 4, 1.5), 0.0, colour=True).colour.pixels == first_image).all()
    first.close()


def test_smoke_occludes_warehouse_obstacle():
    for x in (3.0, 6.0, 9.5):
        frame = frame_at(WAREHOUSE, (x, 4, 1.5), 0.0)
        central_window = np.s_[35:55, 70:90]
        assert (
            (frame.confidence[central_window] < WEAK_RETURN) | np.isposinf(frame.depth.pixels[central_window])
        ).all()
