"""Convert a thermal driver's images to degrees Celsius, and reject those that cannot be temperatures."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.core.thermal_parameters import TemperatureUnit, ThermalParameters
from mint_ros.sensors import decode

# An image is implausible if all but OUTLIER_PERCENT of its pixels are beyond one end of this range.
PLAUSIBLE_RANGE_C = (-40.0, 60.0)
OUTLIER_PERCENT = 5
ROOM_RANGE_C = (-10.0, 50.0)  # a known conversion is suggested if it gives a median in this range
FLAME_C = 600.0  # assigned to saturated pixels
# Sensor noise makes an image's maximum unique, so one that is this hot and is shared by this many pixels is clipped.
MIN_CLIPPED_C, MIN_CLIPPED_PIXEL_COUNT = 100.0, 9
SATURATION_TOLERANCE_K = 0.01  # for float32 rounding


class Conversion(NamedTuple):
    """A linear map from pixel values to temperatures in `unit`."""

    unit: TemperatureUnit
    scale: float
    offset: float = 0.0

    def to_celsius(self, values: Array) -> Array:
        """Return the temperatures of pixel `values` in degrees Celsius, with the same shape and dtype."""
        return values * self.scale + (self.offset - decode.ZERO_CELSIUS_K * (self.unit == "kelvin"))


KNOWN_CONVERSIONS = (
    Conversion("kelvin", 0.01),  # Lepton, and Boson in high gain
    Conversion("kelvin", 0.02),  # Boson in low gain
    Conversion("kelvin", 0.1),  # Lepton
    Conversion("celsius", 0.1, -100.0),  # Optris
    Conversion("kelvin", 1.0),
    Conversion("celsius", 1.0),
)


class ThermalDecoder:
    """Decodes the images of one camera.

    A fire can fill the view, so hot images are rejected only until one plausible image has verified the unit.
    """

    def __init__(
        self, parameters: ThermalParameters, format_key: Callable[[str], str], *, is_verified: bool = False
    ) -> None:
        """Create a decoder. `format_key` returns the name under which the user sets a field of `parameters`."""
        self.parameters = parameters
        self._is_verified = is_verified
        self._format_key = format_key

    def decode_image(self, image: Any) -> Array:
        """Return (h, w) float32 degrees Celsius, NaN where there is no measurement. Raise ValueError if implausible."""
        values, is_16_bit = decode.decode_thermal_values(image)
        unit, scale = self.parameters.unit, self.parameters.scale
        conversion = Conversion(
            unit or ("kelvin" if is_16_bit else "celsius"),
            scale or (0.01 if is_16_bit and not unit else 1.0),
            self.parameters.offset,
        )
        self._validate_values(values[np.isfinite(values)], conversion)
        return mark_saturated_pixels(conversion.to_celsius(values), self.parameters.saturation_c)

    def make_calibration(self, pixels: Array) -> decode.CameraCalibration | None:
        """Return the calibration that `fov_deg` gives the (h, w) `pixels`, or None if it is not set."""
        fov_deg = self.parameters.fov_deg
        return decode.CameraCalibration(Pinhole.from_fov(pixels.shape[1], len(pixels), fov_deg)) if fov_deg else None

    def _validate_values(self, values: Array, conversion: Conversion) -> None:
        """Raise ValueError unless `conversion` maps the (n,) finite pixel `values` to plausible temperatures."""
        if not values.any():
            raise ValueError("it holds no temperatures: every pixel is 0 or NaN. Check the camera and its driver")
        percentiles = np.percentile(values[:: len(values) // 2000 + 1], (OUTLIER_PERCENT, 50, 100 - OUTLIER_PERCENT))
        low_c, median_c, high_c = conversion.to_celsius(percentiles)
        if high_c >= PLAUSIBLE_RANGE_C[0] and (low_c <= PLAUSIBLE_RANGE_C[1] or self._is_verified):
            self._is_verified = True
            return
        suggestions = [
            f" (perhaps {known.unit}, {known.scale:g} and {known.offset:g})"
            for known in KNOWN_CONVERSIONS
            if ROOM_RANGE_C[0] <= known.to_celsius(percentiles)[1] <= ROOM_RANGE_C[1]
        ]
        # Rounded, so that the log recognises repetitions of the message.
        raise ValueError(
            f"its temperatures are implausible: the median is about {float(f'{median_c:.2g}'):g} °C. Set "
            f"{self._format_key('unit')}, {self._format_key('scale')} and {self._format_key('offset')} to the "
            f"driver's values{suggestions[0] if suggestions else ', and check that its output is radiometric'}"
        )


def mark_saturated_pixels(celsius: Array, saturation_c: float | None = None) -> Array:
    """Return the (h, w) `celsius` with saturated pixels raised to FLAME_C. By default, clipping shows saturation."""
    celsius = np.nan_to_num(celsius, nan=np.nan, neginf=np.nan, posinf=FLAME_C)
    if saturation_c is None:
        max_c = float(np.nanmax(celsius))
        is_clipped = max_c >= MIN_CLIPPED_C and np.count_nonzero(celsius == max_c) >= MIN_CLIPPED_PIXEL_COUNT
        saturation_c = max_c if is_clipped else np.inf
    is_saturated = celsius >= saturation_c - SATURATION_TOLERANCE_K
    celsius[is_saturated] = np.maximum(celsius[is_saturated], FLAME_C)
    return celsius
