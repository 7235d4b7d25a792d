"""Detect the cameras of a vehicle file that contribute no usable image to the frames."""

import math
from collections.abc import Mapping

from mint_ros.messages import Frame
from mint_ros.sensors.frame_synchronizer import TOLERANCE_S

IMAGE_TIMEOUT_S = 2.0  # longer than the shutter calibration of a thermal camera


class CameraMonitor:
    """Tracks when each camera's image was last part of a frame."""

    def __init__(self, topics: Mapping[str, str]) -> None:
        """Create a monitor. `topics` holds each camera's image topic, by its field of Frame."""
        self._topics = dict(sorted(topics.items(), key=lambda item: item[0] != "depth"))  # no frame exists without it
        self._last_image_s = dict.fromkeys(topics, -math.inf)

    @property
    def has_seen_all_cameras(self) -> bool:
        """Whether each camera has delivered at least one usable image."""
        return all(map(math.isfinite, self._last_image_s.values()))

    def add_frame(self, frame: Frame) -> None:
        """Record the images of a frame that is stamped in mission time."""
        self._last_image_s |= {name: frame.t for name in self._topics if getattr(frame, name) is not None}

    def find_fault(self, now: float, decode_errors: Mapping[str, str]) -> str:
        """Return the first camera that has timed out, with the cause and the remedy; an empty string if none has.

        Args:
            decode_errors: Why a camera's latest image was rejected, by its field of Frame.
        """
        for name, topic in self._topics.items():
            if abs(now - self._last_image_s[name]) > IMAGE_TIMEOUT_S:
                expected_stamp = (
                    "with this machine's time" if name == "depth" else f"within {TOLERANCE_S} s of a depth image"
                )
                cause = decode_errors.get(name, f"check that its driver publishes there, stamped {expected_stamp}")
                return f"cameras.{name}: no usable image on {topic}: {cause}"
        return ""
