"""The drone's camera head: depth with confidence, thermal, and colour on request."""

from typing import TYPE_CHECKING

import numpy as np

from mint_ros.core.airframe import DEPTH_NOISE_M, DEPTH_NOISE_PER_M, DEPTH_RANGE_M
from mint_ros.core.geometry import REST_PITCH_RAD, Array, Pinhole, Point, compute_camera_pose
from mint_ros.messages import Frame, Picture
from mint_ros.sim.human_model import Capsule
from mint_ros.sim.open_sky import SKY_CELSIUS, SKY_DEPTH_M, compute_sky_mask
from mint_ros.sim.ray_casting import Rays, build_camera_rays, cast_rays, compute_smoke_depth, kernel
from mint_ros.sim.raycast_scene import build_raycast_scene, pack_capsules, spread_smoke
from mint_ros.sim.scenario import Scenario

if TYPE_CHECKING:
    from mint_ros.sim.colour_camera import ColourCamera

CAMERA = Pinhole.from_fov(160, 120)
OPAQUE_OPTICAL_DEPTH = 2.0
STRONG_CONFIDENCE, WEAK_CONFIDENCE = 255, 32
THERMAL_NOISE_CELSIUS = 0.15
NOISE_POOL_SIZE = 2**19  # each image uses a random slice of the pool, which is far cheaper than sampling new noise


class Sensors:
    """Renders frames at any pose in a scenario. Call `close` after rendering colour."""

    def __init__(self, scenario: Scenario, seed: int = 0) -> None:
        self.walker_capsules: list[Capsule] = []  # at the walkers' current positions
        self._scenario, self._seed = scenario, seed
        self._world = build_raycast_scene(scenario, seed)
        self._thermal_camera = Pinhole.from_fov(CAMERA.width, CAMERA.height, scenario.flaws.thermal_fov_deg)
        self._rng = np.random.default_rng([seed, 1])
        self._noise_pool = self._rng.standard_normal(NOISE_POOL_SIZE, dtype=np.float32)
        self._colour_renderer: ColourCamera | None = None

    def frame(
        self,
        position: Array | Point,
        yaw: float,
        *,
        pitch: float = REST_PITCH_RAD,
        t: float = 0.0,
        colour: bool = False,
    ) -> Frame:
        """Render a frame at the (3,) `position` (m), `yaw` (rad, anticlockwise from east) and `pitch` (rad, up)."""
        return self._capture_frame(self._compute_pose(position, yaw, pitch), t, colour)

    def set_walker_capsules(self, capsules: list[Capsule]) -> None:
        """Set the walkers' bodies (m, building frame) for the following frames."""
        self.walker_capsules = capsules

    def is_in_smoke(self, position: Array) -> bool:
        """Return whether the (3,) `position` (m, building frame) is in smoke, at its extent in the last frame."""
        smoke = self._world.smoke
        return bool(((smoke[:, :3] <= position) & (position <= smoke[:, 3:6])).all(axis=1) @ smoke[:, 6])

    def close(self) -> None:
        """Release the colour camera's OpenGL context."""
        if self._colour_renderer is not None:
            self._colour_renderer.close()
            self._colour_renderer = None

    def _compute_pose(self, position: Array | Point, yaw: float, pitch: float) -> Array:
        """Return the (4, 4) optical-to-building transform of a frame."""
        return compute_camera_pose(np.asarray(position), yaw, pitch)

    def _capture_frame(self, pose: Array, t: float, colour: bool) -> Frame:
        world, rays = self._world, build_camera_rays(CAMERA, pose)
        spread_smoke(world, self._scenario, t)
        if self.walker_capsules:
            world = world._replace(capsules=np.concatenate([world.capsules, pack_capsules(self.walker_capsules)]))
        surface_depth, celsius = cast_rays(world, rays)
        surface_depth, colour_image = self._render_images(pose, surface_depth, t, colour)
        if self._scenario.open_air:
            self._draw_sky(rays, surface_depth, celsius)
        if self._thermal_camera != CAMERA:
            thermal_rays = build_camera_rays(self._thermal_camera, pose)
            thermal_depth, celsius = cast_rays(world, thermal_rays)
            if self._scenario.open_air:
                self._draw_sky(thermal_rays, thermal_depth, celsius)
        opaque_depth = compute_smoke_depth(world.smoke, rays, surface_depth, OPAQUE_OPTICAL_DEPTH)
        depth, confidence = _measure_depth(surface_depth, opaque_depth, self._sample_noise())
        celsius += THERMAL_NOISE_CELSIUS * self._sample_noise()
        if false_return_fraction := self._scenario.flaws.false_returns:
            false_indices = self._rng.integers(depth.size, size=self._rng.binomial(depth.size, false_return_fraction))
            depth.flat[false_indices], confidence.flat[false_indices] = (
                self._rng.uniform(*DEPTH_RANGE_M, len(false_indices)),
                STRONG_CONFIDENCE,
            )
        return Frame(t, Picture(depth, CAMERA), confidence, Picture(celsius, self._thermal_camera), colour_image)

    def _draw_sky(self, rays: Rays, depth: Array, celsius: Array) -> None:
        """Replace the pixels of the (h, w) `depth` (m) and `celsius` that show open air."""
        is_sky = compute_sky_mask(self._scenario, rays, depth)
        depth[is_sky], celsius[is_sky] = SKY_DEPTH_M, SKY_CELSIUS

    def _render_images(self, pose: Array, surface_depth: Array, t: float, colour: bool) -> tuple[Array, Picture | None]:
        """Return the (h, w) ground-truth depth (m), here `surface_depth` unchanged, and the colour image if `colour` is
        set.
        """
        return surface_depth, self._get_colour_camera().capture_image(pose, t, self.walker_capsules) if colour else None

    def _sample_noise(self) -> Array:
        pixel_count = CAMERA.height * CAMERA.width
        start = self._rng.integers(NOISE_POOL_SIZE - pixel_count)
        return self._noise_pool[start : start + pixel_count].reshape(CAMERA.height, CAMERA.width)

    def _get_colour_camera(self) -> "ColourCamera":
        if self._colour_renderer is None:
            from mint_ros.sim.colour_camera import ColourCamera  # loads OpenGL, which only colour rendering needs

            self._colour_renderer = ColourCamera(self._scenario, self._world, self._seed)
        return self._colour_renderer


