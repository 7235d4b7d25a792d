"""A rigid body with four rotors in MuJoCo, and the velocity and attitude loops that an autopilot runs on it."""

import itertools
import math

import mujoco
import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, wrap_angle
from mint_ros.core.jit import njit
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.solid_geometry import compute_clearance, find_nearby_shapes

TIMESTEP_S = 0.01
GRAVITY_MPS2 = 9.81
MASS_KG = 1.2
INERTIA_KGM2 = (0.004, 0.004, 0.007)
REST_HEIGHT_M = 0.1
ROTOR_OFFSET_M = 0.12  # of each rotor, along both x and y
TORQUE_PER_THRUST_M = 0.02  # a rotor's torque per newton of thrust
MAX_THRUST_N = 8.0  # of each rotor
ROTOR_SIGNS = ((1, 1, 1), (-1, 1, -1), (-1, -1, 1), (1, -1, -1))  # the signs of x, y and spin
TRIANGLE_RADIUS_M = 0.001  # half the thickness of a mesh's triangles
CUBE_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
MODEL_MARGIN_M = 0.3  # a rebuilt model has the shapes this far beyond the contact range
MAX_CLEARANCE_M = 1.5  # bounds the search for the nearest shape

# Each loop is about four times as fast as the one around it, so that none overshoots. All are per second.
VELOCITY_GAIN, TILT_GAIN, RATE_GAIN, YAW_RATE_GAIN = 5.0, 20.0, 80.0, 20.0
MAX_TILT_RATE_RPS = 6.0
MAX_YAW_ACCELERATION_RPS2 = 12.0
ACCELERATION_LIMIT_FRACTION = 0.98  # of the airframe's limit; the rest is a margin for attitude error


class Quadrotor:
    """The ground-truth vehicle. It collides with the building, and starts at rest at the home position.

    The MuJoCo model holds only the shapes near the body, so a step costs the same in any building. It is rebuilt
    before the body can touch any other shape.
    """

    def __init__(self, scenario: Scenario, radius_m: float = airframe.RADIUS_M) -> None:
        self._scenario, self._radius_m, self._geometry = scenario, radius_m, scenario.build_geometry()
        self._contact_range_m = math.hypot(radius_m, REST_HEIGHT_M) + 2 * TRIANGLE_RADIUS_M
        self._box_indices: set[int] = set()
        self._triangle_indices: set[int] = set()
        self._had_contact = False
        self._build_model()
        # The body can move `_free_distance_m` from `_checked_position` without touching a shape that the model lacks.
        self._checked_position, self._free_distance_m = self._pose[:3].tolist(), 0.0

    @property
    def position(self) -> Array:
        return self._pose[:3].copy()

    @property
    def velocity(self) -> Array:
        return self._twist[:3].copy()

    @property
    def yaw(self) -> float:
        return wrap_angle(2 * math.atan2(self._pose[6], self._pose[3]))

    @property
    def is_supported(self) -> bool:
        """Whether the body rests on a surface. A contact with a wall does not count."""
        if not self._data.ncon:
            return False
        contact = self._data.contact
        return bool(((abs(contact.frame[:, 2]) > 0.9) & (contact.pos[:, 2] < self._pose[2])).any())

    def step_powered(self, velocity: Array, yaw_rate: float) -> None:
        """Advance one timestep, tracking the (3,) `velocity` (m/s, building frame) and `yaw_rate` (rad/s)."""
        _compute_thrusts(self._pose, self._twist, velocity, yaw_rate, self._thrusts)
        self._step_physics()

    def step_unpowered(self) -> None:
        """Advance one timestep with no thrust."""
        self._thrusts[:] = 0
        self._step_physics()

    def pop_contact(self) -> bool:
        """Return whether the physics engine saw a contact since the last call."""
        had_contact, self._had_contact = self._had_contact, False
        return had_contact

    def _step_physics(self) -> None:
        if math.dist(self._pose[:3].tolist(), self._checked_position) >= self._free_distance_m:
            self._update_model()
        mujoco.mj_step(self._model, self._data)
        self._had_contact |= self._data.ncon > 0

    def _update_model(self) -> None:
        position = self.position
        self._checked_position = position.tolist()
        self._free_distance_m = compute_clearance(self._geometry, position, MAX_CLEARANCE_M) - self._contact_range_m
        if self._free_distance_m > 0:
            return
        boxes, triangles = find_nearby_shapes(self._geometry, position, self._contact_range_m)
        if not (self._box_indices.issuperset(boxes) and self._triangle_indices.issuperset(triangles)):
            boxes, triangles = find_nearby_shapes(self._geometry, position, self._contact_range_m + MODEL_MARGIN_M)
            self._box_indices, self._triangle_indices = set(boxes.tolist()), set(triangles.tolist())
            previous_data = self._data
            self._build_model()
            self._pose[:], self._twist[:], self._thrusts[:] = previous_data.qpos, previous_data.qvel, previous_data.ctrl

    def _build_model(self) -> None:
        boxes = self._geometry.boxes[sorted(self._box_indices)]
        triangles = self._geometry.triangles[sorted(self._triangle_indices)]
        self._model = mujoco.MjModel.from_xml_string(_build_model_xml(self._scenario, self._radius_m, boxes, triangles))
        self._data = mujoco.MjData(self._model)
        self._pose, self._twist, self._thrusts = self._data.qpos, self._data.qvel, self._data.ctrl


