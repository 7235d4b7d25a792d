"""A scenario file: the brief, plus the ground truth that only the simulator and scripted operators may read."""

import hashlib
import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PrivateAttr, ValidationError, ValidationInfo, field_validator, model_validator

from mint_ros.core import airframe
from mint_ros.core.brief import MAX_PEOPLE, BaseHeight, Brief, Coordinate, Degrees, Length
from mint_ros.core.geometry import Array, Box, Point
from mint_ros.core.yaml_file import StrictModel, read_yaml, write_yaml
from mint_ros.sim.mesh_checks import encloses_point, intersects_landing_pad
from mint_ros.sim.mesh_file import parse_triangles, read_mesh_file
from mint_ros.sim.planar_transform import PlanarTransform, get_footprint_corners
from mint_ros.sim.solid_geometry import SolidGeometry, build_solid_geometry

BODY_CENTRE_HEIGHT_M = {"lying": 0.15, "sitting": 0.5, "standing": 0.9}
PERSONAL_SPACE_M = 0.8
BOUNDARY_TOLERANCE_M = 1e-3  # a triangle this near the floor, the ceiling or an outer wall coincides with it
DEFAULT_AMBIENT_C, DEFAULT_SURFACE_C = 18.0, (27.0, 35.0)

Celsius = Annotated[float, Field(strict=True, ge=-40, le=60)]
FieldOfView = Annotated[float, Field(strict=True, ge=10, le=150)]  # degrees


class Region(StrictModel):
    """An axis-aligned box."""

    min: tuple[Coordinate, Coordinate, Coordinate]
    max: tuple[Coordinate, Coordinate, Coordinate]

    @model_validator(mode="after")
    def _check_corner_order(self) -> "Region":
        for axis, low, high in zip("xyz", self.min, self.max, strict=True):
            if low >= high:
                raise ValueError(f"min {axis} ({low:g}) is not below max {axis} ({high:g}); swap or correct them")
        return self

    @property
    def box(self) -> Box:
        return Box(self.min, self.max)

    @property
    def centre(self) -> Array:
        return np.add(self.min, self.max) / 2


class Solid(Region):
    """A box-shaped obstacle."""

    kind: Literal["wall", "rack", "crate", "forklift", "pipe", "slab", "stair", "furniture"]

    @field_validator("kind", mode="before")
    @classmethod
    def _reject_glass(cls, kind: object) -> object:
        if kind == "glass":
            raise ValueError("'glass' is not supported by this version; use 'wall', or upgrade mint_ros")
        return kind


class Mesh(StrictModel):
    """Two-sided triangles, in metres with z up. `file` is relative to the scenario's directory.

    The file is read once, at validation. A pickled scenario includes its content, so workers need no shared disk.
    """

    file: str = Field(min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f]+$")
    offset: tuple[Coordinate, Coordinate, Coordinate] = (0.0, 0.0, 0.0)
    _content: bytes = PrivateAttr(b"")

    @model_validator(mode="after")
    def _read_file(self, info: ValidationInfo) -> "Mesh":
        if not self._content:
            path = Path((info.context or {}).get("directory", ""), self.file)
            try:
                self._content = read_mesh_file(path)
            except ValueError as error:
                raise ValueError(f"file: {error}") from None
            try:
                parse_triangles(self._content, path.suffix)
            except ValueError as error:
                raise ValueError(f"file: {path} {error}") from None
        return self

    @property
    def content(self) -> bytes:
        return self._content

    @property
    def triangles(self) -> Array:
        """(n, 3, 3) vertices in the building's frame, including those outside its size."""
        return parse_triangles(self._content, Path(self.file).suffix) + self.offset


class Smoke(Region):
    """Smoke of one density, the extinction per metre. Where boxes overlap, densities add."""

    density: float = Field(strict=True, ge=0, le=100)
    spread_mps: float = Field(default=0.0, strict=True, ge=0, le=1)  # of each vertical face, also through walls
    spread_m: Length = 3.0  # maximum spread distance


class Fire(StrictModel):
    """A fire that destroys the drone within `radius`. The flames extend to half of `radius`."""

    at: tuple[Coordinate, Coordinate, Coordinate]
    radius: Length

    @property
    def flame_radius(self) -> float:
        return self.radius / 2


