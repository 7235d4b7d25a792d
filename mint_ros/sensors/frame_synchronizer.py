"""Synchronise the images of several cameras into frames, by their stamps."""

from collections import deque
from typing import NamedTuple

from mint_ros.messages import Frame, Picture

TOLERANCE_S = 0.02
MAX_LATENCY_S = 0.18  # of another camera's images, relative to the depth images
MAX_BUFFERED_IMAGES = 32  # covers MAX_LATENCY_S at 90 Hz


class StampedImage(NamedTuple):
    t: float
    image: Picture


class FrameSynchronizer:
    """Builds one frame from each depth image and the other images that have the same stamp.

    A frame waits only for a stream whose last interval predicts another image by that stamp, and for at most
    MAX_LATENCY_S. So a camera that is absent, has failed or is slower than the depth camera adds no latency.
    """

    def __init__(self) -> None:
        self._streams: dict[str, deque[StampedImage]] = {
            name: deque(maxlen=MAX_BUFFERED_IMAGES) for name in ("depth", "confidence", "thermal", "colour")
        }

    def add_image(self, stream: str, t: float, image: Picture) -> None:
        """Buffer an image stamped `t` (s). `stream` is the name of a field of Frame."""
        self._streams[stream].append(StampedImage(t, image))

    def pop_frames(self) -> list[Frame]:
        """Remove and return the complete frames, oldest first."""
        depth_images, frames = self._streams["depth"], []
        while depth_images and not (
            0 <= depth_images[-1].t - depth_images[0].t <= MAX_LATENCY_S and self._is_image_expected(depth_images[0].t)
        ):
            frames.append(self._build_frame(*depth_images.popleft()))
        return frames

    def _is_image_expected(self, t: float) -> bool:
        for name, images in self._streams.items():
            if name != "depth" and len(images) > 1:
                last_s, interval_s = images[-1].t, images[-1].t - images[-2].t
                if last_s < t - TOLERANCE_S and -TOLERANCE_S <= t - (last_s + interval_s) <= MAX_LATENCY_S:
                    return True
        return False

    def _build_frame(self, t: float, depth: Picture) -> Frame:
        confidence = self._find_image_at("confidence", t)
        return Frame(
            t=t,
            depth=depth,
            confidence=confidence.pixels if confidence else None,
            thermal=self._find_image_at("thermal", t),
            colour=self._find_image_at("colour", t),
        )

    def _find_image_at(self, stream: str, t: float) -> Picture | None:
        nearest = min(self._streams[stream], key=lambda image: abs(image.t - t), default=None)
        return nearest.image if nearest and abs(nearest.t - t) <= TOLERANCE_S else None
