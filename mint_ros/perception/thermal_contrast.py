"""The temperatures at which a body differs from its background in a thermal image."""

from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array

SKIN_C = 34.0
COLD_CASUALTY_C = 24.0  # the clothing of a hypothermic person, in a room that is nearly as warm
MIN_HEATING_RATIO = 0.27  # clothing is at least this fraction of the way from the room's temperature to SKIN_C
MIN_CONTRAST_C = 3.5  # furniture and walls differ by less
MIN_HOT_C, MIN_HOT_CONTRAST_C = 50.0, 12.0  # no body is this hot
SAMPLE_STRIDE_PX = 8


@dataclass(frozen=True)
class ThermalThresholds:
    """The thresholds of one thermal image, in degrees Celsius."""

    cool_c: float  # a colder pixel may be a body in a hot room; -inf if bodies are not cooler than the room
    warm_c: float  # a warmer pixel may be a body
    hot_c: float  # a hotter pixel is a fire, or a surface that one heats

    @property
    def has_contrast(self) -> bool:
        """Whether even a cold casualty is above `warm_c`."""
        return self.warm_c <= COLD_CASUALTY_C


def compute_thresholds(celsius: Array, depth: Array) -> ThermalThresholds:
    """Return the thresholds for the (h, w) image `celsius`, whose median is the background.

    Pixels that are NaN, or out of range in the aligned `depth` like the sky, are not background.
    """
    sample = celsius[::SAMPLE_STRIDE_PX, ::SAMPLE_STRIDE_PX]
    is_measured = np.isfinite(sample)
    is_near = is_measured & (depth[::SAMPLE_STRIDE_PX, ::SAMPLE_STRIDE_PX] != np.inf)
    values = np.sort(sample[is_near if is_near.any() else is_measured])
    if not len(values):
        return ThermalThresholds(-np.inf, np.inf, np.inf)
    background_c = float(values[len(values) // 2])
    clothing_c = min(background_c + MIN_HEATING_RATIO * (SKIN_C - background_c), COLD_CASUALTY_C)
    # The background of a view of a fire is hot too, so the coolest fifth is the reference for hot rooms.
    room_c = float(values[len(values) // 5])
    return ThermalThresholds(
        room_c - MIN_CONTRAST_C if room_c > COLD_CASUALTY_C + MIN_CONTRAST_C else -np.inf,
        max(clothing_c, min(background_c, room_c + MIN_CONTRAST_C) + MIN_CONTRAST_C),
        max(MIN_HOT_C, room_c + MIN_HOT_CONTRAST_C),
    )
