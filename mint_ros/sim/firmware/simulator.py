"""The simulated drone with a real one's interfaces: a MAVLink autopilot, cameras, and visual-inertial odometry."""

import math

import numpy as np

from mint_ros.messages import (
    ArmOrder,
    Battery,
    Frame,
    GimbalCommand,
    GimbalState,
    Odometry,
    Stage,
    VehicleState,
    VisualOdometry,
)
from mint_ros.platforms.mavlink.connection import PORT_FILE
from mint_ros.platforms.mavlink.frames import YawTransform
from mint_ros.settings import Settings
from mint_ros.sim.camera_mount import MountedSimulator
from mint_ros.sim.firmware.firmware_models import FIRMWARES
from mint_ros.sim.scenario import Scenario


class FirmwareSimulator(MountedSimulator):
    """Receives setpoints only over MAVLink.

    With a scripted operator, it publishes `ArmOrder` once the link is ready.
    """

    listens = (VehicleState, GimbalCommand)  # type: ignore[assignment]
    says = (VisualOdometry, GimbalState, Frame, ArmOrder)  # type: ignore[assignment]

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        super().__init__(scenario, settings)
        self.firmware = FIRMWARES[settings.autopilot]()
        (settings.out / PORT_FILE).write_text(f"{self.firmware.connection.udp_port}\n")
        # The odometry frame starts at the drone's arbitrary pose at power-on.
        rng = np.random.default_rng([settings.seed, 3])
        self._vio_frame = YawTransform(rng.uniform(-math.pi, math.pi), rng.uniform(-5, 5, 3))
        self._has_scripted_operator = not settings.has_human_operator
        self._is_ready = False

    def receive(self, message: object) -> None:
        if isinstance(message, VehicleState):
            self._is_ready = message.stage is Stage.READY
        elif isinstance(message, GimbalCommand):
            super().receive(message)

    def step(self, now: float) -> list[object]:
        self._autopilot.set_setpoint(self.firmware.compute_setpoint(now, self._autopilot.is_flying))
        messages = [
            self._to_driver_message(message) for message in super().step(now) if not isinstance(message, Battery)
        ]
        self.firmware.send_telemetry(self.get_ground_truth(now), self._autopilot.battery_fraction)
        if self._is_ready and self._has_scripted_operator:
            self._is_ready = False
            messages.append(ArmOrder(now))
        return messages

    def close(self) -> None:
        super().close()
        self.firmware.connection.close()

    def _to_driver_message(self, message: object) -> object:
        return (
            VisualOdometry(**vars(self._vio_frame.transform_pose(message)))
            if isinstance(message, Odometry)
            else message
        )
