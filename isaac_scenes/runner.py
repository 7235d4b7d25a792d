"""Steps and renders a scene of `mint-ros export-usd`. It runs in Isaac Sim 6's own Python, and needs no mint_ros.

The simulator node starts it as `python.sh runner.py SCENE SOCKET`; only that node uses ROS. A request is a JSON list,
and a reply is the bytes of an array. Written against the source of Isaac Sim 6.0.1, and not yet run there.
"""

import json
import sys
from multiprocessing.connection import Client, Connection

import numpy as np
from isaacsim import SimulationApp

MAX_WARMUP_FRAMES = 60  # until a camera returns its first image


def serve_requests(app: SimulationApp, scene_path: str, connection: Connection) -> None:
    """Serve requests until the node disconnects. Isaac Sim's modules can be imported only once `app` is running."""
    import omni.replicator.core as rep
    from isaacsim.core.experimental.prims import RigidPrim, XformPrim
    from isaacsim.core.experimental.utils.app import play
    from isaacsim.core.experimental.utils.stage import is_stage_loading, open_stage
    from isaacsim.core.simulation_manager import SimulationManager
    from isaacsim.sensors.experimental.rtx import CameraSensor
    from pxr import Sdf, UsdGeom

    timestep_s, resolutions = json.loads(connection.recv_bytes())
    is_opened, stage = open_stage(scene_path)
    if not is_opened:
        raise RuntimeError(f"Isaac Sim cannot open {scene_path}")
    while is_stage_loading():
        app.update()

    body = stage.GetPrimAtPath("/World/Drone")
    UsdGeom.Imageable(body).MakeInvisible()  # the head is inside it
    body.AddAppliedSchema("PhysxRigidBodyAPI")
    for name in ("linearDamping", "angularDamping", "sleepThreshold"):  # as in MuJoCo
        body.CreateAttribute(f"physxRigidBody:{name}", Sdf.ValueTypeNames.Float, False).Set(0.0)
    head, sensors = XformPrim("/World/Head", reset_xform_op_properties=True), {}
    for name, annotator in (("Colour", "rgb"), ("Depth", "distance_to_image_plane")):
        stage.GetPrimAtPath(f"/World/Head/{name}").AddAppliedSchema("OmniSensorAPI")  # RtxCamera insists on it
        annotators = list(dict.fromkeys([annotator, "distance_to_image_plane"]))
        sensors[name] = CameraSensor(f"/World/Head/{name}", resolution=tuple(resolutions[name]), annotators=annotators)
    SimulationManager.setup_simulation(dt=timestep_s, device="cpu")
    drone = RigidPrim("/World/Drone")
    rep.orchestrator.set_capture_on_play(False)
    play()
    app.update()

    def send_state() -> None:
        """Send the position, wxyz orientation, and linear and angular velocity, in the world frame, as 13 float64."""
        parts = (*drone.get_world_poses(), *drone.get_velocities())
        connection.send_bytes(np.concatenate([part.numpy()[0] for part in parts], dtype=np.float64).tobytes())

    def read_image(camera: str, annotator: str) -> bytes:
        for _ in range(MAX_WARMUP_FRAMES):
            if (data := sensors[camera].get_data(annotator)[0]) is not None:
                return data.numpy().tobytes()
            render_frame()
        raise RuntimeError(f"camera {camera} returned no {annotator} data in {MAX_WARMUP_FRAMES} frames")

    def render_frame() -> None:
        """Render the images at the current pose and wait for them, without advancing physics."""
        rep.orchestrator.step(delta_time=0.0, pause_timeline=False, rt_subframes=2)

    send_state()
    while True:
        match json.loads(connection.recv_bytes()):
            case ["step", force, torque]:
                drone.apply_forces_and_torques_at_pos([force], [torque])
                SimulationManager.step()
                send_state()
            case ["look", position, orientation]:
                head.set_world_poses([position], [orientation])
                render_frame()
                connection.send_bytes(b"")
            case ["image", camera, annotator]:
                connection.send_bytes(read_image(camera, annotator))


def main() -> None:
    scene_path, address = sys.argv[1:]
    del sys.argv[1:]  # SimulationApp forwards these to Kit
    with Client(address, "AF_UNIX") as connection:
        app = SimulationApp({"headless": True})
        try:
            serve_requests(app, scene_path, connection)
        except (EOFError, BrokenPipeError, ConnectionResetError):
            app.close()


if __name__ == "__main__":
    main()
