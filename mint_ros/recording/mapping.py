"""`mint-ros map`: from a recording to splats, a mesh, a floor plan and the people in it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from rich.progress import Progress

from mint_ros.errors import InputError
from mint_ros.mapping.frustum import MAX_DEPTH_M, make_frustum
from mint_ros.mapping.voxel_map import BLOCK_VOXELS, VoxelMap
from mint_ros.perception.depth_filter import remove_speckle
from mint_ros.perception.splats import files, pictures
from mint_ros.perception.splats.keyframes import KeyframeBuffer, get_camera_positions
from mint_ros.perception.splats.trainer import GaussianTrainer, select_rasteriser
from mint_ros.recording import validation
from mint_ros.recording.colour_calibration import calibrate_colour_camera
from mint_ros.recording.floor_plan import write_floor_plan
from mint_ros.recording.options import MapOptions
from mint_ros.recording.people import PeopleSearch
from mint_ros.recording.reader import Recording
from mint_ros.sensors.decode import resize_camera

FORMAT = 1
KEYFRAME_SPACING_M = 0.05
STEPS_PER_KEYFRAME = 6  # while the bag is read
VOXEL_M = 0.1
HEIGHT_RANGE_M = (-0.5, 2.5)  # of the occupancy map, from the floor
# Memory for Python, the libraries and the neural model, independent of the bag. The rest is the map's budget.
LIBRARIES_MB, MODEL_MB, MIN_MAP_MB = 600, 1000, 50
BYTES_PER_PIXEL = 120  # for one training step's rendered image and its gradient
SPLAT_MEMORY_FRACTION, KEYFRAME_MEMORY_FRACTION, OCCUPANCY_MEMORY_FRACTION = 0.55, 0.35, 0.1


class OfflineMapper:
    """The constructor validates the bag and writes nothing; it raises InputError if the map would be wrong."""

    def __init__(self, bag_path: Path, options: MapOptions) -> None:
        self._options = options
        reserved_mb = LIBRARIES_MB + MODEL_MB * (options.detector in ("fused", "neural"))
        reserved_mb += round(BYTES_PER_PIXEL * options.width**2 / 1e6)
        if options.memory_mb < reserved_mb + MIN_MAP_MB:
            raise InputError(
                f"--memory-mb is {options.memory_mb}, and with this --detector and --width it must be at least "
                f"{reserved_mb + MIN_MAP_MB}. Increase it"
            )
        self._budget_bytes = 1e6 * (options.memory_mb - reserved_mb)
        self.recording = Recording(bag_path, options)
        self._warnings: list[str] = []
        self._check_thermal()
        samples, pairs = validation.sample_views(self.recording)
        validation.validate_recording(self.recording, samples, pairs, options)
        floor_z = validation.estimate_floor_height(samples)
        self._floor_z = floor_z or 0.0
        if not options.keep_calibration and (correction := calibrate_colour_camera(self.recording, pairs)):
            self._warnings.append(correction)
        if floor_z is None:
            self._warnings.append(
                "no level floor was seen; the floor plan and detection assume one at z = 0, with z up"
            )
        self._occupancy = self._create_occupancy_map()
        self._people_search = None if options.detector == "none" else PeopleSearch(options.detector, self._floor_z)
        self._keyframes = KeyframeBuffer(
            options.width, KEYFRAME_SPACING_M, KEYFRAME_MEMORY_FRACTION * self._budget_bytes
        )

    def run(self, output_directory: Path, progress: Progress) -> dict[str, Any]:
        """Write all results, and return the contents of `map.json`."""
        summary: dict[str, Any] = {
            "format": FORMAT,
            "topics": {name: stream.topic for name, stream in self.recording.streams.items()},
            "poses": self.recording.bag_index.pose_source,
            "origin": self.recording.origin.tolist(),
            "floor_z": round(self._floor_z, 3),
            "truncated": bool(self.recording.bag.read_errors),
            "colour_camera": asdict(self.recording.calibrations["colour"].camera),
            "colour_frames": len(self.recording.poses["colour"]),
            "detector": self._options.detector,
        }
        try:
            summary |= self._train_splats(output_directory, progress)
            summary |= self._people_search.write_findings(output_directory) if self._people_search else {}
        finally:
            if self._people_search:
                self._people_search.close()
        write_floor_plan(output_directory, self._occupancy, self._floor_z)
        task = progress.add_task("Meshing", total=None)
        from mint_ros.recording.mesh import write_mesh  # loads Open3D

        # The splats have been freed, so the mesh uses their part of the memory budget.
        summary["mesh_voxel_m"] = write_mesh(
            output_directory / "mesh.ply", self._keyframes.items, SPLAT_MEMORY_FRACTION * self._budget_bytes
        )
        progress.update(task, total=1, completed=1)
        if summary["mesh_voxel_m"] is None:
            self._warnings.append("there is no mesh.ply, because too little surface was measured")
        summary["warnings"] = self.recording.list_warnings() + self._warnings
        (output_directory / "map.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        return summary

    def _check_thermal(self) -> None:
        """Raise InputError if the detector would get wrong or no temperatures. Warn of an unused thermal stream."""
        if "thermal" in self.recording.streams:
            validation.validate_thermal(self.recording)
            return
        bag_index = self.recording.bag_index
        unused_streams = [
            f"{stream.topic} ({stream.encoding or 'unreadable'}) holds no temperatures, and is not used. "
            "Record the driver's radiometric output (16UC1, mono16 or 32FC1)"
            for stream in (bag_index.list_thermal_streams() if self._options.uses_thermal else ())
        ]
        if self._options.detector == "thermal":
            remedy = "--thermal-topic" if self._options.thermal else "leave out --no-thermal"
            raise bag_index.make_error(
                unused_streams[0]
                if unused_streams
                else f"there are no thermal images. Use another --detector, or {remedy}"
            )
        self._warnings += unused_streams

    def _train_splats(self, output_directory: Path, progress: Progress) -> dict[str, Any]:
        trainer, keyframes = (
            GaussianTrainer(SPLAT_MEMORY_FRACTION * self._budget_bytes, select_rasteriser()),
            self._keyframes.items,
        )
        frame_indices, epoch_count = self.recording.frame_indices, self._options.rounds
        try:
            for _, view in progress.track(
                self.recording.read_views(frame_indices), len(frame_indices), description="Mapping"
            ):
                filtered_view = remove_speckle(view)
                self._occupancy.integrate_frame(filtered_view.frame, make_frustum(filtered_view))
                if self._people_search:
                    self._people_search.update(filtered_view)
                if keyframe := self._keyframes.add_view(view):
                    trainer.add_keyframe(keyframe)
                    for _ in range(STEPS_PER_KEYFRAME):
                        trainer.train_online_step(keyframes)
            for _ in progress.track(
                trainer.train_epochs(keyframes, epoch_count), epoch_count * len(keyframes), description="Refining"
            ):
                pass
        finally:  # an interrupted run saves its partial result
            files.save_splats(output_directory, trainer.splats, get_camera_positions(keyframes))
        camera, rendered_indices = resize_camera(self.recording.calibrations["colour"].camera, self._options.width), []
        for index in self.recording.held_out:
            if np.isfinite(pose := self.recording.poses["colour"][index]).all():
                (output_directory / "views").mkdir(exist_ok=True)
                Image.fromarray(pictures.render_image(trainer.splats, camera, pose)).save(
                    output_directory / "views" / f"{index}.png"
                )
                rendered_indices.append(index)
        return {"keyframes": len(keyframes), "splats": len(trainer.splats), "held_out": rendered_indices}

    def _create_occupancy_map(self) -> VoxelMap:
        """Create a voxel map that covers the camera's range, with larger voxels if it would exceed its
        memory budget.
        """
        trajectory = self.recording.poses["depth"][:, :2, 3]
        max_range_m = 1.5 * MAX_DEPTH_M  # the range at an image's corners exceeds their depth
        low = np.append(np.floor(np.nanmin(trajectory, axis=0) - max_range_m), self._floor_z + HEIGHT_RANGE_M[0])
        high = np.append(np.nanmax(trajectory, axis=0) + max_range_m, self._floor_z + HEIGHT_RANGE_M[1])
        for resolution in (VOXEL_M, 2 * VOXEL_M, 4 * VOXEL_M):
            block_shape = np.ceil((high - low) / resolution / BLOCK_VOXELS)
            if np.prod(block_shape * BLOCK_VOXELS) <= OCCUPANCY_MEMORY_FRACTION * self._budget_bytes:
                return VoxelMap(low, tuple(block_shape.astype(int).tolist()), resolution)
        raise self.recording.bag_index.make_error(
            f"the poses span {np.max(high - low):.0f} m, which is too much for --memory-mb {self._options.memory_mb}. "
            "Check that they are in metres and do not jump, or increase --memory-mb"
        )
