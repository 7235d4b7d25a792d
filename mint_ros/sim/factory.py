"""Creates the simulated platform that the settings select, without importing the other backends."""

from mint_ros.component import Component
from mint_ros.platforms.plugin import PLATFORM_ROLE
from mint_ros.settings import AUTO_PLATFORM, Settings
from mint_ros.sim.scenario import Scenario


def create_simulator(scenario: Scenario, settings: Settings) -> Component:
    """Create the simulator node's component: the `platform` plugin, or that for `sim`, `autopilot` and `vehicle`."""
    if settings.platform != AUTO_PLATFORM:
        name = settings.platform
    elif settings.sim == "isaac":
        name = "mint_ros.sim.isaac:IsaacSimulator"
    elif settings.autopilot != "none":
        name = "mint_ros.sim.firmware.simulator:FirmwareSimulator"
    elif settings.vehicle:
        name = "mint_ros.sim.camera_mount:MountedSimulator"
    else:
        name = "mint_ros.sim.simulator:Simulator"
    return PLATFORM_ROLE.load_class(name)(scenario, settings)
