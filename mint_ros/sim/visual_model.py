"""A scenario's MuJoCo model for rendering only. Each object is drawn within the box that the ray caster uses."""

from collections import defaultdict

import mujoco
import numpy as np

from mint_ros.core.geometry import Array, Point
from mint_ros.sim import textures
from mint_ros.sim.human_model import COVERALLS_HEIGHT_M, Capsule
from mint_ros.sim.scenario import Scenario

WHITE = (1.0, 1.0, 1.0)
MATERIALS = {  # texture, tint
    "floor": (textures.generate_concrete, WHITE),
    "wall": (textures.generate_panel, WHITE),
    "roof": (textures.generate_roof, WHITE),
    "shelves": (textures.generate_shelves, WHITE),
    "crate": (textures.generate_planks, WHITE),
    "furniture": (textures.generate_paint, (0.55, 0.45, 0.36)),
    "grille": (textures.generate_grille, WHITE),
    "casing": (textures.generate_paint, (0.85, 0.85, 0.82)),
    "upright": (textures.generate_paint, (0.12, 0.27, 0.6)),
    "beam": (textures.generate_paint, (0.9, 0.4, 0.08)),
    "yellow": (textures.generate_paint, (0.92, 0.74, 0.1)),
    "black": (textures.generate_paint, (0.13, 0.13, 0.14)),
}
SLAB_M, PANEL_M, BAY_M, LEVEL_M, CRATE_M = 4.0, 2.4, 2.0, 1.15, 1.2
MAX_CHUNK_FACE_COUNT = 1000
POST_M, LINE_M, PAINT_M = 0.09, 0.08, 0.004

# A forklift's boxes, as fractions of its bounding box: along its length (rear to forks), width and height.
FORKLIFT_BOXES = (
    ("yellow", (0.0, 0.06, 0.1), (0.72, 0.94, 0.4)),
    ("yellow", (0.0, 0.03, 0.3), (0.22, 0.97, 0.54)),
    ("black", (0.27, 0.3, 0.4), (0.45, 0.7, 0.48)),
    ("black", (0.24, 0.3, 0.4), (0.29, 0.7, 0.7)),
    ("black", (0.17, 0.08, 0.96), (0.66, 0.92, 0.99)),
    ("black", (0.76, 0.12, 0.1), (0.78, 0.88, 0.3)),
    *(("black", (x, y, 0.4), (x + 0.025, y + 0.05, 0.96)) for x in (0.18, 0.63) for y in (0.08, 0.87)),
    *(("black", (0.72, y, 0.03), (0.76, y + 0.08, 1.0)) for y in (0.2, 0.72)),
    *(("black", (0.76, y, 0.02), (1.0, y + 0.1, 0.04)) for y in (0.2, 0.7)),
)


def build_visual_model(scenario: Scenario, capsules: list[Capsule]) -> mujoco.MjSpec:
    """Return the model of the building, its contents and its lights."""
    builder = _VisualModelBuilder(scenario.size[2])
    builder.add_boundary(np.array(scenario.size))
    builder.add_floor_marking(np.subtract(scenario.home.at, 0.6), np.add(scenario.home.at, 0.6))
    for solid in scenario.solids:
        getattr(builder, "add_" + solid.kind)(np.array(solid.min), np.array(solid.max))
    builder.add_triangles(scenario.triangles)
    for decoy in scenario.decoys:
        low, high = np.array(decoy.box.min), np.array(decoy.box.max)
        if decoy.kind == "heater":
            builder.add_heater(low, high)
        elif decoy.size[2] > COVERALLS_HEIGHT_M:
            builder.add_crate(low, high - (0, 0, COVERALLS_HEIGHT_M))
    for capsule in capsules:
        builder.add_capsule(capsule)
    return builder.build_spec()


