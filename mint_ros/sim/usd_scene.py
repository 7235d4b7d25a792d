"""A scenario as a USD stage: the visual model, the collision geometry and the drone."""

import math
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from PIL import Image
from pxr import Gf, Sdf, Usd, UsdGeom, UsdLux, UsdPhysics, UsdShade

from mint_ros.core.geometry import Array
from mint_ros.core.vehicle import Mount
from mint_ros.messages import Odometry
from mint_ros.sim import quadrotor, textures
from mint_ros.sim.colour_camera import CAMERA, NEAR_PLANE_M
from mint_ros.sim.raycast_scene import build_scenario_capsules
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.visual_model import MATERIALS, build_visual_model

FORMAT = 1
BOUNDARY_THICKNESS_M = 0.5  # collider thickness of the floor, the ceiling and the outer walls
LAMP_SPACING_M = 5.0
APERTURE = 20.955  # arbitrary: only its ratio to the focal length matters
USD_CAMERA_AXES = np.diag([1.0, -1, -1, 1])  # in the optical frame: a USD camera looks along -z, with y up


def write_stage(
    path: Path, texture_directory: str, scenario: Scenario, seed: int, mount: Mount, radius_m: float
) -> None:
    """Write the stage to `path`, and its textures to a new sibling directory named `texture_directory`."""
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1.0)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/World").GetPrim())
    stage.GetRootLayer().customLayerData = {"mint_ros": {"format": FORMAT, "scenario": scenario.name, "seed": seed}}
    for group in ("Looks", "Scenery", "Colliders", "Lights", "Hazards"):
        UsdGeom.Scope.Define(stage, f"/World/{group}")
    visual_model = build_visual_model(scenario, build_scenario_capsules(scenario, seed))
    (path.parent / texture_directory).mkdir()
    for texture in visual_model.textures:
        pixels = np.frombuffer(bytes(texture.data), np.uint8).reshape(textures.SIZE, textures.SIZE, 3)
        Image.fromarray(pixels).save(path.parent / texture_directory / f"{texture.name}.jpg", quality=88)
    materials = {geom.meshname: geom.material for geom in visual_model.geoms}
    for mesh in visual_model.meshes:
        _add_mesh(stage, mesh, materials[mesh.name], texture_directory)
    for index, geom in enumerate(
        candidate for candidate in visual_model.geoms if candidate.type != mujoco.mjtGeom.mjGEOM_MESH
    ):
        _add_capsule_or_cylinder(stage, f"/World/Scenery/part_{index}", geom)
    _add_physics(stage, scenario)
    _add_lights(stage, scenario)
    _add_hazards(stage, scenario)
    _add_drone(stage, scenario, mount, radius_m)
    stage.GetRootLayer().Export(str(path))


def _get_or_create_material(
    stage: Usd.Stage, name: str, colour: Any, texture: str = "", *, is_emissive: bool = False
) -> Any:
    path = f"/World/Looks/{name}"
    if existing_material := UsdShade.Material.Get(stage, path):
        return existing_material
    material, value_types = UsdShade.Material.Define(stage, path), Sdf.ValueTypeNames

    def create_shader(name: str, shader_id: str) -> Any:
        new_shader = UsdShade.Shader.Define(stage, f"{path}/{name}")
        new_shader.CreateIdAttr(shader_id)
        return new_shader

    linear_colour = [float(channel) ** 2.2 for channel in colour[:3]]  # MuJoCo's colours are gamma-encoded
    surface = create_shader("Surface", "UsdPreviewSurface")
    surface.CreateInput("roughness", value_types.Float).Set(0.9)
    diffuse = surface.CreateInput("emissiveColor" if is_emissive else "diffuseColor", value_types.Color3f)
    diffuse.Set(Gf.Vec3f(*linear_colour))
    if texture:
        reader, image = create_shader("Coordinates", "UsdPrimvarReader_float2"), create_shader("Image", "UsdUVTexture")
        reader.CreateInput("varname", value_types.String).Set("st")
        image.CreateInput("st", value_types.Float2).ConnectToSource(reader.CreateOutput("result", value_types.Float2))
        image.CreateInput("file", value_types.Asset).Set(texture)
        image.CreateInput("scale", value_types.Float4).Set(Gf.Vec4f(*linear_colour, 1.0))
        for wrap in ("wrapS", "wrapT"):
            image.CreateInput(wrap, value_types.Token).Set("repeat")
        diffuse.ConnectToSource(image.CreateOutput("rgb", value_types.Float3))
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", value_types.Token))
    return material


