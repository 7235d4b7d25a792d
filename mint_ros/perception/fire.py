"""Locate fires and compute their keep-out volumes."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.fire_evidence import FireEvidence
from mint_ros.perception.flame_fitting import FlameSphere, fit_sphere, fit_sphere_to_cone, fit_sphere_to_outline
from mint_ros.perception.projection import compute_depth_noise, compute_world_rays, resample_depth
from mint_ros.perception.segmentation import segment_by_depth
from mint_ros.perception.view import View

MIN_FLAME_C = 300.0
MIN_HOT_SURFACE_C = 70.0  # a surface this hot may have flames right behind it
MARGIN_M = 0.35
PLUME_HEIGHT_M = 1.5  # upward extension of the keep-out, so that the drone does not fly over flames
DRIFT_RATE = 0.003  # of odometry, as a fraction of the distance flown
MAX_DRIFT_M = 0.6
MAX_FLAME_WIDTH_M = 3.2  # of one fire's flames
OCCLUDED_FLAME_RADIUS_M = 0.75  # assumed: the largest fire's lethal radius extends twice this beyond the heated surface
MAX_SAMPLES = 50  # surface points, and tangent rays, in one fit
MIN_HALF_ANGLE_SINE = math.sin(math.radians(12))  # smaller flames are more than twice their lethal radius away
MAX_OUTLINE_RATIO = 2.0  # of the radius from the outline of flames to the radius fitted to their depth
MAX_CONTRADICTED_COUNT = 200  # removed fires that are stored, to suppress provisional detections of them
_CROSS_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class _Fire:
    sphere: FlameSphere
    evidence: FireEvidence
    odometer_m: float  # distance flown at the time of the observation


class FireMap:
    """Stores the most precise measurement of each fire, allowing for the drift since it was taken.

    Flames without depth, behind smoke or inside a hot object, get an estimate until they can be measured. A fire that
    later views contradict is removed.
    """

    def __init__(self) -> None:
        self._measured: list[_Fire] = []
        self._bearing_only: list[_Fire] = []
        self._occluded: list[_Fire] = []
        self._contradicted: deque[_Fire] = deque(maxlen=MAX_CONTRADICTED_COUNT)
        self._odometer_m = 0.0
        self._camera_position: Array | None = None

    @property
    def _active_fires(self) -> list[_Fire]:
        return self._measured + self._bearing_only + self._occluded

    @property
    def fires(self) -> Array:
        """(n, 3) float32: x, y and keep-out radius (m, map frame). The lethal radius is twice the flame radius."""
        return self.get_spheres()[:, [0, 1, 3]]

    def get_spheres(self) -> Array:
        """Return (n, 4) float32: the centre (x, y, z) and keep-out radius of each of `fires`, in m."""
        rows = [(*fire.sphere.centre, 2 * fire.sphere.radius + MARGIN_M) for fire in self._active_fires]
        return np.array(rows, np.float32).reshape(-1, 4)

    def get_keep_out_capsules(self) -> Array:
        """Return (n, 7) float32: each of `get_spheres()` extended upward by PLUME_HEIGHT_M.

        Each row holds both ends of the axis (x, y, z), then the radius that the drone's centre stays out of, in m.
        """
        capsules = self.get_spheres()[:, [0, 1, 2, 0, 1, 2, 3]]
        capsules[:, 5] += PLUME_HEIGHT_M
        return np.ascontiguousarray(capsules)

    @property
    def radius_uncertainties(self) -> Array:
        """(n,) by how much each radius in `fires` may be too large, in m. A partial view fits many radii."""
        return np.nan_to_num([fire.sphere.radius_uncertainty for fire in self._active_fires], posinf=0.0)

    def update(self, view: View) -> None:
        """Add and remove fires according to the thermal image of `view`, if it has one."""
        self.update_odometer(view)
        if (thermal := view.frame.thermal) is not None:
            self.add_hot_regions(view)
            if self._active_fires and np.ptp(thermal.pixels) != 0:  # a uniform image is a camera fault
                self.remove_contradicted_fires(view, thermal.camera, ~(thermal.pixels <= MIN_HOT_SURFACE_C))

    def update_odometer(self, view: View) -> None:
        """Add the distance flown since the previous call."""
        camera_position = view.pose[:3, 3]
        self._odometer_m += 0.0 if self._camera_position is None else math.dist(camera_position, self._camera_position)
        self._camera_position = camera_position

    def add_hot_regions(self, view: View, *, is_provisional: bool = False) -> None:
        """Add the fires in the thermal image of `view`. If `is_provisional`, skip those that have been contradicted."""
        assert view.frame.thermal is not None
        celsius, camera = view.frame.thermal.pixels, view.frame.thermal.camera
        hot_mask = celsius > MIN_HOT_SURFACE_C
        if not hot_mask.any():
            return
        flame_mask = celsius > MIN_FLAME_C
        depth, is_solid = resample_depth(view.frame, camera)
        fits = _measure_fires(view, camera, depth, flame_mask, _find_largest_segments(flame_mask & is_solid, depth))
        for sphere, points in fits:
            if not (is_provisional and self._was_contradicted(points)):
                self._add_measured_fire(self._create_fire(view, sphere, points))
        if (no_depth_mask := flame_mask & ~is_solid & (depth != np.inf)).any():
            self._add_bearing_only_fire(view, camera, depth, no_depth_mask)
        if not fits:
            for pixels in _find_largest_segments(hot_mask & is_solid, depth):
                self._add_occluded_fire(view, _backproject_pixels(view, camera, depth, pixels))
        self._remove_explained_estimates()

    def add_flame_region(self, view: View, camera: Pinhole, flame_mask: Array) -> None:
        """Add one fire whose flames may be transparent to the depth camera. `flame_mask` is (h, w), and not empty.

        The depth behind the base of the flames is that of the fuel, so it gives their range.
        """
        depth, is_solid = resample_depth(view.frame, camera)
        pixels = np.flatnonzero(flame_mask)
        base_pixels = pixels[len(pixels) * 2 // 3 :]
        if len(solid_pixels := base_pixels[is_solid.flat[base_pixels]]):
            base_depth = np.full_like(depth, np.quantile(depth.flat[solid_pixels], 0.25))
            points = _backproject_pixels(view, camera, base_depth, pixels)
            sphere = fit_sphere_to_outline(view.pose[:3, 3], points)
            self._add_measured_fire(self._create_fire(view, sphere, points))
        elif (no_depth_mask := flame_mask & ~is_solid & (depth != np.inf)).any():
            self._add_bearing_only_fire(view, camera, depth, no_depth_mask)
        self._remove_explained_estimates()

    def remove_contradicted_fires(self, view: View, camera: Pinhole, possible_flame_mask: Array) -> None:
        """Compare each fire with `view`. The (h, w) mask, at the pixels of `camera`, marks what may be flames."""
        for fires in (self._measured, self._bearing_only, self._occluded):
            for fire in fires:
                fire.evidence.update(view, camera, possible_flame_mask)
            self._contradicted.extend(fire for fire in fires if fire.evidence.is_contradicted)
            fires[:] = [fire for fire in fires if not fire.evidence.is_contradicted]

    def _create_fire(self, view: View, sphere: FlameSphere, points: Array) -> _Fire:
        return _Fire(sphere, FireEvidence(_subsample_rows(points), view.pose[:3, 3]), self._odometer_m)

    def _was_contradicted(self, points: Array) -> bool:
        """Return whether the (n, 3) `points` (m, map frame) are where a removed fire was observed."""
        centre = points.mean(axis=0)
        return any(math.dist(fire.evidence.points.mean(axis=0), centre) < MAX_DRIFT_M for fire in self._contradicted)

    def _remove_explained_estimates(self) -> None:
        self._bearing_only = [
            fire
            for fire in self._bearing_only
            if not self._is_aligned_with_measured_fire(fire.sphere, fire.evidence.camera_position)
        ]
        self._occluded = [fire for fire in self._occluded if not self._is_heated_by_measured_fire(fire.sphere)]

    def _add_measured_fire(self, new_fire: _Fire) -> None:
        sphere = new_fire.sphere
        matches = [
            fire
            for fire in self._measured
            if math.dist(fire.sphere.centre, sphere.centre) < max(fire.sphere.radius, sphere.radius) + MAX_DRIFT_M
        ]
        if all(self._is_better_measurement(sphere, fire) for fire in matches):
            if len(matches) == 1:  # so that repeated provisional detections do not restart the count
                new_fire.evidence.copy_contradictions(matches[0].evidence)
            self._measured = [*(fire for fire in self._measured if fire not in matches), new_fire]

    def _is_better_measurement(self, sphere: FlameSphere, fire: _Fire) -> bool:
        is_outline, was_outline = math.isinf(sphere.radius_uncertainty), math.isinf(fire.sphere.radius_uncertainty)
        if is_outline or was_outline:
            # The smaller sphere may cover only part of the flames, but an outline overestimates the radius.
            new_radius = sphere.radius / (MAX_OUTLINE_RATIO if is_outline else 1)
            return new_radius > fire.sphere.radius / (MAX_OUTLINE_RATIO if was_outline else 1)
        drift_m = DRIFT_RATE * (self._odometer_m - fire.odometer_m)
        return sphere.radius_uncertainty <= fire.sphere.radius_uncertainty + drift_m

    def _add_bearing_only_fire(self, view: View, camera: Pinhole, depth: Array, no_depth_mask: Array) -> None:
        camera_position = view.pose[:3, 3]
        rows, columns = np.nonzero(no_depth_mask)
        stride = -(-len(rows) // 300)
        rays = compute_world_rays(view, camera, columns[::stride], rows[::stride])
        lengths = np.linalg.norm(rays, axis=1)
        free_ranges = np.nan_to_num(depth[rows[::stride], columns[::stride]], neginf=0.0) * lengths
        rays /= lengths[:, None]
        sphere = fit_sphere_to_cone(camera_position, rays, float(np.median(free_ranges)))
        aligned_fires = [fire for fire in self._bearing_only if _is_aligned(fire.sphere, sphere, camera_position)]
        # Flames that the image border truncates appear too small, so they never shrink an estimate.
        is_unmeasured = _find_unmeasured(view, camera).view(np.uint8)
        touches_border = cv2.dilate(is_unmeasured, _CROSS_KERNEL, borderValue=(1,))[no_depth_mask].any()
        is_truncated = (
            touches_border
            and aligned_fires
            and _compute_clearance(sphere, camera_position)
            > min(_compute_clearance(fire.sphere, camera_position) for fire in aligned_fires)
        )
        if not is_truncated:
            self._bearing_only = [fire for fire in self._bearing_only if fire not in aligned_fires]
            distance_m = math.dist(camera_position, sphere.centre)
            if sphere.radius > MIN_HALF_ANGLE_SINE * distance_m:
                self._bearing_only.append(self._create_fire(view, sphere, camera_position + rays * distance_m))

    def _add_occluded_fire(self, view: View, points: Array) -> None:
        centre = points.mean(axis=0)
        if all(math.dist(fire.sphere.centre, centre) > 0.4 for fire in self._occluded):
            sphere = FlameSphere(centre, OCCLUDED_FLAME_RADIUS_M, math.inf)
            self._occluded.append(self._create_fire(view, sphere, points))

    def _is_aligned_with_measured_fire(self, estimate: FlameSphere, camera_position: Array) -> bool:
        """Return whether a measured fire explains flames that were observed through smoke from `camera_position`."""
        return any(
            _is_aligned(fire.sphere, estimate, camera_position) and _compute_clearance(fire.sphere, camera_position) < 6
            for fire in self._measured
        )

    def _is_heated_by_measured_fire(self, estimate: FlameSphere) -> bool:
        return any(
            math.dist(fire.sphere.centre, estimate.centre) < 1.5 * fire.sphere.radius + MAX_DRIFT_M
            for fire in self._measured
        )


def _compute_clearance(sphere: FlameSphere, camera_position: Array) -> float:
    """Return the distance in m from the (3,) `camera_position` to the fire's lethal radius."""
    return math.dist(camera_position, sphere.centre) - 2 * sphere.radius


