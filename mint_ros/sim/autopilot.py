"""A simulated autopilot: setpoint limits, take-off and landing, failsafes and battery drain."""

import math

import numpy as np

from mint_ros.core import airframe
from mint_ros.messages import Setpoint
from mint_ros.sim.quadrotor import TIMESTEP_S, Quadrotor

BRAKE_TIMEOUT_S = 0.5
LAND_TIMEOUT_S = 5.0
HOVER_VELOCITY = np.zeros(3)
DESCENT_VELOCITY = np.array([0.0, 0.0, -0.5])  # m/s


class SimulatedAutopilot:
    """Controls a quadrotor with the latest setpoint. Time starts at 0."""

    def __init__(self, quadrotor: Quadrotor, battery_s: float) -> None:
        self._quadrotor, self._battery_s = quadrotor, battery_s
        self._step_count = self._powered_step_count = self._last_setpoint_step = 0
        self._velocity, self._yaw_rate = HOVER_VELOCITY, 0.0
        self.is_flying = False

    @property
    def battery_fraction(self) -> float:
        """The remaining battery, from 1 down to 0. It drains while the motors run."""
        return max(0.0, 1 - self._powered_step_count * TIMESTEP_S / self._battery_s)

    def set_setpoint(self, setpoint: Setpoint) -> None:
        """Store `setpoint`, clamped to the airframe's limits. A non-finite setpoint is ignored."""
        speed, max_yaw_rate = math.hypot(*setpoint.velocity), math.radians(airframe.MAX_YAW_RATE_DPS)
        if math.isfinite(speed) and math.isfinite(setpoint.yaw_rate):
            scale = airframe.MAX_SPEED_MPS / max(speed, airframe.MAX_SPEED_MPS)
            self._velocity = np.asarray(setpoint.velocity, dtype=np.float64) * scale
            self._yaw_rate = min(max(float(setpoint.yaw_rate), -max_yaw_rate), max_yaw_rate)
            self._last_setpoint_step = self._step_count

    def advance_to(self, now: float) -> None:
        """Simulate the vehicle up to time `now` (s)."""
        while self._step_count < round(now / TIMESTEP_S):
            setpoint_age_s = (self._step_count - self._last_setpoint_step) * TIMESTEP_S
            if setpoint_age_s >= LAND_TIMEOUT_S or self.battery_fraction == 0:
                velocity, yaw_rate = DESCENT_VELOCITY, 0.0
            elif setpoint_age_s >= BRAKE_TIMEOUT_S:
                velocity, yaw_rate = HOVER_VELOCITY, 0.0
            else:
                velocity, yaw_rate = self._velocity, self._yaw_rate
            if velocity[2] > 0:
                self.is_flying = True
            elif self.is_flying and velocity[2] < 0 and self._quadrotor.is_supported:
                self.is_flying = False
            if self.is_flying:
                self._quadrotor.step_powered(velocity, yaw_rate)
                self._powered_step_count += 1
            else:
                self._quadrotor.step_unpowered()
            self._step_count += 1
