"""A simulator whose cameras are mounted as in the vehicle file, on a body that rolls and pitches."""

import math
from collections.abc import Callable
from dataclasses import replace

from scipy.spatial.transform import Rotation

from mint_ros.core.geometry import Array, Point
from mint_ros.messages import Odometry
from mint_ros.settings import Settings
from mint_ros.sim import sensors
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.simulator import Simulator


class MountedSensors(sensors.Sensors):
    """Captures each frame at the (4, 4) optical pose that `get_pose` returns."""

    def __init__(self, scenario: Scenario, seed: int, get_pose: Callable[[], Array]) -> None:
        super().__init__(scenario, seed)
        self._get_pose = get_pose

    def _compute_pose(self, position: Array | Point, yaw: float, pitch: float) -> Array:
        return self._get_pose()


class MountedSimulator(Simulator):
    """A simulator whose odometry includes the body's roll and pitch."""

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        super().__init__(scenario, settings)
        self._sensors = MountedSensors(scenario, settings.seed, self.get_camera_pose)

    def get_ground_truth(self, t: float) -> Odometry:
        """Return the vehicle's state in the building frame, without odometry noise, stamped `t`."""
        roll, pitch, yaw = Rotation.from_quat(self._quadrotor._pose[3:], scalar_first=True).as_euler("xyz")
        return Odometry(t, self._quadrotor.position, self._quadrotor.velocity, yaw, roll, pitch)

    def get_camera_pose(self) -> Array:
        return self._mount.compute_camera_pose(self.get_ground_truth(math.nan), self._gimbal.pitch)

    def step(self, now: float) -> list[object]:
        messages, ground_truth = super().step(now), self.get_ground_truth(now)
        return [
            replace(
                message,
                yaw=message.yaw + ground_truth.yaw - self._quadrotor.yaw,
                roll=ground_truth.roll,
                pitch=ground_truth.pitch,
            )
            if isinstance(message, Odometry)
            else message
            for message in messages
        ]
