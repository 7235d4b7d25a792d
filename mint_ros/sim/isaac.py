"""The simulator node on Isaac Sim: PhysX simulates the drone, and RTX renders colour and depth.

The flight controller, battery, odometry noise, thermal images and smoke are shared with the MuJoCo simulator.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.messages import Picture
from mint_ros.settings import Settings
from mint_ros.sim import colour_camera, quadrotor, sensors
from mint_ros.sim.autopilot import SimulatedAutopilot
from mint_ros.sim.camera_mount import MountedSensors, MountedSimulator
from mint_ros.sim.isaac_process import IsaacProcess
from mint_ros.sim.post_processing import PostProcessor
from mint_ros.sim.ray_casting import build_camera_rays
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.solid_geometry import cast_ray
from mint_ros.sim.usd_export import export_usd

SCENE_FILE = "scene.usd"
CAMERAS = {"Colour": colour_camera.CAMERA, "Depth": sensors.CAMERA}
GROUND_TOLERANCE_M = 0.005
MIN_CONTACT_ACCELERATION_MPS2 = 0.5  # not explained by thrust and gravity
DOWN = np.array([0.0, 0.0, -1.0])
# From the four thrusts to the body's torque.
_ROTOR_X_SIGNS, _ROTOR_Y_SIGNS, _ROTOR_SPIN_SIGNS = np.transpose(quadrotor.ROTOR_SIGNS)
THRUST_TO_TORQUE = np.array(
    [
        _ROTOR_Y_SIGNS * quadrotor.ROTOR_OFFSET_M,
        -_ROTOR_X_SIGNS * quadrotor.ROTOR_OFFSET_M,
        _ROTOR_SPIN_SIGNS * quadrotor.TORQUE_PER_THRUST_M,
    ]
)


class IsaacSimulator(MountedSimulator):
    """Writes the USD scene and Isaac Sim's log to the run directory."""

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        super().__init__(scenario, settings)
        export_usd(scenario, settings.out / SCENE_FILE, settings.seed, self._mount, settings.radius_m)
        self._isaac = IsaacProcess(settings.out / SCENE_FILE)
        self._quadrotor = _PhysxQuadrotor(scenario, self._isaac)
        self._autopilot = SimulatedAutopilot(self._quadrotor, self._battery_s)
        self._sensors = _RtxSensors(scenario, settings.seed, self.get_camera_pose, self._isaac)

    def close(self) -> None:
        super().close()
        self._isaac.close()


class _PhysxQuadrotor(quadrotor.Quadrotor):
    def __init__(self, scenario: Scenario, isaac: IsaacProcess) -> None:
        self._isaac, self._geometry, self._thrusts = isaac, scenario.build_geometry(), np.zeros(4)
        self._had_contact = False
        resolutions = {name: (camera.height, camera.width) for name, camera in CAMERAS.items()}
        self._parse_state(isaac.send_request(quadrotor.TIMESTEP_S, resolutions))

    @property
    def is_supported(self) -> bool:
        height = min(self._pose[2], cast_ray(self._geometry, self.position, DOWN))
        return bool(height < quadrotor.REST_HEIGHT_M + GROUND_TOLERANCE_M)

    def step_powered(self, velocity: Array, yaw_rate: float) -> None:
        quadrotor._compute_thrusts(self._pose, self._twist, velocity, yaw_rate, self._thrusts)
        force, torque = (
            self._body_rotation[:, 2] * self._thrusts.sum(),
            self._body_rotation @ THRUST_TO_TORQUE @ self._thrusts,
        )
        self._apply_wrench(force, torque)

    def step_unpowered(self) -> None:
        self._apply_wrench(np.zeros(3), np.zeros(3))

    def _apply_wrench(self, force: Array, torque: Array) -> None:
        """Advance one timestep. A contact shows as an acceleration that `force` and gravity do not explain."""
        expected_acceleration, previous_velocity = (
            force / quadrotor.MASS_KG + quadrotor.GRAVITY_MPS2 * DOWN,
            self.velocity,
        )
        self._parse_state(self._isaac.send_request("step", force.tolist(), torque.tolist()))
        residual = (self.velocity - previous_velocity) / quadrotor.TIMESTEP_S - expected_acceleration
        self._had_contact |= bool(np.linalg.norm(residual) > MIN_CONTACT_ACCELERATION_MPS2)

    def _parse_state(self, reply: bytes) -> None:
        state = np.frombuffer(reply)
        self._body_rotation = Rotation.from_quat(state[3:7], scalar_first=True).as_matrix()
        # As in MuJoCo, the angular velocity is about the body's axes.
        self._pose, self._twist = state[:7].copy(), np.concatenate([state[7:10], self._body_rotation.T @ state[10:]])


class _RtxSensors(MountedSensors):
    def __init__(self, scenario: Scenario, seed: int, get_pose: Callable[[], Array], isaac: IsaacProcess) -> None:
        super().__init__(scenario, seed, get_pose)
        self._isaac, self._post_processor = isaac, PostProcessor(self._world)
        self._far_m = float(np.linalg.norm(scenario.size))

    def _render_images(self, pose: Array, surface_depth: Array, t: float, colour: bool) -> tuple[Array, Picture | None]:
        orientation = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
        self._isaac.send_request("look", pose[:3, 3].tolist(), orientation.tolist())
        return self._fetch_depth("Depth"), self._capture_colour(CAMERAS["Colour"], pose, t) if colour else None

    def _capture_colour(self, camera: Pinhole, pose: Array, t: float) -> Picture:
        pixels = self._fetch_image("Colour", "rgb", np.uint8)[..., :3].copy()
        self._post_processor.apply_effects(
            pixels, self._fetch_depth("Colour"), build_camera_rays(camera, pose), float(t)
        )
        return Picture(pixels, camera)

    def _fetch_depth(self, camera_name: str) -> Array:
        """Return the camera's (h, w) depth (m), clipped because a ray without a hit has infinite depth."""
        return self._fetch_image(camera_name, "distance_to_image_plane", np.float32)[..., 0].clip(
            colour_camera.NEAR_PLANE_M, self._far_m
        )

    def _fetch_image(self, camera_name: str, annotator: str, dtype: type) -> Array:
        pixels: Array = np.frombuffer(self._isaac.send_request("image", camera_name, annotator), dtype)
        return pixels.reshape(CAMERAS[camera_name].height, CAMERAS[camera_name].width, -1)
