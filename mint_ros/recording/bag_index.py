"""The first pass over a bag: its cameras, the stamps of their images, and their poses."""

import array
import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.core.thermal_parameters import MAX_MISALIGNMENT_DEG
from mint_ros.errors import InputError
from mint_ros.recording.bag import TF_TYPES, Bag
from mint_ros.recording.options import MapOptions
from mint_ros.recording.transforms import (
    TransformHistory,
    TransformTree,
    invert_transforms,
    normalize_frame_id,
    stamp_to_seconds,
)
from mint_ros.sensors import decode
from mint_ros.sensors.thermal_registration import compute_thermal_mount

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE, ODOMETRY_TYPE = "sensor_msgs/msg/CameraInfo", "nav_msgs/msg/Odometry"
DRONE_CAMERA_FRAME = "camera_optical_frame"  # the drone's camera, whose mount is known
BODY_FROM_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # REP 103
SCALAR_ENCODINGS = ("32FC1", *decode.UINT16_ENCODINGS)


@dataclass
class ImageStream:
    """One topic of images."""

    topic: str
    frame: str
    encoding: str = ""  # empty if none could be decompressed
    stamps: "array.array[float]" = field(default_factory=lambda: array.array("d"))  # s, in the order recorded

    @property
    def base_topic(self) -> str:
        """The topic without image_transport's suffix."""
        return re.sub(r"/(compressed|compressedDepth)$", "", self.topic)

    def add_image(self, t: float, message: Any) -> None:
        """Record the image's stamp `t` (s), and its encoding if that is still unknown."""
        self.stamps.append(t)
        with contextlib.suppress(ValueError):
            self.encoding = self.encoding or decode.get_encoding(message)


