"""The base class of all mission components, which run either as ROS nodes or in lockstep."""

from collections.abc import Iterable
from typing import ClassVar


class Component:
    """Receives messages of the types in `listens`, and publishes those in `says`. It never reads a clock or uses ROS.

    A message is a dataclass; its type selects its topic.
    """

    listens: ClassVar[tuple[type, ...]] = ()
    says: ClassVar[tuple[type, ...]] = ()
    recalls: ClassVar[tuple[type, ...]] = ()  # the message types that `recall` restores from the mission log
    period_s: ClassVar[float] = 0.1
    requires_colour: bool = True  # if False, a Frame is delivered without its colour image

    @property
    def alarms(self) -> tuple[str, ...]:
        """The active alarms, for /diagnostics."""
        return ()

    def receive(self, message: object) -> None:
        """Store a message of a type in `listens`. Processing belongs in `step`."""

    def recall(self, message: object) -> None:
        """Restore state from a logged message of a type in `recalls`, after a node restart or in a resumed flight."""

    def set_colour_enabled(self, is_enabled: bool) -> None:
        """Tell a simulated platform whether any subscriber needs colour images, which are slow to render."""

    def step(self, now: float) -> Iterable[object]:
        """Advance to `now` (s) and return messages of the types in `says`."""
        return ()

    def close(self) -> None:
        """Finalise output files and release workers. Called once, also after an interruption."""