class Person(StrictModel):
    """A missing person. `yaw_deg` points from feet to head when lying, and is the facing direction otherwise."""

    id: str = Field(min_length=1, max_length=100)
    at: tuple[Coordinate, Coordinate]
    yaw_deg: Degrees = 0.0
    pose: Literal["lying", "sitting", "standing"] = "lying"
    base_z: BaseHeight = 0.0
    surface_c: tuple[Celsius, Celsius] = DEFAULT_SURFACE_C  # of the body's coldest and warmest parts

    @field_validator("surface_c")
    @classmethod
    def _check_temperature_order(cls, surface_c: tuple[float, float]) -> tuple[float, float]:
        if surface_c[0] > surface_c[1]:
            raise ValueError(f"the coldest part ({surface_c[0]:g}) is above the warmest ({surface_c[1]:g}); swap them")
        return surface_c

    @property
    def centre(self) -> Point:
        return (*self.at, self.base_z + BODY_CENTRE_HEIGHT_M[self.pose])

    @property
    def axis(self) -> Array:
        """(9, 3) points along the body, from feet to head."""
        yaw, centre, height = math.radians(self.yaw_deg), np.array(self.centre), BODY_CENTRE_HEIGHT_M[self.pose]
        half_extent = (0.85 * math.cos(yaw), 0.85 * math.sin(yaw), 0) if self.pose == "lying" else (0, 0, height)
        return np.linspace(centre - half_extent, centre + half_extent, 9)


class Decoy(StrictModel):
    """An object on the floor that causes false person detections in one of the cameras."""

    kind: Literal["heater", "coveralls"]
    at: tuple[Coordinate, Coordinate]
    size: tuple[Length, Length, Length]
    base_z: BaseHeight = 0.0

    @property
    def box(self) -> Box:
        (x, y), z, (length, width, height) = self.at, self.base_z, self.size
        return Box((x - length / 2, y - width / 2, z), (x + length / 2, y + width / 2, z + height))


class Walker(StrictModel):
    """A person who is not missing, and walks back and forth along `path`."""

    path: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=2, max_length=100)
    speed_mps: float = Field(default=1.0, strict=True, gt=0, le=2)


class SensorFaults(StrictModel):
    """Sensor faults, in addition to the nominal noise."""

    unsupported_keys = (
        "yaw_drift_deg_per_min",
        "height_drift_m_per_min",
        "pose_jumps",
        "image_stamp_offset_s",
        "images_freeze_at_s",
        "battery_drain_factor",
        "battery_gauge_sticks_at_s",
    )

    false_returns: float = Field(default=0.0, strict=True, ge=0, le=0.1)  # fraction of the depth pixels
    drift: float = Field(default=0.002, strict=True, ge=0, le=0.5)  # fraction of the distance flown
    drift_in_smoke: float = Field(default=0.0, strict=True, ge=0, le=0.5)  # added to `drift` in smoke
    thermal_fov_deg: tuple[FieldOfView, FieldOfView] = airframe.CAMERA_FOV_DEG  # horizontal and vertical


