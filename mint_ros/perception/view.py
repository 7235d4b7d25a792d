"""A frame with its camera pose."""

from dataclasses import dataclass

from mint_ros.core.geometry import Array
from mint_ros.messages import Frame


@dataclass(frozen=True)
class View:
    """The input of every mapper and detector."""

    frame: Frame
    pose: Array  # (4, 4) from the optical frame to the world
    ground_z: float = 0.0  # m, of the surface under the drone, which may be furniture or a stair tread
    storey_heights: tuple[float, ...] = (0.0,)  # m, the z of each floor found so far
