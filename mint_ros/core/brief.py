"""The mission specification: all input to the drone before the flight. Lengths are in metres."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator, model_validator

from mint_ros.core import airframe
from mint_ros.core.geometry import compute_polygon_signed_distance
from mint_ros.core.yaml_file import StrictModel

FORMAT = 2
READABLE_FORMATS = (1, 2)
MAX_SIDE_M = 300.0
MAX_HEIGHT_M = 30.0
MAX_AREA_M2 = 20_000.0
MAX_PEOPLE = 100
MAX_SHAPES = 100

# Strict, so that `true` is not read as 1.
Coordinate = Annotated[float, Field(strict=True, ge=-1000, le=1000)]
Length = Annotated[float, Field(strict=True, gt=0, le=MAX_SIDE_M)]
Degrees = Annotated[float, Field(strict=True, ge=-360, le=360)]
Side = Annotated[float, Field(strict=True, ge=2, le=MAX_SIDE_M)]
BaseHeight = Annotated[float, Field(strict=True, ge=0, le=MAX_HEIGHT_M)]  # of the supporting surface
Height = Annotated[float, Field(strict=True, ge=airframe.PAD_HEIGHT_M, le=MAX_HEIGHT_M)]


class Home(StrictModel):
    """The landing pad's position, and the drone's initial yaw, anticlockwise from east."""

    at: tuple[Coordinate, Coordinate]
    yaw_deg: Degrees = 0.0


class LastSeen(StrictModel):
    """A circle in which someone was last seen."""

    at: tuple[Coordinate, Coordinate]
    radius: Length
    base_z: BaseHeight = 0.0


class Briefing(StrictModel):
    """What is known of the missing people."""

    text: str = Field(default="", max_length=10_000)
    missing: int | None = Field(default=None, strict=True, ge=0, le=MAX_PEOPLE)
    last_seen: tuple[LastSeen, ...] = Field(default=(), max_length=MAX_PEOPLE)


class NamedArea(StrictModel):
    """A rectangle with the name that the crew knows it by, such as "the paint shop"."""

    unsupported_keys = ("staffed",)

    name: str = Field(min_length=1, max_length=60, pattern=r"^[^\x00-\x1f]+$")
    min: tuple[Coordinate, Coordinate]
    max: tuple[Coordinate, Coordinate]
    base_z: BaseHeight = 0.0

    @model_validator(mode="after")
    def _validate_corner_order(self) -> "NamedArea":
        if self.min[0] >= self.max[0] or self.min[1] >= self.max[1]:
            raise ValueError(f"min {self.min} must be less than max {self.max} in x and y; swap the reversed values")
        return self


class Brief(StrictModel):
    """The search area, which spans [0, size], the pad, the battery and the briefing."""

    unsupported_keys: ClassVar[tuple[str, ...]] = ("floor_plans",)

    format: int = Field(strict=True)
    name: str
    size: tuple[Side, Side, Height]
    home: Home
    battery_s: float = Field(strict=True, gt=0, le=7200)
    briefing: Briefing
    outline: tuple[tuple[Coordinate, Coordinate], ...] = Field(default=(), max_length=MAX_SHAPES)  # a geofence
    entrance: tuple[Coordinate, Coordinate] | None = None  # where rescuers walk in from; the pad when absent
    areas: tuple[NamedArea, ...] = Field(default=(), max_length=MAX_SHAPES)

    @model_validator(mode="before")
    @classmethod
    def _validate_format_version(cls, data: Any) -> Any:
        # Runs first, because a newer format's keys would otherwise be reported as unknown.
        if (
            isinstance(data, dict)
            and isinstance(version := data.get("format"), int)
            and version not in READABLE_FORMATS
        ):
            raise ValueError(
                f"format: is {version}, but this version reads 1 and 2; upgrade mint_ros or write {FORMAT}"
            )
        return data

    @field_validator("name")
    @classmethod
    def _validate_directory_name(cls, name: str) -> str:
        name = unicodedata.normalize("NFC", name)  # macOS decomposes accented letters
        if not re.fullmatch(r"\w([\w .-]{0,58}\w)?", name):
            raise ValueError(
                "must be a directory name; use up to 60 letters, digits and _, with spaces, - and . only inside"
            )
        return name

    @model_validator(mode="after")
    def _validate_search_area(self) -> "Brief":
        if self.size[0] * self.size[1] > MAX_AREA_M2:
            raise ValueError(f"size: the floor is over {MAX_AREA_M2:.0f} square metres; split the search area")
        margin = airframe.PAD_RADIUS_M
        if not all(
            margin <= coordinate <= side - margin for coordinate, side in zip(self.home.at, self.size, strict=False)
        ):
            raise ValueError(f"home.at: is outside or too near an outer wall; move it at least {margin} m inside")
        if self.outline and (
            len(self.outline) < 3 or compute_polygon_signed_distance(self.outline, np.array(self.home.at)) < margin
        ):
            raise ValueError(f"outline: needs at least 3 vertices that enclose home.at by {margin} m; redraw it")
        for index, circle in enumerate(self.briefing.last_seen):
            if not all(
                -circle.radius < coordinate < side + circle.radius
                for coordinate, side in zip(circle.at, self.size[:2], strict=True)
            ):
                raise ValueError(f"briefing.last_seen[{index}].at: the circle is outside the building; move it")
        self._check_base_heights("briefing.last_seen", self.briefing.last_seen)
        self._check_base_heights("areas", self.areas)
        return self

    def _check_base_heights(self, key: str, entries: Sequence[Any]) -> None:
        for index, entry in enumerate(entries):
            if entry.base_z >= self.size[2]:
                raise ValueError(f"{key}[{index}].base_z: is {entry.base_z:g}; set it below size[2], {self.size[2]:g}")
