"""The rigid 2D transform from a scenario's building frame to the drone's map frame."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mint_ros.core.geometry import Array


@dataclass(frozen=True)
class PlanarTransform:
    """A rotation about the origin, then a translation. Points and vectors are (..., 2) or (..., 3)."""

    angle: float = 0.0  # rad, anticlockwise
    translation: tuple[float, float] = (0.0, 0.0)  # m

    @classmethod
    def from_point_pair(cls, source_point: ArrayLike, target_point: ArrayLike, angle: float) -> "PlanarTransform":
        """Return the transform with rotation `angle` (rad) that maps the (2,) `source_point` to `target_point`."""
        east, north = np.subtract(target_point, cls(angle).rotate_vectors(source_point)).tolist()
        return cls(angle, (east, north))

    @property
    def inverse(self) -> "PlanarTransform":
        """The inverse transform, from the map frame to the building frame."""
        return PlanarTransform.from_point_pair(self.translation, (0, 0), -self.angle)

    def rotate_vectors(self, vectors: ArrayLike) -> Array:
        rotated, cos, sin = np.array(vectors, float), math.cos(self.angle), math.sin(self.angle)
        if self.angle:
            rotated[..., :2] = rotated[..., :2] @ np.array([[cos, sin], [-sin, cos]])
        return rotated

    def transform_points(self, points: ArrayLike) -> Array:
        transformed = self.rotate_vectors(points)
        transformed[..., :2] += self.translation
        return transformed


def get_footprint_corners(low: ArrayLike, high: ArrayLike) -> Array:
    """Return the (4, 2) corners of a box's footprint, anticlockwise."""
    return np.where([(0, 0), (1, 0), (1, 1), (0, 1)], np.asarray(high)[:2], np.asarray(low)[:2])