class Scenario(Brief):
    """A building and its contents. Flight code may receive only `brief`, never the scenario."""

    ambient_c: Celsius = DEFAULT_AMBIENT_C
    solids: tuple[Solid, ...] = Field((), max_length=5000)
    meshes: tuple[Mesh, ...] = Field((), max_length=100)
    smoke: tuple[Smoke, ...] = Field((), max_length=100)
    fires: tuple[Fire, ...] = Field((), max_length=100)
    people: tuple[Person, ...] = Field((), max_length=MAX_PEOPLE)
    decoys: tuple[Decoy, ...] = Field((), max_length=200)
    work_areas: tuple[Region, ...] = Field((), max_length=500)
    walkers: tuple[Walker, ...] = Field((), max_length=10)
    open_air: tuple[Region, ...] = Field((), max_length=10)  # no ceiling or outer wall can be seen in these
    flaws: SensorFaults = SensorFaults()
    angle_deg: Degrees = 0.0  # anticlockwise rotation of the building in the map frame

    @property
    def brief(self) -> Brief:
        """The mission specification that the drone receives."""
        entries = {key: getattr(self, key) for key in Brief.model_fields}
        return Brief(**(entries | self._build_rotated_entries() if self.angle_deg else entries))

    def get_map_transform(self, brief: Brief | None = None) -> PlanarTransform:
        """Return the building-to-map transform that aligns the home position with that of `brief` (default:
        `self.brief`).
        """
        return PlanarTransform.from_point_pair(
            self.home.at, (brief or self.brief).home.at, math.radians(self.angle_deg)
        )

    def _build_rotated_entries(self) -> dict[str, object]:
        """Return the brief's entries that change on the smallest map that contains the rotated building."""
        angle, footprint = math.radians(self.angle_deg), get_footprint_corners((0, 0), self.size)
        transform = PlanarTransform(angle, tuple(-PlanarTransform(angle).rotate_vectors(footprint).min(axis=0)))

        def transform_points(points: ArrayLike) -> list:
            return transform.transform_points(points).round(4).tolist()

        hints = [hint.model_dump() | {"at": transform_points(hint.at)} for hint in self.briefing.last_seen]
        areas = [
            (area.model_dump(), np.array(transform_points(get_footprint_corners(area.min, area.max))))
            for area in self.areas
        ]
        return {
            "size": [*np.max(transform_points(footprint), axis=0).tolist(), self.size[2]],
            "home": {"at": transform_points(self.home.at), "yaw_deg": (self.home.yaw_deg + self.angle_deg) % 360},
            "briefing": self.briefing.model_dump() | {"last_seen": hints},
            "outline": transform_points(self.outline or footprint),
            "entrance": self.entrance and transform_points(self.entrance),
            "areas": [
                area | {"min": vertices.min(0).tolist(), "max": vertices.max(0).tolist()} for area, vertices in areas
            ],
        }

    @property
    def obstacles(self) -> Array:
        """(n, 2, 3) lowest and highest corners of the solids, then of the decoys."""
        boxes = [solid.box for solid in self.solids] + [decoy.box for decoy in self.decoys]
        return np.reshape([(box.min, box.max) for box in boxes], (-1, 2, 3))

    @property
    def triangles(self) -> Array:
        """(n, 3, 3) vertices of the meshes' triangles that are not entirely outside `size`."""
        return np.concatenate([np.empty((0, 3, 3)), *(self._crop_mesh(mesh) for mesh in self.meshes)])

    def build_geometry(self) -> SolidGeometry:
        """Index `obstacles` and `triangles` for distance and ray queries."""
        return build_solid_geometry(self.obstacles, self.triangles)

    def _crop_mesh(self, mesh: Mesh) -> Array:
        triangles, high = mesh.triangles, np.subtract(self.size, BOUNDARY_TOLERANCE_M)
        return triangles[((triangles.max(axis=1) > BOUNDARY_TOLERANCE_M) & (triangles.min(axis=1) < high)).all(axis=1)]

    @model_validator(mode="after")
    def _check_bounds(self) -> "Scenario":
        error_suffix = f"is outside the building; move it between 0 and size {list(self.size)}"
        for key in ("fires", "people", "decoys"):
            for index, item in enumerate(getattr(self, key)):
                if not all(0 <= coordinate <= side for coordinate, side in zip(item.at, self.size, strict=False)):
                    raise ValueError(f"{key}[{index}].at: {error_suffix}")
        self._check_base_heights("people", self.people)
        self._check_base_heights("decoys", self.decoys)
        for key in ("solids", "smoke", "work_areas", "open_air"):
            for index, region in enumerate(getattr(self, key)):
                if min(region.max) <= 0 or np.greater_equal(region.min, self.size).any():
                    raise ValueError(f"{key}[{index}]: {error_suffix}")
        for index, walker in enumerate(self.walkers):
            if np.min(walker.path) < 0 or np.greater(walker.path, self.size[:2]).any():
                raise ValueError(f"walkers[{index}].path: {error_suffix}")
            if math.dist(walker.path[0], self.home.at) < PERSONAL_SPACE_M:
                raise ValueError(f"walkers[{index}].path: starts on the pad; start it {PERSONAL_SPACE_M} m away")
        try:
            _ = self.brief
        except ValidationError:
            raise ValueError("angle_deg: the rotated building exceeds the maximum map size; reduce angle_deg") from None
        return self

    @model_validator(mode="after")
    def _check_people(self) -> "Scenario":
        low, high = self.obstacles.transpose(1, 0, 2)
        for index, person in enumerate(self.people):
            if person.id in (other.id for other in self.people[:index]):
                raise ValueError(f"people[{index}].id: '{person.id}' is used twice; give each person their own")
            for obstacle_index in np.flatnonzero(((low < person.centre) & (person.centre < high)).all(axis=1)):
                raise ValueError(
                    f"people[{index}].at: is inside {self._describe_obstacle(obstacle_index)}; move one of them"
                )
        return self

    @model_validator(mode="after")
    def _check_home_clearance(self) -> "Scenario":
        low, high = self.obstacles.transpose(1, 0, 2)
        home, radius = np.array(self.home.at), airframe.PAD_RADIUS_M
        gaps = np.linalg.norm(np.clip(home, low[:, :2], high[:, :2]) - home, axis=1)
        for index in np.flatnonzero((gaps < radius) & (low[:, 2] < airframe.PAD_HEIGHT_M)):
            raise ValueError(
                f"home.at: is in or near {self._describe_obstacle(index)}; move it at least {radius} m clear"
            )
        for item_index, fire in enumerate(self.fires):
            horizontal_gap, vertical_gap = (
                math.dist(fire.at[:2], self.home.at) - radius,
                fire.at[2] - airframe.PAD_HEIGHT_M,
            )
            if math.hypot(max(horizontal_gap, 0), max(vertical_gap, 0)) < fire.radius:
                raise ValueError(f"home.at: is too near fires[{item_index}]; move it {fire.radius + radius:g} m away")
        for item_index, person in enumerate(self.people):
            distance = np.linalg.norm(person.axis[:, :2] - home, axis=1).min()
            if distance < PERSONAL_SPACE_M and person.base_z < airframe.PAD_HEIGHT_M:
                raise ValueError(
                    f"home.at: is too near people[{item_index}]; move it {PERSONAL_SPACE_M} m clear of them"
                )
        return self

    @model_validator(mode="after")
    def _check_meshes(self) -> "Scenario":
        for index, mesh in enumerate(self.meshes):
            if not len(triangles := self._crop_mesh(mesh)):
                low, high = (bound(mesh.triangles, axis=(0, 1)).round(2).tolist() for bound in (np.min, np.max))
                raise ValueError(
                    f"meshes[{index}]: spans {low} to {high}, with no triangle inside size {list(self.size)}; "
                    "correct its offset, or convert it to metres and z up with `mint-ros import`"
                )
            if intersects_landing_pad(triangles, self.home.at):
                raise ValueError(
                    f"home.at: is in or near meshes[{index}]; move it at least {airframe.PAD_RADIUS_M} m clear, "
                    "and set the mesh's offset so that its floor is at z = 0"
                )
            geometry = build_solid_geometry(np.empty((0, 2, 3)), triangles)
            for person_index, person in enumerate(self.people):
                if encloses_point(geometry, person.centre):
                    raise ValueError(f"people[{person_index}].at: is inside meshes[{index}]; correct `at` or `base_z`")
        return self

    def _describe_obstacle(self, index: int | np.integer) -> str:
        if index < len(self.solids):
            return f"solids[{index}] (a {self.solids[index].kind})"
        return f"decoys[{index - len(self.solids)}]"


def load_scenario(path: Path | str) -> Scenario:
    """Read a scenario, or raise InputError."""
    return read_yaml(path, Scenario)


def save_scenario(scenario: Scenario, path: Path) -> None:
    """Write a self-contained copy for `load_scenario`: the YAML file, and its meshes in the same directory."""
    meshes = []
    for mesh in scenario.meshes:
        name = f"mesh_{hashlib.sha256(mesh.content).hexdigest()[:16]}{Path(mesh.file).suffix}"
        path.with_name(name).write_bytes(mesh.content)
        meshes.append(mesh.model_copy(update={"file": name}))
    write_yaml(path, scenario.model_copy(update={"meshes": tuple(meshes)}))