def _bind_material(shape: Any, material: Any) -> None:
    UsdShade.MaterialBindingAPI.Apply(shape.GetPrim()).Bind(material)
    shape.CreateExtentAttr(UsdGeom.Boundable.ComputeExtentFromPlugins(shape, Usd.TimeCode.Default()))


def _set_translation(shape: Any, position: Any) -> Any:
    shape.AddTranslateOp().Set(Gf.Vec3d(*map(float, position)))
    return shape


def _add_mesh(stage: Usd.Stage, source: Any, material: str, texture_directory: str) -> None:
    mesh, vertex_indices = (
        UsdGeom.Mesh.Define(stage, f"/World/Scenery/{source.name}"),
        np.array(source.userface, np.int32),
    )
    mesh.CreatePointsAttr(np.array(source.uservert, np.float32).reshape(-1, 3))
    mesh.CreateNormalsAttr(np.array(source.usernormal, np.float32).reshape(-1, 3))
    mesh.CreateFaceVertexIndicesAttr(vertex_indices)
    mesh.CreateFaceVertexCountsAttr(np.full(len(vertex_indices) // 3, 3, np.int32))
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    # MuJoCo counts a texture's rows from the top, and USD from the bottom.
    coordinates = np.array(source.usertexcoord, np.float32).reshape(-1, 2) * np.array([1, -1], np.float32)
    UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", Sdf.ValueTypeNames.TexCoord2fArray, "vertex").Set(coordinates)
    texture, tint = MATERIALS[material]
    _bind_material(
        mesh,
        _get_or_create_material(
            stage, material, tint, f"./{texture_directory}/{texture.__name__.removeprefix('generate_')}.jpg"
        ),
    )


def _add_capsule_or_cylinder(stage: Usd.Stage, path: str, geom: Any) -> None:
    """Add the MuJoCo capsule (a body part) or cylinder (a wheel) `geom` at `path`."""
    start, end = np.reshape(geom.fromto, (2, 3))
    schema = UsdGeom.Capsule if geom.type == mujoco.mjtGeom.mjGEOM_CAPSULE else UsdGeom.Cylinder
    shape = _set_translation(schema.Define(stage, path), (start + end) / 2)
    shape.AddOrientOp().Set(Gf.Quatf(Gf.Rotation(Gf.Vec3d(0, 0, 1), Gf.Vec3d(*end - start)).GetQuat()))
    shape.CreateRadiusAttr(float(geom.size[0]))
    shape.CreateHeightAttr(math.dist(start, end))
    _bind_material(
        shape, _get_or_create_material(stage, "plain_" + bytes(np.uint8(geom.rgba[:3] * 255)).hex(), geom.rgba)
    )


def _add_invisible_box(stage: Usd.Stage, path: str, low: Array, high: Array) -> Any:
    """Add a box between the (3,) corners `low` and `high` (m) that cameras do not render, and return its prim."""
    cube = _set_translation(UsdGeom.Cube.Define(stage, path), (low + high) / 2)
    cube.AddScaleOp().Set(Gf.Vec3f(*((high - low) / 2).tolist()))
    cube.CreatePurposeAttr(UsdGeom.Tokens.guide)
    return cube.GetPrim()


def _add_physics(stage: Usd.Stage, scenario: Scenario) -> None:
    scene = UsdPhysics.Scene.Define(stage, "/World/Physics")
    scene.CreateGravityDirectionAttr(Gf.Vec3f(0, 0, -1))
    scene.CreateGravityMagnitudeAttr(quadrotor.GRAVITY_MPS2)
    low, high = np.full(3, -BOUNDARY_THICKNESS_M), np.add(scenario.size, BOUNDARY_THICKNESS_M)
    boundary_boxes = [(low, np.where(axis, 0.0, high)) for axis in np.eye(3)]
    boundary_boxes += [(np.where(axis, scenario.size, low), high) for axis in np.eye(3)]
    for index, corners in enumerate([*boundary_boxes, *scenario.obstacles]):
        UsdPhysics.CollisionAPI.Apply(_add_invisible_box(stage, f"/World/Colliders/box_{index}", *corners))
    if len(triangles := scenario.triangles):
        sides = np.concatenate([triangles, triangles[:, ::-1]])  # PhysX collides only with front faces
        mesh = UsdGeom.Mesh.Define(stage, "/World/Colliders/mesh")
        mesh.CreatePointsAttr(sides.astype(np.float32).reshape(-1, 3))
        mesh.CreateFaceVertexIndicesAttr(np.arange(3 * len(sides), dtype=np.int32))
        mesh.CreateFaceVertexCountsAttr(np.full(len(sides), 3, np.int32))
        mesh.CreatePurposeAttr(UsdGeom.Tokens.guide)
        UsdPhysics.CollisionAPI.Apply(mesh.GetPrim())
        UsdPhysics.MeshCollisionAPI.Apply(mesh.GetPrim()).CreateApproximationAttr(UsdPhysics.Tokens.none)


def _add_lights(stage: Usd.Stage, scenario: Scenario) -> None:
    """Add a grid of lamps under the ceiling, since the ceiling blocks any sky light."""
    width, depth, height = scenario.size
    counts = [math.ceil(side / LAMP_SPACING_M) for side in (width, depth)]
    for i, j in np.ndindex(*counts):
        position = (i + 0.5) * width / counts[0], (j + 0.5) * depth / counts[1], height - 0.02
        lamp = _set_translation(UsdLux.RectLight.Define(stage, f"/World/Lights/lamp_{i}_{j}"), position)
        lamp.CreateIntensityAttr(30_000.0)


def _add_hazards(stage: Usd.Stage, scenario: Scenario) -> None:
    for index, fire in enumerate(scenario.fires):
        flame = _set_translation(UsdGeom.Sphere.Define(stage, f"/World/Hazards/fire_{index}"), fire.at)
        flame.CreateRadiusAttr(fire.flame_radius)
        _bind_material(flame, _get_or_create_material(stage, "flame", (1.0, 0.55, 0.1), is_emissive=True))
    for index, smoke in enumerate(scenario.smoke):
        box = _add_invisible_box(stage, f"/World/Hazards/smoke_{index}", np.array(smoke.min), np.array(smoke.max))
        box.CreateAttribute("mint:extinctionPerMetre", Sdf.ValueTypeNames.Float).Set(smoke.density)


def _add_drone(stage: Usd.Stage, scenario: Scenario, mount: Mount, radius_m: float) -> None:
    position = np.array([*scenario.home.at, quadrotor.REST_HEIGHT_M])
    drone = _set_translation(UsdGeom.Xform.Define(stage, "/World/Drone"), position)
    drone.AddOrientOp().Set(Gf.Quatf(Gf.Rotation(Gf.Vec3d(0, 0, 1), scenario.home.yaw_deg).GetQuat()))
    UsdPhysics.RigidBodyAPI.Apply(drone.GetPrim())
    mass = UsdPhysics.MassAPI.Apply(drone.GetPrim())
    mass.CreateMassAttr(quadrotor.MASS_KG)
    mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*quadrotor.INERTIA_KGM2))
    mass.CreatePrincipalAxesAttr(Gf.Quatf(1))
    body = UsdGeom.Cylinder.Define(stage, "/World/Drone/Body")
    body.CreateRadiusAttr(radius_m)
    body.CreateHeightAttr(2 * quadrotor.REST_HEIGHT_M)
    UsdPhysics.CollisionAPI.Apply(body.GetPrim())
    _bind_material(body, _get_or_create_material(stage, "drone", (0.2, 0.2, 0.22)))

    # The head is a sibling of the drone's prim, not a child, since a stabilised head does not tilt with the body.
    pose = mount.compute_camera_pose(Odometry(0.0, position, np.zeros(3), math.radians(scenario.home.yaw_deg)))
    UsdGeom.Xform.Define(stage, "/World/Head").AddTransformOp().Set(Gf.Matrix4d(pose.T.tolist()))
    for name in ("Colour", "Depth"):
        camera = UsdGeom.Camera.Define(stage, f"/World/Head/{name}")
        camera.AddTransformOp().Set(Gf.Matrix4d(USD_CAMERA_AXES.tolist()))
        camera.CreateFocalLengthAttr(APERTURE * CAMERA.fx / CAMERA.width)
        camera.CreateHorizontalApertureAttr(APERTURE)
        camera.CreateVerticalApertureAttr(APERTURE * CAMERA.height / CAMERA.width)  # Isaac Sim's pixels are square
        camera.CreateClippingRangeAttr(Gf.Vec2f(NEAR_PLANE_M, math.hypot(*scenario.size) + 1))