class _VisualModelBuilder:
    """Batches boxes into a few meshes per material, which software OpenGL draws far faster than separate geoms."""

    def __init__(self, height: float) -> None:
        self._height = height
        self._spec = mujoco.MjSpec()
        self._spec.default.geom.contype = self._spec.default.geom.conaffinity = 0
        self._quads: dict[str, list[Array]] = defaultdict(list)  # each (6, 4, 8): position, normal, texture coordinate
        self._triangles: dict[str, Array] = {}  # (n, 3, 8), likewise

    def add_boundary(self, size: Array) -> None:
        x, y, z = size
        for material, level in (("floor", -0.1), ("roof", z)):
            self.add_box(material, (0, 0, level), (x, y, level + 0.1), (SLAB_M, SLAB_M, SLAB_M))
        for low, high in (((-0.1, 0), (0, y)), ((x, 0), (x + 0.1, y)), ((0, -0.1), (x, 0)), ((0, y), (x, y + 0.1))):
            self.add_wall(np.array([*low, 0]), np.array([*high, z]))

    def add_wall(self, low: Array, high: Array) -> None:
        self.add_box("wall", low, high, (PANEL_M, PANEL_M, self._height), origin=np.zeros(3))
        if low[2] > 0:  # the lintel of a door
            self.add_box("yellow", low - PAINT_M, (*(high[:2] + PAINT_M), low[2] + LINE_M))

    def add_crate(self, low: Array, high: Array) -> None:
        self.add_box("crate", low, high, (high - low) / _count_tiles(high - low, CRATE_M))

    def add_pipe(self, low: Array, high: Array) -> None:
        self.add_box("black", low, high)

    def add_slab(self, low: Array, high: Array) -> None:
        self.add_box("floor", low, high, (SLAB_M, SLAB_M, SLAB_M), origin=np.zeros(3))

    def add_stair(self, low: Array, high: Array) -> None:
        self.add_box("floor", low, high)

    def add_furniture(self, low: Array, high: Array) -> None:
        self.add_box("furniture", low, high)

    def add_triangles(self, triangles: Array) -> None:
        """Add both sides of (n, 3, 3) triangles. Each side is floor, wall or ceiling, according to its normal."""
        sides = np.concatenate([triangles, triangles[:, ::-1]])
        normals = np.cross(sides[:, 1] - sides[:, 0], sides[:, 2] - sides[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        axes = abs(normals).argmax(axis=1)
        for material, is_selected, tile in (
            ("wall", axes < 2, (PANEL_M, PANEL_M, self._height)),
            ("floor", (axes == 2) & (normals[:, 2] > 0), (SLAB_M, SLAB_M, SLAB_M)),
            ("casing", (axes == 2) & (normals[:, 2] < 0), (1.0, 1.0, 1.0)),
        ):
            if is_selected.any():
                vertices, texture_axes = sides[is_selected], _TEXTURE_AXES[2 * axes[is_selected], None]
                coordinates = np.take_along_axis(vertices / tile, texture_axes, axis=2) * (1, -1)
                vertex_normals = np.repeat(normals[is_selected, None], 3, axis=1)
                self._triangles[material] = np.concatenate([vertices, vertex_normals, coordinates], axis=2)

    def add_heater(self, low: Array, high: Array) -> None:
        lid_height = (high[2] - low[2]) * 0.04
        self.add_box("grille", low, high - (0, 0, lid_height), high - low)
        self.add_box("casing", (low[0], low[1], high[2] - lid_height), high)

    def add_rack(self, low: Array, high: Array) -> None:
        extent = high - low
        counts = _count_tiles(extent, np.array([BAY_M, BAY_M, LEVEL_M]))
        post_width = min(POST_M, extent.min() / 4)
        self.add_box(
            "shelves",
            np.add(low, (post_width / 2, post_width / 2, 0)),
            high - post_width / 2,
            2 * extent / counts,
            origin=low,
        )
        xs, ys, zs = (np.linspace(low[axis], high[axis] - post_width, counts[axis] + 1) for axis in range(3))
        for x, y in {*((x, y) for x in xs for y in ys[[0, -1]]), *((x, y) for x in xs[[0, -1]] for y in ys)}:
            self.add_box("upright", (x, y, low[2]), (x + post_width, y + post_width, high[2]))
        for z in zs[1:]:
            self.add_box("beam", (*(low[:2] + post_width / 8), z), (*(high[:2] - post_width / 8), z + post_width * 0.9))
        self.add_floor_marking(low[:2] - 0.3, high[:2] + 0.3)

    def add_forklift(self, low: Array, high: Array) -> None:
        extent = high - low
        axis_order = [0, 1, 2] if extent[0] >= extent[1] else [1, 0, 2]
        for material, start, end in FORKLIFT_BOXES:
            self.add_box(material, low + extent * np.take(start, axis_order), low + extent * np.take(end, axis_order))
        radius = min(0.14 * extent[2], 0.13 * extent[axis_order[0]])
        for length_fraction in (0.15, 0.58):
            for sides in ((0.0, 0.18), (0.82, 1.0)):
                endpoints = [
                    low + extent * np.take((length_fraction, side, radius / extent[2]), axis_order) for side in sides
                ]
                self._spec.worldbody.add_geom(
                    type=mujoco.mjtGeom.mjGEOM_CYLINDER,
                    fromto=np.concatenate(endpoints),
                    size=(radius, 0, 0),
                    rgba=(0.08, 0.08, 0.08, 1),
                )

    def add_floor_marking(self, low: Array, high: Array) -> None:
        """Add a rectangular outline on the floor, between the (2,) corners `low` and `high` (m)."""
        for x in (low[0], high[0] - LINE_M):
            self.add_box("yellow", (x, low[1], 0), (x + LINE_M, high[1], PAINT_M))
        for y in (low[1], high[1] - LINE_M):
            self.add_box("yellow", (low[0], y, 0), (high[0], y + LINE_M, PAINT_M))

    def add_capsule(self, capsule: Capsule) -> None:
        self._spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=(*capsule.start, *(capsule.end + 1e-5)),  # MuJoCo rejects coincident endpoints
            size=(capsule.radius, 0, 0),
            rgba=(*capsule.colour, 1),
        )

    def add_box(
        self,
        material: str,
        low: Array | Point,
        high: Array | Point,
        tile: Array | Point = (1.0, 1.0, 1.0),
        origin: Array | None = None,
    ) -> None:
        """Add a box whose texture repeats every `tile` metres from `origin`, by default its lowest corner."""
        corners = np.where(_CORNERS, high, low)  # (6, 4, 3)
        tiles = (corners - (low if origin is None else origin)) / tile
        coordinates = np.take_along_axis(tiles, _TEXTURE_AXES[:, None], axis=2) * (1, -1)
        self._quads[material].append(np.concatenate([corners, _NORMALS, coordinates], axis=2))

    def build_spec(self) -> mujoco.MjSpec:
        spec, rng = self._spec, np.random.default_rng(0)
        images = {texture: texture(rng) for texture in dict.fromkeys(texture for texture, _ in MATERIALS.values())}
        for texture, image in images.items():
            texture_spec = spec.add_texture(
                name=texture.__name__.removeprefix("generate_"), type=mujoco.mjtTexture.mjTEXTURE_2D
            )
            texture_spec.width = texture_spec.height = textures.SIZE
            texture_spec.data = (image.clip(0, 1) * 255).astype(np.uint8).tobytes()
        for name in dict.fromkeys([*self._quads, *self._triangles]):
            texture, tint = MATERIALS[name]
            material = spec.add_material(name=name, rgba=(*tint, 1), specular=0, emission=0.5 * (name == "roof"))
            material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = texture.__name__.removeprefix("generate_")
            vertices = np.reshape(self._quads[name], (-1, 8))
            faces = (np.arange(0, len(vertices), 4)[:, None] + (0, 1, 2, 0, 2, 3)).ravel()
            if name in self._triangles:
                faces = np.concatenate([faces, len(vertices) + np.arange(3 * len(self._triangles[name]))])
                vertices = np.concatenate([vertices, self._triangles[name].reshape(-1, 8)])
            for index, chunk in enumerate(_split_faces(vertices, faces.reshape(-1, 3))):
                vertex_indices, chunk_faces = np.unique(chunk.ravel(), return_inverse=True)
                # MuJoCo needs 4 vertices
                chunk_vertices = vertices[np.resize(vertex_indices, max(len(vertex_indices), 4))]
                mesh = spec.add_mesh(
                    name=f"{name}_{index}" if index else name,
                    uservert=chunk_vertices[:, :3].ravel(),
                    usernormal=chunk_vertices[:, 3:6].ravel(),
                    usertexcoord=chunk_vertices[:, 6:].ravel(),
                    userface=chunk_faces,
                    inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
                )
                spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, material=name)
        headlight = spec.visual.headlight
        headlight.ambient, headlight.diffuse, headlight.specular = (0.42,) * 3, (0.14,) * 3, (0,) * 3
        for direction, power in (((0.6, 0.35, -0.7), 0.42), ((-0.45, -0.65, -0.6), 0.32)):
            spec.worldbody.add_light(
                type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
                dir=direction,
                diffuse=(power, power, power * 0.95),
                specular=(0, 0, 0),
                castshadow=False,
            )
        return spec


