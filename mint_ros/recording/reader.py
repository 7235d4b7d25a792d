"""Convert a bag into views: synchronised images, and their camera pose."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.core.options import format_flag
from mint_ros.messages import Frame, Picture
from mint_ros.perception.view import View
from mint_ros.recording.bag import Bag
from mint_ros.recording.bag_index import IMAGE_TYPES, BagIndex
from mint_ros.recording.depth_registration import register_depth
from mint_ros.recording.options import MapOptions
from mint_ros.recording.transforms import invert_transforms
from mint_ros.sensors import decode
from mint_ros.sensors.thermal_decoder import ThermalDecoder
from mint_ros.sensors.thermal_registration import register_thermal

# Maximum stamp difference from a depth image. Colour and thermal images are registered by their own poses.
TOLERANCES_S = {"colour": 0.25, "thermal": 0.06, "confidence": 0.002}
DECODERS = {
    "colour": decode.decode_colour,
    "depth": decode.decode_depth,
    "confidence": decode.decode_confidence,
}
MAX_ORIGIN_DISTANCE_M = 2000.0  # beyond this, float32 is too coarse for splats
# A frame is skipped if both its interval and its pose change (m and rad) from the previous frame are smaller.
MIN_FRAME_INTERVAL_S, MIN_POSE_CHANGE = 0.15, 0.03


@dataclass(frozen=True)
class FrameIndices:
    """The images of one view, as message indices on each field's topic."""

    t: float
    images: dict[str, int]


