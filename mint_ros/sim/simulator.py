"""The simulated drone and building, as one component."""

import math
from dataclasses import replace

import numpy as np

from mint_ros.component import Component
from mint_ros.core.geometry import wrap_angle
from mint_ros.core.vehicle import load_mount
from mint_ros.messages import Battery, Frame, GimbalCommand, GimbalState, Odometry, Setpoint
from mint_ros.mission.brief import load_run_brief
from mint_ros.settings import Settings
from mint_ros.sim.autopilot import SimulatedAutopilot
from mint_ros.sim.gimbal import Gimbal
from mint_ros.sim.odometry_noise import OdometryNoiseModel
from mint_ros.sim.quadrotor import Quadrotor
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.sensors import Sensors
from mint_ros.sim.truth_writer import TruthWriter
from mint_ros.sim.walkers import WALKERS_FILE, WalkerState

BATTERY_PERIOD_S = 1.0
FRAME_PERIOD_S = 0.2
COLOUR_PERIOD_S = 0.4
TIME_TOLERANCE_S = 1e-6  # for rounding in the caller's clock


class Simulator(Component):
    """Tracks setpoints, publishes sensor measurements, and writes the ground-truth trajectory to `truth.csv`.

    All inputs and outputs are in the map frame of the active brief, which may differ from the building frame.
    """

    is_simulated = True
    listens = (Setpoint, GimbalCommand)
    says = (Odometry, GimbalState, Battery, Frame)
    period_s = 0.05

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        brief = load_run_brief(settings.out, scenario.brief)
        self.colour_wanted = False
        self._has_thermal = settings.thermal
        self._has_smoke_drift = scenario.flaws.drift_in_smoke > 0
        self._battery_s = brief.battery_s
        self._building_to_map = scenario.get_map_transform(brief)
        self._map_to_building = self._building_to_map.inverse
        self._quadrotor = Quadrotor(scenario, settings.radius_m)
        self._mount = load_mount(settings.vehicle)
        self._gimbal = Gimbal(self._mount)
        self._autopilot = SimulatedAutopilot(self._quadrotor, self._battery_s)
        self._odometry_noise = OdometryNoiseModel(self._quadrotor.position, settings.seed, scenario.flaws)
        self._sensors = Sensors(scenario, settings.seed)
        self._walker_states = [
            WalkerState(walker, np.random.default_rng([settings.seed, 4])) for walker in scenario.walkers
        ]
        self._next_battery_s = self._next_frame_s = self._next_colour_s = 0.0
        self._row_count = 0
        self._truth_writer = TruthWriter(settings.out)
        self._walkers_file = (settings.out / WALKERS_FILE).open("w", encoding="utf-8") if self._walker_states else None
        if self._walkers_file:
            self._walkers_file.write("t,walker,x,y\n")

    def receive(self, message: object) -> None:
        if isinstance(message, Setpoint):
            self._autopilot.set_setpoint(
                replace(message, velocity=self._map_to_building.rotate_vectors(message.velocity))
            )
        elif isinstance(message, GimbalCommand):
            self._gimbal.set_target(message.pitch)

    def set_colour_enabled(self, is_enabled: bool) -> None:
        self.colour_wanted = is_enabled

    def step(self, now: float) -> list[object]:
        self._advance_to(now)
        position, yaw = self._quadrotor.position, self._quadrotor.yaw
        in_smoke = self._has_smoke_drift and self._sensors.is_in_smoke(position)
        odometry = self._odometry_noise.measure_state(now, position, self._quadrotor.velocity, yaw, in_smoke)
        transform = self._building_to_map
        messages: list[object] = [
            Odometry(
                now,
                transform.transform_points(odometry.position),
                transform.rotate_vectors(odometry.velocity),
                wrap_angle(yaw + transform.angle),
            ),
            GimbalState(now, self._gimbal.pitch),
        ]
        if now >= self._next_battery_s - TIME_TOLERANCE_S:
            self._next_battery_s = _compute_next_multiple(now, BATTERY_PERIOD_S)
            messages.append(Battery(now, self._autopilot.battery_fraction))
        if now >= self._next_frame_s - TIME_TOLERANCE_S:
            self._next_frame_s = _compute_next_multiple(now, FRAME_PERIOD_S)
            colour = self.colour_wanted and now >= self._next_colour_s - TIME_TOLERANCE_S
            if colour:
                self._next_colour_s = now + COLOUR_PERIOD_S
            self._sensors.set_walker_capsules(
                [capsule for walker_state in self._walker_states for capsule in walker_state.get_capsules()]
            )
            frame = self._sensors.frame(position, yaw, pitch=self._gimbal.pitch, t=now, colour=colour)
            messages.append(frame if self._has_thermal else replace(frame, thermal=None))
            self._truth_writer.flush()
        return messages

    def close(self) -> None:
        self._truth_writer.close()
        self._sensors.close()
        if self._walkers_file:
            self._walkers_file.close()

    def _advance_to(self, now: float) -> None:
        """Simulate up to `now` (s), writing one `truth.csv` row per period regardless of the call rate."""
        while (t := self._row_count * self.period_s) <= now + TIME_TOLERANCE_S:
            self._autopilot.advance_to(t)
            self._gimbal.advance_to(t)
            position, yaw = self._quadrotor.position, wrap_angle(self._quadrotor.yaw + self._building_to_map.angle)
            map_position = self._building_to_map.transform_points(position)
            self._truth_writer.write_row(t, map_position, yaw, self._gimbal.pitch, self._quadrotor.pop_contact())
            for walker_index, walker_state in enumerate(self._walker_states):
                assert self._walkers_file
                walker_state.advance_by(self.period_s, position)
                x, y = self._building_to_map.transform_points(walker_state.position).tolist()
                self._walkers_file.write(f"{t:.2f},{walker_index},{x:.3f},{y:.3f}\n")
            self._row_count += 1
        self._autopilot.advance_to(now)
        self._gimbal.advance_to(now)


def _compute_next_multiple(now: float, period: float) -> float:
    return (math.floor((now + TIME_TOLERANCE_S) / period) + 1) * period
