"""A brief that is being edited. Positions are metres east and north of the home position."""

from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from mint_ros.core.brief import FORMAT, Brief
from mint_ros.core.geometry import compute_polygon_signed_distance
from mint_ros.errors import InputError

Point2D = tuple[float, float]
ENTRANCE_TOLERANCE_M = 1.0  # a click on the outline often falls just outside it


@dataclass(frozen=True)
class BriefDraft:
    """The geometry drawn in the editor."""

    outline: tuple[Point2D, ...] = ()
    entrance: Point2D | None = None
    last_seen: tuple[tuple[Point2D, float], ...] = ()  # centres and radii
    areas: tuple[tuple[str, Point2D, Point2D], ...] = ()  # names, south-west and north-east corners

    def build_brief(
        self, *, name: str, text: str, missing: int | None, battery_s: float, height_m: float, yaw_deg: float
    ) -> Brief:
        """Build the brief, whose origin is the south-west corner of the outline's bounds. Raises InputError."""
        if len(self.outline) < 3:
            raise InputError("outline: drag a rectangle round the pad and the place to search, or tap its corners")
        if (
            self.entrance
            and compute_polygon_signed_distance(self.outline, np.array(self.entrance)) < -ENTRANCE_TOLERANCE_M
        ):
            raise InputError("entrance: is outside the outline; move it, or widen the outline")
        origin = np.min(self.outline, axis=0)
        size = np.max(self.outline, axis=0) - origin

        def to_map_frame(position: Point2D) -> list[float]:
            return (position - origin).tolist()

        circles = [{"at": to_map_frame(centre), "radius": radius} for centre, radius in self.last_seen]
        content = {
            "format": FORMAT,
            "name": name.strip(),
            "size": [*size.tolist(), height_m],
            "home": {"at": to_map_frame((0.0, 0.0)), "yaw_deg": yaw_deg},
            "battery_s": battery_s,
            "briefing": {"text": text, "missing": missing, "last_seen": circles},
            "outline": [to_map_frame(corner) for corner in self.outline],
            "entrance": self.entrance and np.clip(to_map_frame(self.entrance), 0, size).tolist(),
            "areas": [
                {"name": name, "min": to_map_frame(low), "max": to_map_frame(high)} for name, low, high in self.areas
            ],
        }
        try:
            return Brief.model_validate(content)
        except ValidationError as error:
            first_error = error.errors()[0]
            message = first_error["msg"].removeprefix("Value error, ")
            if message.startswith("home.at"):
                message = "outline: must go round the pad, with a metre to spare; redraw it"
            raise InputError(": ".join([*map(str, first_error["loc"][:1]), message])) from None
