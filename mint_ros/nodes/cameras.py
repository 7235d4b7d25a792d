"""Converts between a Frame and the images and camera_info of the four camera streams."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from mint_ros.core.geometry import Array
from mint_ros.core.thermal_parameters import ThermalParameters
from mint_ros.messages import Frame, Picture
from mint_ros.nodes.message_conversion import make_header, to_seconds, to_uint8_array
from mint_ros.sensors import decode
from mint_ros.sensors.frame_synchronizer import FrameSynchronizer
from mint_ros.sensors.thermal_decoder import ThermalDecoder

OPTICAL_FRAME = "camera_optical_frame"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stream:
    """One camera's topics, pixel encoding and decoder."""

    field: str  # of Frame
    topic: str
    info_topic: str
    encoding: str
    decode: Callable[[Any], Array]

    def encode_image(self, frame: Frame) -> Image | None:
        """Return this stream's image of `frame` as a ROS message, or None if the frame has none."""
        frame_image = getattr(frame, self.field)
        if frame_image is None:
            return None
        element_type, _ = decode.ENCODING_LAYOUTS[self.encoding]
        pixels = np.ascontiguousarray(
            frame_image.pixels if isinstance(frame_image, Picture) else frame_image, dtype=f"<{element_type}"
        )
        return Image(
            header=make_header(frame.t, OPTICAL_FRAME),
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding=self.encoding,
            step=pixels[0].nbytes,
            data=to_uint8_array(pixels.tobytes()),
        )

    def encode_camera_info(self, frame: Frame) -> CameraInfo | None:
        """Return the intrinsics of this stream's image of `frame`, or None if the frame has none."""
        frame_image = getattr(frame, self.field)
        if frame_image is None:
            return None
        camera = frame_image.camera
        return CameraInfo(
            header=make_header(frame.t, OPTICAL_FRAME),
            width=camera.width,
            height=camera.height,
            distortion_model="plumb_bob",
            d=[0.0] * 5,
            k=np.array([camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1], float),
            r=np.eye(3).ravel(),
            p=np.array([camera.fx, 0, camera.cx, 0, 0, camera.fy, camera.cy, 0, 0, 0, 1, 0], float),
        )


COLOUR = Stream("colour", "camera/color/image_raw", "camera/color/camera_info", "rgb8", decode.decode_colour)
THERMAL = Stream("thermal", "camera/thermal/image_raw", "camera/thermal/camera_info", "32FC1", decode.decode_thermal)
CONFIDENCE = Stream(
    "confidence", "camera/depth/confidence", "camera/depth/camera_info", "mono8", decode.decode_confidence
)
DEPTH = Stream("depth", "camera/depth/image_raw", "camera/depth/camera_info", "32FC1", decode.decode_depth)
STREAMS = (COLOUR, THERMAL, CONFIDENCE, DEPTH)
# To be remapped. Under image_transport's own names, a driver would send every image twice.
COMPRESSED = {"camera/color/compressed": COLOUR, "camera/depth/compressed": DEPTH}


def format_thermal_key(name: str) -> str:
    """Return the vehicle file's key for a field of ThermalParameters."""
    return f"cameras.thermal.{name}"


class FrameAssembler:
    """Assembles camera messages, which may arrive in any order, into frames."""

    def __init__(self, resolve_topic: Callable[[str], str] = str, thermal: ThermalParameters | None = None) -> None:
        """Create an assembler.

        Args:
            resolve_topic: Returns the name that a topic is remapped to.
            thermal: Describes a driver's thermal images. Without it, they are in the units of the mission's topics.
        """
        self.errors: dict[str, str] = {}  # by field of Frame: why the stream's latest image was rejected
        self._resolve_topic = resolve_topic
        self._thermal_decoder = ThermalDecoder(
            thermal or ThermalParameters(), format_thermal_key, is_verified=thermal is None
        )
        self._calibration_errors: dict[str, str] = {}
        self._calibrations: dict[str, decode.CameraCalibration] = {}
        self._images: list[tuple[Stream, float, Array]] = []
        self._synchronizer = FrameSynchronizer()

    def add_message(self, topic: str, message: Image | CompressedImage | CameraInfo) -> None:
        """Buffer a message. Raise ValueError if it is invalid."""
        if isinstance(message, CameraInfo):
            self._add_camera_info(topic, message)
        else:
            stream = COMPRESSED.get(topic) or next(stream for stream in STREAMS if stream.topic == topic)
            self._add_image(stream, message)

    def pop_frames(self) -> list[Frame]:
        """Remove and return the complete frames. An image whose camera_info has not been received is dropped."""
        for stream, t, pixels in self._images:
            try:
                image = decode.undistort_image(pixels, self._get_calibration(stream, pixels))
                self._synchronizer.add_image(stream.field, t, image)
                self.errors.pop(stream.field, None)
            except ValueError as error:
                self.errors[stream.field] = str(error)
                log.warning("Ignored an image on %s: %s", self._resolve_topic(stream.topic), error)
        self._images.clear()
        return self._synchronizer.pop_frames()

    def _add_camera_info(self, topic: str, message: CameraInfo) -> None:
        try:
            self._calibrations[topic] = decode.parse_calibration(message, rectified=self._is_rectified(topic))
        except ValueError as error:
            self._calibration_errors[topic] = str(error)
            raise

    def _add_image(self, stream: Stream, message: Image | CompressedImage) -> None:
        t, decode_image = to_seconds(message.header.stamp), stream.decode
        if stream is THERMAL:
            t, decode_image = t - self._thermal_decoder.parameters.delay_s, self._thermal_decoder.decode_image
        try:
            self._images.append((stream, t, decode_image(message)))
        except ValueError as error:
            self.errors[stream.field] = str(error)
            raise

    def _get_calibration(self, stream: Stream, pixels: Array) -> decode.CameraCalibration:
        if stream is THERMAL and (calibration := self._thermal_decoder.make_calibration(pixels)):
            return calibration
        if (topic := stream.info_topic) in self._calibrations:
            return self._calibrations[topic]
        cause = self._calibration_errors.get(topic, f"no CameraInfo has been received on {self._resolve_topic(topic)}")
        raise ValueError(f"{cause}. Without one, set {format_thermal_key('fov_deg')}" if stream is THERMAL else cause)

    def _is_rectified(self, info_topic: str) -> bool:
        sources = {stream.topic: stream for stream in STREAMS} | COMPRESSED
        return any(
            "_rect" in self._resolve_topic(name)
            for name, source_stream in sources.items()
            if source_stream.info_topic == info_topic
        )
