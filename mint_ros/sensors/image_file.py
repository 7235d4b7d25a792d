"""Read colour and thermal images from files, in the orientation in which a viewer displays them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.sensors.contrast import stretch_contrast
from mint_ros.sensors.decode import ZERO_CELSIUS_K
from mint_ros.sensors.thermal_decoder import OUTLIER_PERCENT, PLAUSIBLE_RANGE_C, mark_saturated_pixels


def read_colour_image(path: Path) -> Array:
    """Return (h, w, 3) uint8 RGB pixels. Raise InputError if `path` is not an image."""
    pixels = _read_pixels(path)
    if pixels.ndim == 3:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), posinf=0.0).clip(min=0)
    # Cameras store 10 to 16 bits in a 16-bit file, and floating-point files range from 0 to 1.
    max_value = float(values.max())
    white = 1 if pixels.dtype.kind == "f" and max_value <= 1 else 2 ** max(int(max_value).bit_length(), 8) - 1
    return np.repeat(np.rint(values * (255 / white)).astype(np.uint8)[..., None], 3, axis=2)


def read_thermal_image(path: Path) -> Array:
    """Return (h, w) float32 degrees Celsius, or uint8 intensities if the file holds no temperatures.

    A floating-point file is in degrees Celsius, and a 16-bit one in 0.01 K, if that gives plausible temperatures.
    A false-colour image is converted to its luminance. Raises InputError if `path` is not an image.
    """
    pixels = _read_pixels(path)
    if pixels.dtype == np.uint8:
        return np.array(Image.fromarray(pixels).convert("L"))
    values = pixels.astype(np.float32)
    if not np.isfinite(values).any():
        raise InputError(f"{path}: the image has no finite pixel value. Export it again")
    celsius = values if pixels.dtype.kind == "f" else values / 100 - np.float32(ZERO_CELSIUS_K)
    low_c, high_c = np.percentile(celsius[np.isfinite(celsius)], (OUTLIER_PERCENT, 100 - OUTLIER_PERCENT))
    is_plausible = high_c >= PLAUSIBLE_RANGE_C[0] and low_c <= PLAUSIBLE_RANGE_C[1]
    return mark_saturated_pixels(celsius) if is_plausible else stretch_contrast(values)


def _read_pixels(path: Path) -> Array:
    """Return (h, w, 3) uint8 RGB pixels on a black background, or the (h, w) values of a file with over 8 bits."""
    try:
        if path.suffix.lower() == ".npy":
            return _read_array(path)
        with Image.open(path) as stored_image:
            image = ImageOps.exif_transpose(stored_image)
        if image.mode[0] in "IF":
            return np.array(image)
        background = Image.new("RGBA", image.size, "black")
        return np.array(Image.alpha_composite(background, image.convert("RGBA")).convert("RGB"))
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: unrecognised image format. Save it as JPEG, PNG or TIFF") from None
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{path}: cannot read the image ({reason}). Pass a complete image file") from None


def _read_array(path: Path) -> Array:
    """Return the image in a .npy file. Raise ValueError unless it is (h, w) numbers or (h, w, 3) uint8."""
    with path.open("rb") as file:
        pixels = np.lib.format.read_array(file)
    is_rgb = pixels.shape[2:] == (3,) and pixels.dtype == np.uint8
    if not pixels.size or not (is_rgb or (pixels.ndim == 2 and pixels.dtype.kind in "uif")):
        raise ValueError(f"expected (h, w) numbers or (h, w, 3) uint8, not {pixels.shape} {pixels.dtype}")
    return pixels
