"""The geometry that every reader produces."""

from dataclasses import dataclass, field

import numpy as np
import trimesh

from mint_ros.core.geometry import Array
from mint_ros.sim.planar_transform import PlanarTransform

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}


@dataclass(frozen=True)
class Building:
    """Geometry in the scenario's frame: within [0, size], with the ground floor at z = 0.

    The source frame is the file's own, in metres and with z up.
    """

    size: tuple[float, ...]  # (3,)
    scenario_from_source: PlanarTransform
    storey_heights: tuple[float, ...] = (0.0,)  # of each floor, ascending
    boxes: Array = field(default_factory=lambda: np.empty((0, 2, 3)))  # minimum and maximum corners
    mesh: trimesh.Trimesh | None = None
    notes: tuple[str, ...] = ()  # how the file was interpreted, for the user

    @property
    def triangles(self) -> Array:
        return np.empty((0, 3, 3)) if self.mesh is None else self.mesh.triangles
