"""The perception node's component: turns frames and odometry into maps and tracks."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mint_ros.component import Component
from mint_ros.core import airframe
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array
from mint_ros.flight.collision_monitor import compute_max_stoppable_speed
from mint_ros.localization.pose_filter import FILTERED_NOISE_M, PoseFilter
from mint_ros.mapping.grid import CellGrid
from mint_ros.mapping.mapper import Mapper
from mint_ros.messages import FloorMap, Frame, GimbalState, MapUpdate, Odometry, Surroundings, Track, Tracks
from mint_ros.perception import colour_flame_detection
from mint_ros.perception.colour_fire_tracking import update_fires_from_colour
from mint_ros.perception.depth_filter import remove_speckle
from mint_ros.perception.drift import DriftEstimator
from mint_ros.perception.fire import MAX_DRIFT_M, FireMap
from mint_ros.perception.people import PeopleFinder
from mint_ros.perception.pose_buffer import PoseBuffer
from mint_ros.perception.track_candidate import DEFAULT_KEEP_OUT_M
from mint_ros.perception.track_merging import merge_tracks
from mint_ros.perception.traversed_path import TraversedPath
from mint_ros.perception.view import View
from mint_ros.settings import Settings

MIN_SPEED_LIMIT_MPS = 0.4  # lets the drone return home even if the detector has stopped
BODY_TOLERANCE_M = 0.1  # by which a person's keep-out may shrink to exclude the drone's earlier trajectory
MAP_PERIOD_S = 0.39  # every second frame at 5 Hz
FLOOR_MAP_PERIOD_S = 1.19


class Perception(Component):
    """Maps the building and tracks the people in it."""

    listens = (Frame, Odometry, GimbalState)
    says = (Surroundings, MapUpdate, FloorMap, Tracks)
    recalls = (MapUpdate, Tracks)
    period_s = 0.05

    def __init__(self, brief: Brief, settings: Settings) -> None:
        self._radius_m = settings.radius_m
        self._mapper = Mapper(brief, settings.radius_m)
        self._fire_map = FireMap()
        self._traversed_path = TraversedPath()
        self._people_finder = PeopleFinder(settings)
        self._pose_filter = PoseFilter()
        self._drift_estimator = DriftEstimator(jitter_m=FILTERED_NOISE_M)
        self._pose_buffer = PoseBuffer(settings)
        self._has_thermal = settings.thermal
        self._last_search_position: Array | None = None  # the camera's position in the newest view searched for people
        self._mapped_s = self._projected_s = -np.inf
        self._restored_grid: CellGrid | None = None
        self._prior_fire_capsules, self._prior_person_capsules = (
            np.empty((0, 7), np.float32),
            np.empty((0, 7), np.float32),
        )
        self._prior_tracks: tuple[Track, ...] = ()
        self.requires_colour = self._people_finder.requires_colour

    def receive(self, message: object) -> None:
        self._pose_buffer.add_message(self._pose_filter.update(message) if isinstance(message, Odometry) else message)

    def recall(self, message: object) -> None:
        """Restore a message that this node published before a restart or a battery change."""
        match message:
            case MapUpdate():
                self._restored_grid = self._restored_grid or CellGrid(
                    self._mapper.grid.size, self._mapper.grid.resolution
                )
                self._restored_grid.apply_update(message)
                self._prior_fire_capsules, self._prior_person_capsules = np.split(
                    message.keep_out, [len(message.fires)]
                )
                self._drift_estimator = DriftEstimator(message.shift, FILTERED_NOISE_M)
            case Tracks():
                self._prior_tracks = message.tracks

    def step(self, now: float) -> Iterable[object]:
        if self._restored_grid:
            self._mapper.restore(self._restored_grid)
            self._restored_grid = None
        view = None
        for odometry_view in self._pose_buffer.pop_views():
            view = self._process_view(odometry_view)
        if view is None:
            return
        t, mapper, shift = view.frame.t, self._mapper, self._drift_estimator.shift
        fire_capsules = self._traversed_path.shrink_capsules(
            self._fire_map.get_keep_out_capsules(), self._fire_map.radius_uncertainties
        )
        extra_radius_m = max(self._radius_m - airframe.RADIUS_M, 0.0)
        fire_capsules[:, 6] += extra_radius_m + (0.0 if self._has_thermal else colour_flame_detection.EXTRA_MARGIN_M)
        fire_capsules = _add_unmatched(fire_capsules, self._prior_fire_capsules)
        person_capsules = self._traversed_path.shrink_capsules(
            self._people_finder.get_keep_out_capsules(), BODY_TOLERANCE_M
        )
        keep_out = np.concatenate([fire_capsules, _add_unmatched(person_capsules, self._prior_person_capsules)])
        origin, resolution, voxels, points = mapper.extract_local_map(view.pose[:3, 3])
        state = mapper.smoke.in_smoke, view.ground_z, shift, self._radius_m, self._compute_speed_limit(view)
        yield Surroundings(t, origin, resolution, voxels, points, keep_out, *state)
        if t - self._mapped_s < MAP_PERIOD_S:
            return
        self._mapped_s, fires = t, fire_capsules[:, [0, 1, 2, 6]]
        yield Tracks(t, merge_tracks(self._prior_tracks, self._people_finder.tracks), self._people_finder.alarms)
        update = mapper.make_update(t, fires, keep_out, shift)
        if t - self._projected_s >= FLOOR_MAP_PERIOD_S:
            self._projected_s = t
            yield FloorMap(t, update.resolution, update.storey_heights, *mapper.projector.project(), fires, shift)
        yield update

    def close(self) -> None:
        self._people_finder.close()

    def _compute_speed_limit(self, view: View) -> float:
        """Return the maximum speed (m/s) at which the drone can stop for a person just beyond the searched range."""
        if self._last_search_position is None:  # so that a detector that never succeeds also slows the drone
            self._last_search_position = view.pose[:3, 3]
        distance_m = math.dist(self._last_search_position, view.pose[:3, 3])
        speed = compute_max_stoppable_speed(self._people_finder.range_m - DEFAULT_KEEP_OUT_M - distance_m)
        return min(max(speed, MIN_SPEED_LIMIT_MPS), airframe.MAX_SPEED_MPS)

    def _process_view(self, view: View) -> View:
        """Run the mapper and the detectors on a view in the odometry frame. Returns it in the map frame."""
        mapper, frame = self._mapper, view.frame if self._has_thermal else replace(view.frame, thermal=None)
        ground_z = mapper.grid.get_ground_z(view.pose[:3, 3] + self._drift_estimator.shift)
        view = self._drift_estimator.correct_pose(
            remove_speckle(View(frame, view.pose, ground_z, tuple(mapper.grid.storey_heights.tolist())))
        )
        mapper.integrate_view(view, self._drift_estimator.shift)
        self._traversed_path.add_position(view.pose[:3, 3])
        if self._has_thermal:
            self._fire_map.update(view)
        else:
            update_fires_from_colour(self._fire_map, view, self._people_finder.pop_flame_results())
        for searched_view in self._people_finder.update(view):
            mapper.mark_searched(searched_view)
            self._last_search_position = searched_view.pose[:3, 3]
        return view


def _add_unmatched(measured: Array, prior: Array) -> Array:
    """Return the (n, 7) `measured` capsules (m, map frame), and the `prior` ones that have not been measured again."""
    if not len(prior):
        return measured
    offsets = (prior[:, None, :3] + prior[:, None, 3:6] - measured[:, :3] - measured[:, 3:6]) / 2
    is_match = (np.linalg.norm(offsets, axis=2) < MAX_DRIFT_M) & (measured[:, 6] > 0.8 * prior[:, None, 6])
    return np.concatenate([measured, prior[~is_match.any(axis=1)]], dtype=np.float32)
