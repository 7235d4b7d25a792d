"""A platform of your own: a simulated drone with first-order velocity response, exact odometry and no collisions.

PYTHONPATH=examples mint-ros fly config/small_room.yaml --platform new_platform:KinematicDrone
PYTHONPATH=examples mint-ros campaign config/small_room.yaml --platform auto,new_platform:KinematicDrone
"""

import math
from collections.abc import Iterator

import numpy as np

from mint_ros.component import Component
from mint_ros.core.geometry import REST_PITCH_RAD, wrap_angle
from mint_ros.messages import Battery, Frame, GimbalCommand, GimbalState, Odometry, Setpoint
from mint_ros.settings import Settings
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.sensors import Sensors
from mint_ros.sim.truth_writer import TruthWriter

REST_HEIGHT_M = 0.1
TIME_CONSTANT_S, MAX_ACCELERATION_MPS2 = 0.15, 3.0
STEPS_PER_FRAME = 4


class KinematicDrone(Component):
    """It takes the map frame to be the scenario's, which is the case unless `--brief` is given."""

    is_simulated = True
    listens = (Setpoint, GimbalCommand)
    says = (Odometry, GimbalState, Battery, Frame)
    period_s = 0.05

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        self._position, self._velocity = np.array([*scenario.home.at, REST_HEIGHT_M]), np.zeros(3)
        self._yaw, self._pitch = math.radians(scenario.home.yaw_deg), REST_PITCH_RAD
        self._setpoint = Setpoint(0.0, np.zeros(3), 0.0)
        self._battery_s, self._is_colour_enabled = scenario.battery_s, False
        self._sensors = Sensors(scenario, settings.seed)
        self._truth_writer = TruthWriter(settings.out)  # a campaign scores the mission from this file

    def receive(self, message: object) -> None:
        if isinstance(message, Setpoint):
            self._setpoint = message
        elif isinstance(message, GimbalCommand):
            self._pitch = message.pitch

    def set_colour_enabled(self, is_enabled: bool) -> None:
        self._is_colour_enabled = is_enabled

    def step(self, now: float) -> Iterator[object]:
        acceleration = (self._setpoint.velocity - self._velocity) / TIME_CONSTANT_S
        acceleration /= max(float(np.linalg.norm(acceleration)) / MAX_ACCELERATION_MPS2, 1.0)
        self._velocity = self._velocity + acceleration * self.period_s
        self._velocity[2] = max(self._velocity[2], (REST_HEIGHT_M - self._position[2]) / self.period_s)
        self._position = self._position + self._velocity * self.period_s
        self._yaw = wrap_angle(self._yaw + self._setpoint.yaw_rate * self.period_s)
        self._truth_writer.write_row(now, self._position, self._yaw, self._pitch)
        yield Odometry(now, self._position, self._velocity, self._yaw)
        yield GimbalState(now, self._pitch)
        if round(now / self.period_s) % STEPS_PER_FRAME == 0:
            yield Battery(now, max(0.0, 1 - now / self._battery_s))
            yield self._sensors.frame(
                self._position, self._yaw, pitch=self._pitch, t=now, colour=self._is_colour_enabled
            )

    def close(self) -> None:
        self._sensors.close()
        self._truth_writer.close()
