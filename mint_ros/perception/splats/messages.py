"""Render requests to the splat mapper, and its replies.

Angles are radians: yaw anticlockwise from east, pitch upward.
"""

from dataclasses import dataclass

from mint_ros.core.geometry import Box, Point
from mint_ros.perception.splats.keyframes import Keyframe


@dataclass(frozen=True)
class PoseRequest:
    """Render this pose. It replaces a request with the same `id` that is still waiting."""

    id: str  # chosen by the requester; the reply repeats it
    position: Point
    yaw: float
    pitch: float
    width: int = 480  # px; the aspect ratio is 4:3


@dataclass(frozen=True)
class PlaceRequest:
    """Render this box from the best available viewpoint."""

    id: str
    place: Box
    width: int = 480


@dataclass(frozen=True)
class SplatView:
    """The reply to either request, with the pose that was used."""

    id: str
    position: Point
    yaw: float
    pitch: float
    picture: bytes  # JPEG; empty if the box has not been observed


@dataclass(frozen=True)
class WorkerJob:
    """Sent from the mapper to its worker process, never on a topic; the reply is a tuple of SplatView."""

    new_keyframes: tuple[Keyframe, ...]
    retained_stamps: frozenset[float]  # of the keyframes that have not been evicted
    requests: tuple[PoseRequest | PlaceRequest, ...]
    save: bool
