"""Convert an image of any range to 8 bits, as a thermal camera's automatic gain does."""

import numpy as np

from mint_ros.core.geometry import Array

CLIPPED_FRACTION = 0.001  # of the pixels, at each end of the range


def stretch_contrast(values: Array, min_span: float = 1e-6) -> Array:
    """Map the (h, w) `values` linearly to uint8. At least `min_span` maps to 255 levels, and NaN maps to 0."""
    finite_values = values[np.isfinite(values)]
    low, high = np.quantile(finite_values, (CLIPPED_FRACTION, 1 - CLIPPED_FRACTION)) if finite_values.size else (0, 0)
    return np.rint(np.nan_to_num((values - low) / max(high - low, min_span)).clip(0, 1) * 255).astype(np.uint8)
