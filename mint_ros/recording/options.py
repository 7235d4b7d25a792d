"""How a recording is mapped. The defaults suit a bag with one RGB-D camera."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from mint_ros.core import thermal_parameters
from mint_ros.core.options import CommaSeparated


class MapOptions(BaseModel):
    """The options of `mint-ros map`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    hold_out: int | None = Field(
        default=None, ge=2, description="N: exclude colour frames 0, N, 2N... and their depth; render them to views/"
    )
    width: int = Field(
        default=320, ge=16, le=1920, description="the image width of the fit and the held-out views, in pixels"
    )
    rounds: int = Field(default=24, ge=0, le=1000, description="passes over the keyframes after the bag has been read")
    memory_mb: int = Field(
        default=2000, le=256_000, description="the memory limit, in MB; a larger map gets a lower resolution"
    )
    detector: Literal["fused", "neural", "thermal", "none"] = Field(default="fused", description="the person detector")
    colour_topic: str | None = Field(default=None, description="the colour images, if the bag has several")
    depth_topic: str | None = Field(default=None, description="the depth images, if the bag has several")
    thermal_topic: str | None = Field(default=None, description="radiometric images, if not the one named thermal")
    thermal: bool = Field(default=True, description="use the thermal images, if the bag has any")
    thermal_unit: thermal_parameters.TemperatureUnit | None = Field(
        default=None, description="the unit of pixel * scale + offset (default: kelvin if 16-bit, celsius if 32FC1)"
    )
    thermal_scale: thermal_parameters.Scale | None = Field(
        default=None, description="multiplies thermal pixels (default: 0.01 if 16-bit and no unit is given, else 1)"
    )
    thermal_offset: float = Field(default=0.0, description="is added to the scaled thermal pixels")
    thermal_saturation_c: thermal_parameters.SaturationC | None = Field(
        default=None, description="readings at or above this are flames (default: detected from clipping)"
    )
    thermal_fov_deg: Annotated[thermal_parameters.FovDeg | None, CommaSeparated] = Field(
        default=None, description="horizontal,vertical field of view; replaces the thermal camera_info"
    )
    thermal_position_m: Annotated[thermal_parameters.PositionM | None, CommaSeparated] = Field(
        default=None, description="forward,left,up from the colour camera (default: from TF, or else 0,0,0)"
    )
    thermal_rotation_deg: Annotated[thermal_parameters.RotationDeg | None, CommaSeparated] = Field(
        default=None, description="roll,pitch,yaw from the colour camera (default: from TF, or else 0,0,0)"
    )
    thermal_delay_s: thermal_parameters.DelayS = Field(
        default=0.0, description="the time from a thermal image's exposure to its stamp"
    )
    odom_topic: str | None = Field(default=None, description="take poses from this odometry instead of TF")
    camera_pitch: float | None = Field(
        default=None,
        ge=-90,
        le=90,
        description="if TF lacks the camera: it is at the odometry's origin, facing ahead and this many degrees down",
    )
    depth_scale: float = Field(default=1.0, gt=0, description="multiplies depth, for a driver that mislabels its unit")
    keep_calibration: bool = Field(default=False, description="never correct the colour camera's calibration")
    trust_poses: bool = Field(default=False, description="map even if depth and poses disagree")

    @property
    def uses_thermal(self) -> bool:
        """Whether thermal images are read. Only person detection needs them."""
        return self.thermal and self.detector != "none"

    def get_thermal_parameters(self) -> thermal_parameters.ThermalParameters:
        """Return the `thermal_*` options that describe the camera."""
        model = thermal_parameters.ThermalParameters
        return model(**{name: getattr(self, f"thermal_{name}") for name in model.model_fields})
