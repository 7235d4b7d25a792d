"""The interface between the console and the ROS graph, and the message types that only the console uses."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from mint_ros.core.geometry import Array


@dataclass(frozen=True)
class ClockUpdate:
    """The mission clock."""

    t: float


@dataclass(frozen=True)
class VideoFrame:
    """The latest image of one camera."""

    camera: str  # "colour" or "thermal"
    pixels: Array  # as in Frame


class DiagnosticLevel(IntEnum):
    """As in DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


@dataclass(frozen=True)
class NodeHealth:
    """One status of /diagnostics."""

    name: str  # without the namespace
    level: DiagnosticLevel
    text: str


class ConsoleConnection(Protocol):
    """The console's connection to ROS. No method blocks."""

    def start_receiving(self, wake: Callable[[], None]) -> None:
        """Start receiving. `wake` is called from another thread when a latency-sensitive message arrives."""

    def drain_messages(self) -> list[object]:
        """Return the messages received since the last call; for a stream, only the latest."""

    def send_message(self, value: object) -> bool:
        """Publish a message. Return False if its topic has no subscriber."""