class Recording:
    """A bag with its topics, calibration and poses resolved. Raises InputError if they cannot be."""

    def __init__(self, path: Path, options: MapOptions) -> None:
        self.bag, self._depth_scale = Bag(path), options.depth_scale
        self.bag_index = BagIndex(self.bag, options)
        self.streams = self.bag_index.select_streams()
        self.thermal_decoder = ThermalDecoder(
            options.get_thermal_parameters(), lambda name: format_flag(f"thermal_{name}")
        )
        names_without_info = ("confidence", "thermal") if options.thermal_fov_deg else ("confidence",)
        self.calibrations = {
            name: self.bag_index.find_calibration(s)
            for name, s in self.streams.items()
            if name not in names_without_info
        }
        self._stamps = {name: np.array(stream.stamps) for name, stream in self.streams.items()}
        self.poses = {name: self.bag_index.compute_poses(self.streams[name]) for name in ("colour", "depth")}
        if thermal := self.streams.get("thermal"):
            self._stamps["thermal"] -= options.thermal_delay_s
            self.poses["thermal"] = self.bag_index.compute_thermal_poses(
                thermal, self.streams["colour"], self._stamps["thermal"]
            )
        self._has_pose = {name: np.isfinite(poses.sum(axis=(1, 2))) for name, poses in self.poses.items()}
        start_position = self.poses["depth"][self._has_pose["depth"]][0, :3, 3]
        self.origin = np.round(start_position) * (np.abs(start_position).max() > MAX_ORIGIN_DISTANCE_M)
        for poses in self.poses.values():
            poses[:, :3, 3] -= self.origin
        self.held_out = list(range(0, len(self.poses["colour"]), options.hold_out)) if options.hold_out else []
        self.frame_indices = self._select_frames()
        self._decode_errors: dict[tuple[str, int], str] = {}
        if not any("colour" in indices.images for indices in self.frame_indices):
            raise self.bag_index.make_error(
                f"no colour image{' that is not held out' * bool(self.held_out)} has a pose and a depth image within "
                f"{TOLERANCES_S['colour']} s. Stamp colour, depth and poses with the same clock"
            )

    def read_views(self, frame_indices: Sequence[FrameIndices]) -> Iterator[tuple[FrameIndices, View]]:
        """Yield the view of each of `frame_indices`. Only the images of incomplete views are buffered."""
        names_by_topic = {stream.topic: name for name, stream in self.streams.items()}
        frames_by_image = defaultdict(list)
        for indices in frame_indices:
            for image in indices.images.items():
                frames_by_image[image].append(indices)
        counts: Counter[str] = Counter()
        pending_messages: dict[int, dict[str, Any]] = defaultdict(dict)
        for topic, _, message in self.bag.read_messages(
            lambda topic, message_type: topic in names_by_topic and message_type in IMAGE_TYPES
        ):
            name = names_by_topic[topic]
            for indices in frames_by_image.pop((name, counts[name]), ()):
                pending_messages[id(indices)][name] = message
                if len(pending_messages[id(indices)]) == len(indices.images) and (
                    view := self._decode_view(indices, pending_messages.pop(id(indices)))
                ):
                    yield indices, view
            counts[name] += 1
            if not frames_by_image:
                return

    def correct_colour_camera(self, camera: Pinhole, offset_m: Array) -> None:
        """Replace the colour camera's intrinsics, and translate its poses by (2,) `offset_m` in its optical frame."""
        self.calibrations["colour"] = replace(self.calibrations["colour"], camera=camera)
        poses = self.poses["colour"]
        poses[:, :3, 3] += poses[:, :3, :2] @ offset_m

    def get_decode_error(self, name: str, image_index: int) -> str:
        """Return why an image of the stream `name` failed to decode; an empty string if it has not."""
        return self._decode_errors.get((name, image_index), "")

    def list_decode_errors(self) -> list[str]:
        """Return, per topic, how many of the images read so far failed to decode, and the reason."""
        counts = Counter((self.streams[name].topic, reason) for (name, _), reason in self._decode_errors.items())
        return [
            f"{count} images on {topic} were left out: {reason}" for (topic, reason), count in counts.most_common(3)
        ]

    def list_warnings(self) -> list[str]:
        """Return warnings about the bag's data that is missing from the map."""
        warnings = [
            f"{path} {read_error}; only its whole messages were used"
            for path, read_error in self.bag.read_errors.items()
        ]
        for name, has_pose in self._has_pose.items():
            if not has_pose.all():
                warnings.append(f"{(~has_pose).sum()} of {len(has_pose)} {name} images have no pose, and were left out")
        if self._unpaired_count:
            warnings.append(
                f"{self._unpaired_count} colour images have no depth image from the same time, and were left out"
            )
        if self.origin.any():
            warnings.append(
                f"the poses are far from their origin, so all results are relative to {self.origin.tolist()}"
            )
        return warnings + self.list_decode_errors()

    def _select_frames(self) -> list[FrameIndices]:
        stamps = self._stamps
        matches = {
            name: _find_nearest_stamps(stamps[name], stamps["depth"], TOLERANCES_S[name])
            for name in stamps.keys() & TOLERANCES_S
        }
        depth_of_colour = _find_nearest_stamps(stamps["depth"], stamps["colour"], TOLERANCES_S["colour"])
        self._unpaired_count = int((depth_of_colour < 0).sum())
        held_out_depth_indices = set(depth_of_colour[self.held_out].tolist())
        frame_indices: list[FrameIndices] = []
        last_depth_indices: dict[frozenset[str], int] = {}  # for each set of matched streams
        for depth_index in np.flatnonzero(self._has_pose["depth"]).tolist():
            images = {
                name: int(matched_indices[depth_index])
                for name, matched_indices in matches.items()
                if matched_indices[depth_index] >= 0
            }
            colour_index = images.get("colour")
            if colour_index is not None and not (
                depth_of_colour[colour_index] == depth_index and self._has_pose["colour"][colour_index]
            ):
                del images["colour"]
            if "thermal" in images and not self._has_pose["thermal"][images["thermal"]]:
                del images["thermal"]
            t, last_index = stamps["depth"][depth_index], last_depth_indices.get(frozenset(images))
            if last_index is not None and abs(t - stamps["depth"][last_index]) < MIN_FRAME_INTERVAL_S:  # noqa: SIM102
                if np.abs(self.poses["depth"][depth_index] - self.poses["depth"][last_index]).max() < MIN_POSE_CHANGE:
                    continue
            if depth_index not in held_out_depth_indices:
                last_depth_indices[frozenset(images)] = depth_index
                frame_indices.append(FrameIndices(float(t), images | {"depth": depth_index}))
        return frame_indices

    def _decode_view(self, indices: FrameIndices, messages: dict[str, Any]) -> View | None:
        images: dict[str, Any] = {}
        for name, message in messages.items():
            try:
                images[name] = self._decode_image(name, message)
            except ValueError as error:
                self._decode_errors[name, indices.images[name]] = str(error)
        if "depth" not in images:
            return None
        depth = Picture(images["depth"].pixels * np.float32(self._depth_scale), images["depth"].camera)
        has_confidence = "confidence" in images and images["confidence"].camera == depth.camera
        confidence, pose = (
            images["confidence"].pixels if has_confidence else None,
            self.poses["depth"][indices.images["depth"]],
        )
        if "colour" in images:
            depth_pose, pose = pose, self.poses["colour"][indices.images["colour"]]
            depth, confidence = register_depth(depth, confidence, invert_transforms(pose) @ depth_pose)
        frame = Frame(indices.t, depth, confidence, images.get("thermal"), images.get("colour"))
        if frame.thermal:
            frame = register_thermal(frame, invert_transforms(pose) @ self.poses["thermal"][indices.images["thermal"]])
        return View(frame, pose)

    def _decode_image(self, name: str, message: Any) -> Picture:
        """Return the undistorted image for the field `name` of Frame. Raise ValueError if it is invalid."""
        if name == "thermal":
            pixels = self.thermal_decoder.decode_image(message)
            calibration = self.thermal_decoder.make_calibration(pixels) or self.calibrations[name]
        else:
            pixels, calibration = DECODERS[name](message), self.calibrations.get(name, self.calibrations["depth"])
        return decode.undistort_image(pixels, calibration)


def _find_nearest_stamps(stamps: Array, times: Array, tolerance_s: float) -> Array:
    """Return for each of (n,) `times` the index of the nearest of (m,) `stamps`, or -1 beyond `tolerance_s`."""
    order = np.argsort(stamps, kind="stable")
    nearest = order[np.searchsorted((stamps[order][1:] + stamps[order][:-1]) / 2, times)]
    return np.where(np.abs(stamps[nearest] - times) <= tolerance_s, nearest, -1)