def frame_at(
    scenario: Scenario,
    position: Array | Point,
    yaw: float,
    *,
    pitch: float = REST_PITCH_RAD,
    seed: int = 0,
    colour: bool = False,
) -> Frame:
    """Render one frame without a flight. For many frames of one scenario, `Sensors` is much faster."""
    sensors = Sensors(scenario, seed)
    try:
        return sensors.frame(position, yaw, pitch=pitch, colour=colour)
    finally:
        sensors.close()


@kernel
def _measure_depth(surface_depth: Array, opaque_depth: Array, noise: Array) -> tuple[Array, Array]:
    """Return the (h, w) depth (m) and confidence images, from the ground-truth depths of surfaces and opaque smoke."""
    depth, confidence = np.empty_like(surface_depth), np.empty(surface_depth.shape, np.uint8)
    min_range_m, max_range_m = DEPTH_RANGE_M
    for row in range(surface_depth.shape[0]):
        for column in range(surface_depth.shape[1]):
            z = min(surface_depth[row, column], opaque_depth[row, column])
            noisy_depth = z + (DEPTH_NOISE_M + DEPTH_NOISE_PER_M * z * z) * noise[row, column]
            depth[row, column] = -np.inf if z < min_range_m else (np.inf if z > max_range_m else noisy_depth)
            confidence[row, column] = WEAK_CONFIDENCE if opaque_depth[row, column] <= max_range_m else STRONG_CONFIDENCE
    return depth, confidence
