"""The protocols of a platform plugin, which stands for the drone, and its loader."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Protocol

from mint_ros.component import Component
from mint_ros.core.plugins import PluginRole
from mint_ros.core.vehicle import load_mount
from mint_ros.errors import InputError
from mint_ros.messages import ArmOrder, Battery, Frame, GimbalCommand, GimbalState, Odometry, Setpoint, VehicleState
from mint_ros.settings import AUTO_PLATFORM, Settings


class Platform(Protocol):
    """A Component that listens to Setpoint, and says Odometry, Battery and Frame, all in the brief's map frame.

    With a camera mount that tilts, as the default one does, it also listens to GimbalCommand and says GimbalState.
    """

    # If True, it is constructed with `(scenario, settings)`, and each step advances the mission clock by `period_s`.
    # If False, it is a RealPlatform.
    is_simulated: ClassVar[bool]

    def receive(self, message: object) -> None:
        """Store a command."""

    def step(self, now: float) -> Iterable[object]:
        """Advance to `now` (s), and return the new measurements."""


class RealPlatform(Platform, Protocol):
    """A real drone, constructed with `(brief, settings)`. It also listens to ArmOrder and says VehicleState.

    It publishes no Odometry and ignores setpoints until it is armed. If it does not say Frame, the camera node reads
    the topics of the vehicle file.
    """

    @property
    def armed(self) -> bool:
        """Whether the motors run. After `end_flight`, the node keeps stepping until this is False."""

    def request_arming(self) -> str:
        """Start arming. Return the reason for a rejection, or an empty string on success."""

    def end_flight(self) -> None:
        """Land if the drone is flying, and reject all later arm commands."""


PLATFORM_ROLE = PluginRole(
    "platform", "mint_ros.platforms", Platform, ("scenario or brief", "settings"), reserved_names=(AUTO_PLATFORM,)
)
REAL_PLATFORM_ROLE = replace(PLATFORM_ROLE, protocol=RealPlatform)


def check_platform(settings: Settings) -> None:
    """Raise InputError if the plugin `settings.platform` is incomplete, or conflicts with `sim` or `autopilot`."""
    if (name := settings.platform) == AUTO_PLATFORM:
        return
    platform_class = PLATFORM_ROLE.load_class(name)
    if not issubclass(platform_class, Component):
        raise InputError(f"platform: {name!r} has no base class mint_ros.component.Component. Derive it from that.")
    _check_mode(platform_class, settings)
    if settings.sim == "none":
        REAL_PLATFORM_ROLE.load_class(name)
    if defects := _find_component_defects(platform_class, settings):
        raise InputError(f"platform: {name!r} has no {' and no '.join(defects)}. See {__name__}.")


def _check_mode(platform_class: Any, settings: Settings) -> None:
    """Raise InputError unless `is_simulated` agrees with `sim`, so that a real drone never follows simulated time."""
    if not platform_class.is_simulated and settings.sim != "none":
        raise InputError(f"platform: {settings.platform!r} is a real drone. Set `sim` to none, or use another.")
    if platform_class.is_simulated and (settings.sim, settings.autopilot) != ("mujoco", "none"):
        raise InputError(f"platform: {settings.platform!r} is a simulator. Leave out `sim` and `autopilot`.")


def _find_component_defects(platform_class: type[Component], settings: Settings) -> list[str]:
    """Describe each message type that `platform_class` lacks, and each method that it leaves as Component's no-op."""
    is_real, has_gimbal = settings.sim == "none", load_mount(settings.vehicle).tilts
    inputs = [Setpoint, *[ArmOrder] * is_real, *[GimbalCommand] * has_gimbal]
    outputs = [Odometry, Battery, VehicleState if is_real else Frame, *[GimbalState] * has_gimbal]
    return [
        *["method receive(message)"] * (platform_class.receive is Component.receive),
        *["method step(now)"] * (platform_class.step is Component.step),
        *(f"{item.__name__} in `listens`" for item in inputs if item not in platform_class.listens),
        *(f"{item.__name__} in `says`" for item in outputs if item not in platform_class.says),
    ]
