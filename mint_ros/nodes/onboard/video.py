"""The video node's component: compresses the colour and thermal images to a bitrate limit."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array
from mint_ros.messages import ColourVideo, Frame, ThermalVideo
from mint_ros.settings import Settings

WIDTHS_PX = (640, 480, 320, 240, 160)
JPEG_PARAMETERS = [cv2.IMWRITE_JPEG_QUALITY, 50, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
COLOUR_HZ = 2.5
THERMAL_BITRATE_FRACTION = 0.3  # of `video_kbps`
THERMAL_STEP_K = 1.0  # finer quantisation would only encode noise
ZERO_CELSIUS_K = 273.15


class VideoEncoder(Component):
    """Sends the largest colour image that sustains `COLOUR_HZ`.

    If even the smallest is too large, it lowers the rate.
    """

    listens = (Frame,)
    says = (ColourVideo, ThermalVideo)

    def __init__(self, brief: Brief, settings: Settings) -> None:
        total_bytes_per_s = settings.video_kbps * 1000 / 8
        self._bytes_per_s = {
            ColourVideo: total_bytes_per_s * (1 - THERMAL_BITRATE_FRACTION),
            ThermalVideo: total_bytes_per_s * THERMAL_BITRATE_FRACTION,
        }
        self._next_send_s = dict.fromkeys(self.says, -math.inf)  # earliest time that respects the bitrate limit
        self._latest_images: dict[type[ColourVideo | ThermalVideo], tuple[float, Array]] = {}

    def receive(self, message: object) -> None:
        if isinstance(message, Frame) and message.colour:
            self._latest_images[ColourVideo] = message.t, message.colour.pixels
        if isinstance(message, Frame) and message.thermal:
            self._latest_images[ThermalVideo] = message.t, message.thermal.pixels

    def step(self, now: float) -> Iterator[object]:
        for video_type in [video_type for video_type in self._latest_images if now >= self._next_send_s[video_type]]:
            (t, pixels), bytes_per_s = self._latest_images.pop(video_type), self._bytes_per_s[video_type]
            data = _encode_jpeg(pixels, bytes_per_s / COLOUR_HZ) if video_type is ColourVideo else _encode_png(pixels)
            self._next_send_s[video_type] = (
                max(self._next_send_s[video_type], now - self.period_s) + len(data) / bytes_per_s
            )
            yield video_type(t, data)


def _encode_jpeg(rgb: Array, max_bytes: float) -> bytes:
    """Encode an (h, w, 3) uint8 RGB image at the largest width that fits `max_bytes`, or else at the smallest."""
    pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    for width in WIDTHS_PX:
        scale = min(width / pixels.shape[1], 1.0)
        resized = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if len(data := cv2.imencode(".jpg", resized, JPEG_PARAMETERS)[1].tobytes()) <= max_bytes:
            break
    return data


def _encode_png(celsius: Array) -> bytes:
    """Encode (h, w) degrees Celsius as 16-bit centikelvin, like radiometric cameras. It saturates at 382 degrees."""
    kelvin = np.round(np.nan_to_num(celsius) / THERMAL_STEP_K) * THERMAL_STEP_K + ZERO_CELSIUS_K
    counts = np.round(kelvin * 100).clip(0, 2**16 - 2).astype(np.uint16)
    return cv2.imencode(".png", counts, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()