def _is_aligned(a: FlameSphere, b: FlameSphere, camera_position: Array) -> bool:
    """Return whether the two spheres overlap in a view from the (3,) `camera_position` (m, map frame)."""
    to_a, to_b = a.centre - camera_position, b.centre - camera_position
    distance_a, distance_b = math.hypot(*to_a), math.hypot(*to_b)
    angle_rad = math.acos(min(max(float(to_a @ to_b) / (distance_a * distance_b + 1e-9), -1.0), 1.0))
    return angle_rad < math.atan2(a.radius, distance_a) + math.atan2(b.radius, distance_b)


def _find_largest_segments(mask: Array, depth: Array) -> list[Array]:
    """Return the flat pixel indices of each of the largest segments of the (h, w) `mask`. `depth` is (h, w), in m."""
    return sorted((pixels for pixels in segment_by_depth(mask, depth, 0.4) if len(pixels) >= 3), key=len, reverse=True)[
        :8
    ]


def _backproject_pixels(view: View, camera: Pinhole, depth: Array, pixels: Array) -> Array:
    """Return the (n, 3) positions (m, map frame) of the (n,) flat indices `pixels`. `depth` is (h, w), in m."""
    rows, columns = np.divmod(pixels, camera.width)
    return view.pose[:3, 3] + compute_world_rays(view, camera, columns, rows) * depth[rows, columns][:, None]


