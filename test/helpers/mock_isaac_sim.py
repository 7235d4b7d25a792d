"""Runs isaac_scenes/runner.py on a mock of Isaac Sim, whose physics and depth are MuJoCo's, built from the USD alone.

It covers the scene, the runner and the node, but not Isaac Sim itself.
"""

import runpy
import sys
from types import SimpleNamespace as Namespace

import mujoco
import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdPhysics

mock_state = Namespace(playing=False)


def wrap_arrays(*values):
    return tuple(Namespace(numpy=lambda value=value: np.float32([value])) for value in values)


def get_world_transform(prim):
    return UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(Usd.TimeCode.Default())


def get_mujoco_pose(prim):
    transform = Gf.Transform(get_world_transform(prim))
    rotation = transform.GetRotation().GetQuat()
    return {"pos": list(transform.GetTranslation()), "quat": [rotation.real, *rotation.imaginary]}


def open_stage(usd_path):
    mock_state.stage = Usd.Stage.Open(usd_path)
    return True, mock_state.stage


def start_simulation():
    spec, geom_types = mujoco.MjSpec(), mujoco.mjtGeom
    spec.option.timestep = mock_state.dt
    for prim in mock_state.stage.Traverse():
        if prim.HasAPI(UsdPhysics.RigidBodyAPI):
            mass, shape = UsdPhysics.MassAPI(prim), UsdGeom.Cylinder(prim.GetChild("Body"))
            inertia = {"mass": mass.GetMassAttr().Get(), "inertia": list(mass.GetDiagonalInertiaAttr().Get())}
            body = spec.worldbody.add_body(**get_mujoco_pose(prim), **inertia, ipos=[0, 0, 0], explicitinertial=True)
            body.add_freejoint()
            size = [shape.GetRadiusAttr().Get(), shape.GetHeightAttr().Get() / 2, 0]
            body.add_geom(type=geom_types.mjGEOM_CYLINDER, size=size)
        elif prim.IsA(UsdGeom.Cube) and prim.HasAPI(UsdPhysics.CollisionAPI):
            size = list(Gf.Transform(get_world_transform(prim)).GetScale())
            spec.worldbody.add_geom(type=geom_types.mjGEOM_BOX, size=size, **get_mujoco_pose(prim))
        elif shape := UsdGeom.Capsule(prim):
            size = [shape.GetRadiusAttr().Get(), shape.GetHeightAttr().Get() / 2, 0]
            spec.worldbody.add_geom(
                type=geom_types.mjGEOM_CAPSULE, size=size, contype=0, conaffinity=0, **get_mujoco_pose(prim)
            )
    mock_state.model = spec.compile()
    mock_state.data = mujoco.MjData(mock_state.model)
    mujoco.mj_forward(mock_state.model, mock_state.data)


def step_simulation():
    mujoco.mj_step(mock_state.model, mock_state.data)
    mock_state.data.xfrc_applied[:] = 0


class RigidPrim:
    def __init__(self, paths):
        assert mock_state.stage.GetPrimAtPath(paths).HasAPI(UsdPhysics.RigidBodyAPI)

    def get_world_poses(self):
        return wrap_arrays(mock_state.data.qpos[:3], mock_state.data.qpos[3:])

    def get_velocities(self):
        angular_velocity = np.zeros(3)
        mujoco.mju_rotVecQuat(angular_velocity, mock_state.data.qvel[3:], mock_state.data.qpos[3:])
        return wrap_arrays(mock_state.data.qvel[:3], angular_velocity)

    def apply_forces_and_torques_at_pos(self, forces, torques):
        mock_state.data.xfrc_applied[1] = [*forces[0], *torques[0]]


class XformPrim:
    def __init__(self, paths, *, reset_xform_op_properties):
        self.shape = UsdGeom.Xformable(mock_state.stage.GetPrimAtPath(paths))

    def set_world_poses(self, positions, orientations):
        rotation = Gf.Rotation(Gf.Quatd(*orientations[0]))
        self.shape.MakeMatrixXform().Set(Gf.Matrix4d(rotation, Gf.Vec3d(*positions[0])))


class CameraSensor:
    def __init__(self, path, *, resolution, annotators):
        self.camera, self.annotators = UsdGeom.Camera.Get(mock_state.stage, path), annotators
        assert "OmniSensorAPI" in self.camera.GetPrim().GetMetadata("apiSchemas").GetAddedOrExplicitItems()
        height, width = self.resolution = resolution
        focal_length_px = width * self.camera.GetFocalLengthAttr().Get() / self.camera.GetHorizontalApertureAttr().Get()
        rows, columns = np.indices(resolution).reshape(2, -1)
        self.rays = (
            np.stack([columns - (width - 1) / 2, (height - 1) / 2 - rows, np.full(rows.shape, -focal_length_px)], 1)
            / focal_length_px
        )

    def get_data(self, annotator):
        assert annotator in self.annotators
        if annotator == "rgb":
            return Namespace(numpy=lambda: np.full((*self.resolution, 3), (200, 100, 50), np.uint8)), {}
        pose, ray_count = np.array(get_world_transform(self.camera.GetPrim())), len(self.rays)
        depth, rays = np.empty(ray_count), (self.rays @ pose[:3, :3]).ravel()
        geom_ids = np.empty(ray_count, np.int32)
        mujoco.mj_multiRay(
            mock_state.model,
            mock_state.data,
            pose[3, :3].copy(),
            rays,
            None,
            1,
            1,
            geom_ids,
            depth,
            None,
            ray_count,
            100,
        )
        return Namespace(numpy=lambda: np.float32(depth).reshape(*self.resolution, 1)), {}


def ignore_call(*arguments, **options):
    return None


replicator = Namespace(orchestrator=Namespace(step=ignore_call, set_capture_on_play=ignore_call))
manager = Namespace(setup_simulation=lambda dt, device: setattr(mock_state, "dt", dt), step=step_simulation)
sys.modules |= {
    "omni": Namespace(replicator=Namespace(core=replicator)),
    "omni.replicator.core": replicator,
    "isaacsim": Namespace(SimulationApp=lambda config: Namespace(update=ignore_call, close=ignore_call)),
    "isaacsim.core.experimental.prims": Namespace(RigidPrim=RigidPrim, XformPrim=XformPrim),
    "isaacsim.core.experimental.utils.app": Namespace(play=start_simulation),
    "isaacsim.core.experimental.utils.stage": Namespace(is_stage_loading=ignore_call, open_stage=open_stage),
    "isaacsim.core.simulation_manager": Namespace(SimulationManager=manager),
    "isaacsim.sensors.experimental.rtx": Namespace(CameraSensor=CameraSensor),
}
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