@njit(cache=True)
def _compute_thrusts(pose: Array, twist: Array, velocity: Array, yaw_rate: float, thrusts: Array) -> None:
    """Run the velocity and attitude loops, and write the (4,) rotor `thrusts` (N).

    `pose` is (7,) position and wxyz quaternion; `twist` is (6,) building-frame velocity and body rates.
    """
    w, x, y, z = pose[3], pose[4], pose[5], pose[6]
    forward = (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y))
    left = (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x))
    up = (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y))

    max_acceleration = airframe.MAX_ACCELERATION_MPS2 * ACCELERATION_LIMIT_FRACTION
    acceleration = VELOCITY_GAIN * (velocity - twist[:3])
    acceleration *= max_acceleration / max(math.sqrt(_compute_dot(acceleration, acceleration)), max_acceleration)
    acceleration[2] += GRAVITY_MPS2
    # Thrust acts immediately but tilt lags, so thrust is clamped to satisfy the limit at the current tilt.
    thrust_tolerance = math.sqrt(max(max_acceleration**2 - GRAVITY_MPS2**2 * (1 - up[2] ** 2), 0.0))
    neutral_thrust = GRAVITY_MPS2 * up[2]
    collective = (
        MASS_KG
        * min(
            max(acceleration[2] / max(up[2], 0.5), neutral_thrust - thrust_tolerance), neutral_thrust + thrust_tolerance
        )
        / 4
    )

    acceleration /= math.sqrt(_compute_dot(acceleration, acceleration))
    roll_rate, pitch_rate = (
        -TILT_GAIN * _compute_dot(acceleration, left),
        TILT_GAIN * _compute_dot(acceleration, forward),
    )
    scale = MAX_TILT_RATE_RPS / max(math.hypot(roll_rate, pitch_rate), MAX_TILT_RATE_RPS)
    roll_thrust = (
        INERTIA_KGM2[0] * RATE_GAIN * (scale * roll_rate + yaw_rate * forward[2] - twist[3]) / (4 * ROTOR_OFFSET_M)
    )
    pitch_thrust = (
        INERTIA_KGM2[1] * RATE_GAIN * (scale * pitch_rate + yaw_rate * left[2] - twist[4]) / (4 * ROTOR_OFFSET_M)
    )
    yaw_thrust = YAW_RATE_GAIN * (yaw_rate * up[2] - twist[5])
    yaw_thrust = (
        INERTIA_KGM2[2]
        * min(max(yaw_thrust, -MAX_YAW_ACCELERATION_RPS2), MAX_YAW_ACCELERATION_RPS2)
        / (4 * TORQUE_PER_THRUST_M)
    )

    # When a rotor would saturate, reduce the torque and preserve the collective thrust.
    thrust_margin = max(min(collective, MAX_THRUST_N - collective), 0.0)
    torque_scale = min(1.0, thrust_margin / max(abs(roll_thrust) + abs(pitch_thrust) + abs(yaw_thrust), 1e-9))
    for index, (x_sign, y_sign, spin_sign) in enumerate(ROTOR_SIGNS):
        thrusts[index] = collective + torque_scale * (
            y_sign * roll_thrust - x_sign * pitch_thrust + spin_sign * yaw_thrust
        )