def _measure_fires(
    view: View, camera: Pinhole, depth: Array, flame_mask: Array, segments: list[Array]
) -> list[tuple[FlameSphere, Array]]:
    """Return a sphere, and its (n, 3) surface points (m, map frame), for each fire.

    Nearby `segments`, split by an occluder, are fitted together if one sphere fits.
    """
    groups: list[tuple[Array, list[Array]]] = []
    for pixels in segments:
        position = _backproject_pixels(view, camera, depth, pixels[len(pixels) // 2 :][:1])[0]
        group = next(
            (members for first_position, members in groups if math.dist(first_position, position) < MAX_FLAME_WIDTH_M),
            None,
        )
        if group is None:
            groups.append((position, [pixels]))
        else:
            group.append(pixels)
    fits = []
    for _, members in groups:
        sphere, points = _fit_flame_sphere(view, camera, depth, flame_mask, np.concatenate(members))
        if len(members) > 1 and not sphere.is_spherical:
            fits += [_fit_flame_sphere(view, camera, depth, flame_mask, pixels) for pixels in members]
        else:
            fits.append((sphere, points))
    return fits


def _fit_flame_sphere(
    view: View, camera: Pinhole, depth: Array, flame_mask: Array, pixels: Array
) -> tuple[FlameSphere, Array]:
    """Fit a sphere to the (n,) flat indices `pixels` of a flame. `depth` (m) and `flame_mask` are (h, w).

    Also return the (k, 3) surface points (m, map frame) that it was fitted to.
    """
    segment_depth = np.zeros(depth.shape, np.float32)
    segment_depth.flat[pixels] = depth.flat[pixels]
    adjacent_depth = cv2.dilate(segment_depth, _CROSS_KERNEL).ravel()
    silhouette = np.flatnonzero((adjacent_depth > 0) & ~(flame_mask | _find_unmeasured(view, camera)).ravel())
    # Keep only silhouette pixels that are behind the flames. The others belong to the outline of an occluder.
    silhouette = silhouette[
        depth.flat[silhouette] > adjacent_depth[silhouette] + 0.3 + 4 * compute_depth_noise(adjacent_depth[silhouette])
    ]
    rows, columns = np.divmod(_subsample_rows(silhouette), camera.width)
    tangent_rays = compute_world_rays(view, camera, columns, rows)
    tangent_rays /= np.linalg.norm(tangent_rays, axis=1, keepdims=True)
    pixels = _subsample_rows(np.sort(pixels))
    camera_position, points, z = view.pose[:3, 3], _backproject_pixels(view, camera, depth, pixels), depth.flat[pixels]
    noise = compute_depth_noise(z) * np.linalg.norm(points - camera_position, axis=1) / z + 0.005
    return fit_sphere(camera_position, points, noise, tangent_rays, 1 / camera.fx), points


def _find_unmeasured(view: View, camera: Pinhole) -> Array:
    """Return the (h, w) mask of the pixels of `camera` that have no temperature, if it is the thermal camera."""
    thermal = view.frame.thermal
    if thermal is None or thermal.camera != camera:
        return np.zeros((camera.height, camera.width), bool)
    return np.isnan(thermal.pixels)


def _subsample_rows(rows: Array) -> Array:
    return rows if len(rows) <= MAX_SAMPLES else rows[np.arange(MAX_SAMPLES) * len(rows) // MAX_SAMPLES]
