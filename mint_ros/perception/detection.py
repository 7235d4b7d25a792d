"""A detector's output for one object in one view."""

from dataclasses import dataclass

from mint_ros.perception.bounding_capsule import MIN_UPRIGHT_HEIGHT_M, BoundingCapsule
from mint_ros.perception.projection import Rect


@dataclass(frozen=True)
class Detection:
    """A 3D detection of an object that may be a person."""

    body: BoundingCapsule
    rect: Rect
    is_fully_visible: bool  # no part is occluded or outside the image
    is_centre_visible: bool  # the visible part certainly contains the body's true centre
    has_depth: bool = True  # otherwise only its bearing is measured
    is_thermal: bool = False  # from the thermal detector
    shape_probability: float | None = None  # of a person, from the shape classifier; None if inconclusive
    neural_probability: float | None = None  # of a person, from the neural detector; None if it has not run
    base_measured: bool = True  # the surface under the body was observed; otherwise `body.base_z` is assumed

    @property
    def is_separate_body(self) -> bool:
        """Whether this cannot be a part of another detection in the same view."""
        is_person_shaped = self.shape_probability is not None and self.shape_probability > 0.5
        has_trunk = self.is_centre_visible or self.body.height > MIN_UPRIGHT_HEIGHT_M
        return self.is_thermal and (self.is_fully_visible or (is_person_shaped and has_trunk))