def _split_faces(vertices: Array, faces: Array) -> list[Array]:
    """Halve (n, 3) faces along their longest axis, recursively, into chunks that the camera can cull."""
    if len(faces) <= MAX_CHUNK_FACE_COUNT:
        return [faces]
    centres = vertices[faces, :3].mean(axis=1)
    order = centres[:, np.ptp(centres, axis=0).argmax()].argsort(kind="stable")
    return [chunk for half in np.array_split(order, 2) for chunk in _split_faces(vertices, faces[np.sort(half)])]


def _count_tiles(extent: Array, nominal_size: Array | float) -> Array:
    return np.maximum(np.round(extent / nominal_size), 1).astype(int)


# The six faces of a box, each anticlockwise from outside: -x, +x, -y, +y, -z, +z. A 1 is the high side.
_CORNERS = np.array(
    [
        [(0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0)],
        [(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0, 1)],
        [(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)],
        [(0, 1, 0), (0, 1, 1), (1, 1, 1), (1, 1, 0)],
        [(0, 0, 0), (0, 1, 0), (1, 1, 0), (1, 0, 0)],
        [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],
    ]
)
_NORMALS = np.repeat(2 * _CORNERS.mean(axis=1, keepdims=True) - 1, 4, axis=1)
_TEXTURE_AXES = np.array([(1, 2), (1, 2), (0, 2), (0, 2), (0, 1), (0, 1)])
