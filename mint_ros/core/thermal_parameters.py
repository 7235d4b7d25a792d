"""The properties of a thermal camera that its messages do not state. The vehicle file and `mint-ros map` share them."""

from typing import Annotated, Literal

from pydantic import Field

from mint_ros.core.yaml_file import StrictModel

MAX_MISALIGNMENT_DEG = 30.0  # pitch or yaw, relative to the colour camera

_FieldOfView = Annotated[float, Field(ge=10, le=150)]
_Translation = Annotated[float, Field(ge=-0.5, le=0.5)]
_Misalignment = Annotated[float, Field(ge=-MAX_MISALIGNMENT_DEG, le=MAX_MISALIGNMENT_DEG)]

TemperatureUnit = Literal["celsius", "kelvin"]
Scale = Annotated[float, Field(gt=0, le=100)]
SaturationC = Annotated[float, Field(ge=60, le=3000)]  # a lower value would turn warm surfaces into fires
FovDeg = tuple[_FieldOfView, _FieldOfView]
PositionM = tuple[_Translation, _Translation, _Translation]
RotationDeg = tuple[Annotated[float, Field(ge=-180, le=180)], _Misalignment, _Misalignment]
DelayS = Annotated[float, Field(ge=0, le=0.15)]


class ThermalParameters(StrictModel):
    """A pixel's temperature in `unit` is `pixel * scale + offset`."""

    unit: TemperatureUnit | None = None  # default: kelvin for 16-bit pixels, celsius for 32FC1
    scale: Scale | None = None  # default: 0.01 for 16-bit pixels without a `unit`, otherwise 1
    offset: float = 0.0
    saturation_c: SaturationC | None = None  # readings at or above it are flames; default: detected from clipping
    fov_deg: FovDeg | None = None  # horizontal and vertical; replaces the CameraInfo
    position_m: PositionM | None = None  # from the colour camera, along its axes: forward, left and up
    rotation_deg: RotationDeg | None = None  # from the colour camera (REP 103): roll, pitch down and yaw left
    delay_s: DelayS = 0.0  # from an image's exposure to its stamp