class BagIndex:
    """An index of a bag's topics. Each method raises InputError if the bag lacks the requested data."""

    def __init__(self, bag: Bag, options: MapOptions) -> None:
        self._bag, self._options = bag, options
        self._streams: dict[str, ImageStream] = {}
        self._camera_infos: dict[str, Any] = {}
        self._odometry: dict[str, TransformHistory] = {}
        self._tree = TransformTree()
        self.pose_source = ""
        types = (*IMAGE_TYPES, INFO_TYPE, ODOMETRY_TYPE, *TF_TYPES)
        for topic, message_type, message in bag.read_messages(lambda _, message_type: message_type in types):
            self._index_message(topic, message_type, message)

    def select_streams(self) -> dict[str, ImageStream]:
        """Return the streams to map from, keyed by their field of Frame."""
        options = self._options
        thermal_streams = self.list_thermal_streams()
        other_streams = [s for s in self._streams.values() if s not in thermal_streams and "confidence" not in s.topic]
        image_streams = [s for s in other_streams if s.encoding in decode.COLOUR_CHANNELS]
        scalar_streams = [s for s in other_streams if s.encoding in SCALAR_ENCODINGS]
        colour_streams = [s for s in image_streams if s.encoding != "mono8"] or [
            s for s in image_streams if "depth" not in s.topic
        ]
        depth_streams = [s for s in scalar_streams if "depth" in s.topic.lower()] or scalar_streams
        selected = {
            "depth": self._select_stream("depth", depth_streams, options.depth_topic),
            "colour": self._select_stream("colour", colour_streams, options.colour_topic),
        }
        if options.uses_thermal and (
            options.thermal_topic or any(s.encoding in SCALAR_ENCODINGS for s in thermal_streams)
        ):
            selected["thermal"] = self._select_stream(
                "thermal", [s for s in thermal_streams if s.encoding in SCALAR_ENCODINGS], options.thermal_topic
            )
        confidence = self._streams.get(_get_sibling_topic(selected["depth"], "confidence"))
        return selected | (
            {"confidence": confidence} if confidence and confidence.encoding in ("mono8", "8UC1") else {}
        )

    def list_thermal_streams(self) -> list[ImageStream]:
        """Return the streams of thermal cameras, radiometric or not."""
        return [
            stream
            for stream in self._streams.values()
            if "thermal" in stream.topic.lower() or _matches_topic(stream, self._options.thermal_topic)
        ]

    def find_calibration(self, stream: ImageStream) -> decode.CameraCalibration:
        """Return the calibration from the sibling camera_info topic of `stream`, or else from one with its frame."""
        alternative = ", or give --thermal-fov-deg" if stream in self.list_thermal_streams() else ""
        sibling_topics = [
            name
            for name in (f"{stream.base_topic}/camera_info", _get_sibling_topic(stream, "camera_info"))
            if name in self._camera_infos
        ]
        names = sibling_topics[:1] or [
            name
            for name, info in self._camera_infos.items()
            if normalize_frame_id(info.header.frame_id) == stream.frame
        ]
        try:
            distinct = {
                decode.parse_calibration(self._camera_infos[name], rectified="_rect" in stream.topic) for name in names
            }
        except ValueError as error:
            raise self.make_error(f"{stream.topic} has no usable calibration: {error}{alternative}") from None
        if len(distinct) != 1:
            raise self.make_error(
                f"{stream.topic} has no calibration: there is no {_get_sibling_topic(stream, 'camera_info')}, and "
                f"{'several' if distinct else 'no other'} camera_info for the frame {stream.frame!r}. "
                f"Record that topic{alternative}"
            )
        return distinct.pop()

    def compute_poses(self, stream: ImageStream) -> Array:
        """Return (n, 4, 4) camera-to-world transforms (m), one for each image; NaN where unknown."""
        times, chain = np.array(stream.stamps), self._tree.get_chain(stream.frame)
        root, poses = self._tree.get_root(stream.frame), self._tree.interpolate_poses(stream.frame, times)
        connected_odometry = {
            topic: history for topic, history in self._odometry.items() if self._tree.get_root(history.child) == root
        }
        # If the TF chain is dynamic, use odometry only if its child is the chain's root, as for a body with a gimbal.
        root_odometry = {
            t: history
            for t, history in connected_odometry.items()
            if history.child == root or not any(e.is_dynamic for e in chain)
        }
        has_tf_motion = any(history.is_dynamic for history in chain) or (
            not self._odometry and not all(history.static for history in chain)
        )
        if has_tf_motion and not root_odometry and not self._options.odom_topic:
            source, histories = f"TF ({root} to {stream.frame})", chain
        else:
            source = self._select_odometry_topic(stream, root_odometry or self._odometry)
            odometry = self._odometry[source]
            mount = (
                invert_transforms(self._tree.interpolate_poses(odometry.child, times)) @ poses
                if source in connected_odometry
                else None
            )
            poses = odometry.interpolate_poses(times) @ (
                self._compute_default_mount(stream, source) if mount is None else mount
            )
            histories = [odometry, *chain]
        if np.isnan(poses).any(axis=(1, 2)).all():
            spans = [
                f"{e.child}: {_format_time_range(e.samples[:, 0])}"
                for e in histories
                if e.is_dynamic or not len(e.samples)
            ]
            raise self.make_error(
                f"{source} has no pose at the time of any image on {stream.topic} ({_format_time_range(times)}; "
                f"poses of {', '.join(spans)}). Stamp the images and the poses with the same clock"
            )
        if self.pose_source not in ("", source) and self.pose_source.split()[:2] != source.split()[:2]:
            raise self.make_error(
                f"no transform joins the frames of colour and depth ({stream.frame!r}). Record /tf_static"
            )
        self.pose_source = self.pose_source or source
        return poses

    def compute_thermal_poses(self, thermal: ImageStream, colour: ImageStream, times: Array) -> Array:
        """Return the thermal camera's (n, 4, 4) camera-to-world transforms (m) at (n,) `times` (s); NaN where unknown.

        Its mount is from the options, or else from TF, or else that of the colour camera.
        """
        parameters, tree = self._options.get_thermal_parameters(), self._tree
        colour_poses = self.compute_poses(replace(thermal, frame=colour.frame, stamps=array.array("d", times)))
        is_in_tf = tree.get_root(thermal.frame) == tree.get_root(colour.frame)
        if parameters.position_m or parameters.rotation_deg or not is_in_tf:
            return colour_poses @ compute_thermal_mount(parameters)
        mounts = invert_transforms(tree.interpolate_poses(colour.frame, times)) @ tree.interpolate_poses(
            thermal.frame, times
        )
        if (mounts[:, 2, 2] < np.cos(np.radians(MAX_MISALIGNMENT_DEG)) ** 2).any():  # the limit in both pitch and yaw
            raise self.make_error(
                f"by TF, the frame {thermal.frame!r} of {thermal.topic} is not aligned with {colour.frame!r}. "
                "Stamp the images with an optical frame (z ahead, y down), or give --thermal-position-m and "
                "--thermal-rotation-deg"
            )
        return colour_poses @ mounts

    def make_error(self, text: str) -> InputError:
        """Return an error that names the bag and its read errors, which may be the cause."""
        error_notes = "".join(
            f". Note that {path.name} {read_error}" for path, read_error in self._bag.read_errors.items()
        )
        return InputError(f"{self._bag.path}: {text}{error_notes}")

    def _index_message(self, topic: str, message_type: str, message: Any) -> None:
        if message_type in TF_TYPES:
            self._tree.add_message(message, static=topic.endswith("tf_static"))
            return
        t, frame = stamp_to_seconds(message.header.stamp), normalize_frame_id(message.header.frame_id)
        if message_type == INFO_TYPE:
            self._camera_infos[topic] = message
        elif message_type == ODOMETRY_TYPE:
            history = self._odometry.setdefault(
                topic, TransformHistory(frame, normalize_frame_id(message.child_frame_id))
            )
            history.add_sample(t, message.pose.pose.position, message.pose.pose.orientation)
        else:
            self._streams.setdefault(topic, ImageStream(topic, frame)).add_image(t, message)

    def _select_stream(self, role: str, candidates: list[ImageStream], requested_topic: str | None) -> ImageStream:
        option = f"--{role}-topic"
        if requested_topic:
            candidates = [stream for stream in self._streams.values() if _matches_topic(stream, requested_topic)]
        # A compressed copy of a raw topic is the same camera.
        candidates = [
            s for s in candidates if s.base_topic == s.topic or all(o.topic != s.base_topic for o in candidates)
        ]
        if len(candidates) > 1:
            raise self.make_error(
                f"several topics could be {role}: {_format_streams(candidates)}. Choose one with {option}"
            )
        if not candidates:
            problem = (
                f"{option} is {requested_topic}, which has no images"
                if requested_topic
                else f"there are no {role} images"
            )
            encodings = ", ".join(decode.COLOUR_CHANNELS if role == "colour" else SCALAR_ENCODINGS)
            raise self.make_error(
                f"{problem}. Its image topics are: {_format_streams(self._streams.values()) or 'none'}. "
                f"Record {role} ({encodings}), or name its topic with {option}"
            )
        if len(stamps := candidates[0].stamps) > 1 and min(stamps) == max(stamps):
            raise self.make_error(
                f"all images on {candidates[0].topic} have the same stamp. Make the driver set header.stamp"
            )
        return candidates[0]

    def _select_odometry_topic(self, stream: ImageStream, candidates: dict[str, TransformHistory]) -> str:
        if requested_topic := self._options.odom_topic:
            topics = [topic for topic in self._odometry if topic.strip("/") == requested_topic.strip("/")]
            if not topics:
                raise self.make_error(
                    f"--odom-topic is {requested_topic}, but its odometry is: {', '.join(self._odometry) or 'none'}"
                )
            return topics[0]
        if len(candidates) > 1:
            raise self.make_error(
                f"several topics could give poses: {', '.join(candidates)}. Choose one with --odom-topic"
            )
        if not candidates:
            raise self.make_error(
                f"there are no poses: no odometry, and no moving transform on /tf above the camera's frame "
                f"{stream.frame!r}. Record /tf and /tf_static, or nav_msgs/Odometry"
            )
        return next(iter(candidates))

    def _compute_default_mount(self, stream: ImageStream, source: str) -> Array:
        """Return the (4, 4) transform from the camera to the odometry's child frame, for a bag whose TF lacks it."""
        pitch = self._options.camera_pitch
        if pitch is None and stream.frame != DRONE_CAMERA_FRAME:
            raise self.make_error(
                f"the camera has no pose: no transform joins its frame {stream.frame!r} to "
                f"{self._odometry[source].child!r}, which {source} follows. Record /tf_static, or give --camera-pitch"
            )
        pitch_rotation = Rotation.from_euler(
            "y", airframe.CAMERA_PITCH_DOWN_DEG if pitch is None else pitch, degrees=True
        )
        mount = np.eye(4)
        mount[:3, :3] = pitch_rotation.as_matrix() @ BODY_FROM_OPTICAL
        return mount


def _matches_topic(stream: ImageStream, topic: str | None) -> bool:
    return topic is not None and topic.strip("/") in (stream.topic.strip("/"), stream.base_topic.strip("/"))


def _get_sibling_topic(stream: ImageStream, name: str) -> str:
    return re.sub(r"[^/]*$", name, stream.base_topic, count=1)


def _format_streams(streams: Iterable[ImageStream]) -> str:
    return ", ".join(f"{stream.topic} ({stream.encoding or 'unreadable'})" for stream in streams)


def _format_time_range(times: Array) -> str:
    return f"{times.min():.1f} to {times.max():.1f} s" if len(times) else "none valid"
