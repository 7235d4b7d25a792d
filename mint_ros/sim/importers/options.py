"""The options of `mint-ros import`. Fast to import."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class ImportOptions(BaseModel):
    """None selects a value automatically."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    people: int = Field(default=2, ge=0, le=100, description="the number of missing people")
    seed: int = Field(default=0, ge=0, le=2**32, description="selects their positions and poses")
    home: tuple[float, float] | None = None  # m, in the source frame
    battery_s: float | None = Field(
        default=None, ge=1, le=7200, description="the flight time (default: from the floor area, at least 600)"
    )
    height_m: float | None = Field(
        default=None,
        ge=2,
        le=30,
        description="the scenario's height (default: 2.8 for a map, else the top storey's ceiling)",
    )
    unknown: Literal["solid", "free"] | None = Field(
        default=None, description="map: what unknown cells become (default: solid)"
    )
    units: Literal["m", "cm", "mm", "ft", "in"] | None = Field(
        default=None, description="mesh: its length unit (default: inferred)"
    )
    up: Literal["y", "z"] | None = Field(default=None, description="mesh: its vertical axis (default: inferred)")
    ground_z: float | None = Field(
        default=None, description="mesh, IFC: the ground floor's height in the file, in m (default: detected)"
    )
    margin_m: float | None = Field(
        default=None, ge=0, le=50, description="mesh, IFC: the width of open ground around the building (default: 2)"
    )
