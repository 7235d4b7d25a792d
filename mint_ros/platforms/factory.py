"""Creates the vehicle node's platform. Only the selected class is imported, since pymavlink is optional."""

from typing import Any

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.platforms.plugin import REAL_PLATFORM_ROLE
from mint_ros.settings import AUTO_PLATFORM, Settings

MAVLINK_PLATFORM = "mint_ros.platforms.mavlink.mavlink_platform:MavlinkPlatform"


def load_vehicle_class(settings: Settings) -> Any:
    """Return the class of the `platform` plugin, or by default that of the MAVLink link. Raise InputError."""
    return REAL_PLATFORM_ROLE.load_class(MAVLINK_PLATFORM if settings.platform == AUTO_PLATFORM else settings.platform)


def create_vehicle(brief: Brief, settings: Settings) -> Component:
    """Create the vehicle node's component."""
    return load_vehicle_class(settings)(brief, settings)