@njit(cache=True)
def _compute_dot(a: Array, b: Array | tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _thicken_triangle(triangle: Array) -> Array:
    """Return (24, 3) points: a small cube round each vertex, so that even a sliver has a convex hull."""
    axes = np.linalg.svd(triangle - triangle[0])[2]  # two in its plane, and its normal
    return (triangle[:, None] + TRIANGLE_RADIUS_M * CUBE_CORNERS @ axes).reshape(-1, 3)


def _build_model_xml(scenario: Scenario, radius_m: float, box_corners: Array, triangles: Array) -> str:
    """Return the MJCF of the body, the building's boundary planes, (n, 6) boxes and (m, 3, 3) triangles."""

    def format_numbers(values: Array | tuple) -> str:
        return " ".join(f"{value:.6f}" for value in values)

    planes = [
        f'<geom type="plane" size="0 0 1" pos="{format_numbers(corner)}" '
        f'zaxis="{format_numbers(normal_sign * normal)}"/>'
        for corner, normal_sign in (((0, 0, 0), 1), (scenario.size, -1))
        for normal in np.eye(3)
    ]
    boxes = [
        f'<geom type="box" pos="{format_numbers((low + high) / 2)}" '
        f'size="{format_numbers(np.maximum((high - low) / 2, 1e-4))}"/>'
        for low, high in box_corners.reshape(-1, 2, 3)
    ]
    # A mesh geom collides as its convex hull, so each triangle is its own thin prism.
    prisms = [_thicken_triangle(triangle) for triangle in triangles]
    assets = [f'<mesh name="prism{i}" vertex="{format_numbers(prism.ravel())}"/>' for i, prism in enumerate(prisms)]
    meshes = [f'<geom type="mesh" mesh="prism{i}"/>' for i in range(len(prisms))]
    sites = [
        f'<site name="rotor{i}" pos="{x * ROTOR_OFFSET_M} {y * ROTOR_OFFSET_M} 0"/>'
        for i, (x, y, _) in enumerate(ROTOR_SIGNS)
    ]
    motors = [
        f'<motor site="rotor{i}" gear="0 0 1 0 0 {spin * TORQUE_PER_THRUST_M}" ctrlrange="0 {MAX_THRUST_N}"/>'
        for i, (_, _, spin) in enumerate(ROTOR_SIGNS)
    ]
    return f"""
        <mujoco>
          <option timestep="{TIMESTEP_S}" gravity="0 0 {-GRAVITY_MPS2}"/>
          <worldbody>
            {"".join(planes + boxes + meshes)}
            <body pos="{format_numbers((*scenario.home.at, REST_HEIGHT_M))}" euler="0 0 {scenario.home.yaw_deg}">
              <freejoint/>
              <inertial pos="0 0 0" mass="{MASS_KG}" diaginertia="{format_numbers(INERTIA_KGM2)}"/>
              <geom type="cylinder" size="{radius_m} {REST_HEIGHT_M}"/>
              {"".join(sites)}
            </body>
          </worldbody>
          <asset>{"".join(assets)}</asset>
          <actuator>{"".join(motors)}</actuator>
        </mujoco>"""
