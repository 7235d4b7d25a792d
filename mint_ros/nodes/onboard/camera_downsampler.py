"""The camera node's component: downsamples a driver's frames to the rate and size that perception expects."""

import logging
import math
from dataclasses import replace

import cv2
import numpy as np

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array, Pinhole
from mint_ros.core.vehicle import load_vehicle
from mint_ros.messages import Frame, Picture
from mint_ros.sensors.thermal_registration import compute_thermal_mount, register_thermal
from mint_ros.settings import Settings

PERIOD_S = 0.19  # slightly under 0.2 s, to tolerate stamp jitter
MAX_PERIOD_S = 0.39  # while waiting for a frame with a slower camera's image
CAMERA_TIMEOUT_S = 1.0  # a camera without an image for this long is not waited for
OPTIONAL_IMAGES = ("thermal", "colour")  # fields of Frame, by priority
MAX_DEPTH_WIDTH_PX, MAX_COLOUR_WIDTH_PX = 220, 848
MAX_FRAME_AGE_S = 1.0

log = logging.getLogger(__name__)


class CameraDownsampler(Component):
    """Publishes at most one frame per PERIOD_S, downsampled and with its thermal image registered to depth.

    A camera that is slower than the depth camera is in only some frames. So it selects the latest frame that has an
    image of the camera that was published longest ago.
    """

    says = (Frame,)

    def __init__(self, brief: Brief, settings: Settings) -> None:
        thermal = load_vehicle(settings.vehicle).cameras.thermal if settings.vehicle else None
        self._thermal_mount = compute_thermal_mount(thermal) if thermal else np.eye(4)
        self._frames: list[Frame] = []
        self._last_published_s = -math.inf
        self._image_received_s = dict.fromkeys(OPTIONAL_IMAGES, -math.inf)
        self._image_published_s = dict.fromkeys(OPTIONAL_IMAGES, -math.inf)

    def receive(self, message: object) -> None:
        if isinstance(message, Frame):
            self._frames.append(message)

    def step(self, now: float) -> list[Frame]:
        frames = [frame for frame in self._frames if abs(now - frame.t) <= MAX_FRAME_AGE_S]
        if len(frames) < len(self._frames):
            log.warning("Ignored a frame that is not stamped with this machine's present time")
        self._frames.clear()
        self._image_received_s |= {name: frame.t for frame in frames for name in _list_optional_images(frame)}
        if (frame := self._select_frame(frames)) is None:
            return []
        self._last_published_s = frame.t
        self._image_published_s |= dict.fromkeys(_list_optional_images(frame), frame.t)
        return [downsample_frame(register_thermal(frame, self._thermal_mount))]

    def _select_frame(self, frames: list[Frame]) -> Frame | None:
        due_frames = [frame for frame in frames if frame.t >= self._last_published_s + PERIOD_S]
        if not due_frames:
            return None
        latest = due_frames[-1]
        active_cameras = [name for name, t in self._image_received_s.items() if latest.t - t <= CAMERA_TIMEOUT_S]
        awaited_camera = min(active_cameras, key=self._image_published_s.__getitem__, default="depth")
        fallback = latest if latest.t >= self._last_published_s + MAX_PERIOD_S else None
        return next((frame for frame in reversed(due_frames) if getattr(frame, awaited_camera)), fallback)


def downsample_frame(frame: Frame) -> Frame:
    """Downsample the depth and colour images. Each depth block keeps its minimum, to preserve thin obstacles."""
    factor = math.ceil(frame.depth.camera.width / MAX_DEPTH_WIDTH_PX)
    depth = Picture(
        np.fmin.reduce(_split_into_blocks(frame.depth.pixels, factor)), _bin_intrinsics(frame.depth.camera, factor)
    )
    confidence = None if frame.confidence is None else _split_into_blocks(frame.confidence, factor).min(axis=0)
    return replace(frame, depth=depth, confidence=confidence, colour=frame.colour and _downsample_colour(frame.colour))


def _list_optional_images(frame: Frame) -> list[str]:
    return [name for name in OPTIONAL_IMAGES if getattr(frame, name)]


def _downsample_colour(image: Picture) -> Picture:
    factor = math.ceil(image.camera.width / MAX_COLOUR_WIDTH_PX)
    camera = _bin_intrinsics(image.camera, factor)
    cropped = image.pixels[: camera.height * factor, : camera.width * factor]
    return Picture(cv2.resize(cropped, (camera.width, camera.height), interpolation=cv2.INTER_AREA), camera)


def _split_into_blocks(pixels: Array, factor: int) -> Array:
    """Return the (factor², h // factor, w // factor) pixels of each block of an (h, w) image."""
    row_count, column_count = (length // factor * factor for length in pixels.shape)
    return np.array([pixels[i:row_count:factor, j:column_count:factor] for i in range(factor) for j in range(factor)])


def _bin_intrinsics(camera: Pinhole, factor: int) -> Pinhole:
    centre = ((camera.cx + 0.5) / factor - 0.5, (camera.cy + 0.5) / factor - 0.5)
    return Pinhole(camera.width // factor, camera.height // factor, camera.fx / factor, camera.fy / factor, *centre)
