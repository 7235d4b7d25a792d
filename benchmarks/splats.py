"""Score `mint-ros map` on held-out views against Open3D's TSDF, and see how it grows with the length of a bag.

python benchmarks/splats.py flight BAG [SECONDS]   record the start of a simulated flight in the warehouse
python benchmarks/splats.py views BAG [OPTION...]  held-out views; the options go to `mint-ros map`
python benchmarks/splats.py growth SHORT LONG [OPTION...]
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from mint_ros.core.geometry import Array, compute_camera_pose
from mint_ros.messages import GimbalState, Odometry
from mint_ros.perception.splats.keyframes import Keyframe, make_keyframe
from mint_ros.perception.splats.pictures import BACKGROUND_GREY
from mint_ros.perception.view import View
from mint_ros.recording.colour_calibration import calibrate_colour_camera
from mint_ros.recording.options import MapOptions
from mint_ros.recording.reader import Recording
from mint_ros.recording.validation import sample_views
from mint_ros.settings import Settings

ROOT = Path(__file__).parents[1]
HOLD_OUT, WIDTH = 8, 320


def record_flight(bag: Path, duration_s: float) -> None:
    """Fly a mission, render its images from the true trajectory, and label them with the drone's noisy odometry."""
    from mint_ros.campaign import lockstep
    from mint_ros.sim.scenario import load_scenario
    from mint_ros.sim.sensors import Sensors

    sys.path.append(str(ROOT / "test" / "helpers"))
    from bag_writer import write_bag

    def record_message(message: object) -> None:
        if isinstance(message, Odometry):
            if message.t >= duration_s:
                raise TimeoutError
            odometry_messages.append(message)
        elif isinstance(message, GimbalState):
            pitches.append(message.pitch)

    scenario, odometry_messages, pitches = load_scenario(ROOT / "config" / "warehouse.yaml"), [], []
    with tempfile.TemporaryDirectory() as output_directory:
        with contextlib.suppress(TimeoutError):
            lockstep.run_mission(
                scenario, Settings(out=Path(output_directory), detector="thermal", strategy="never"), record_message
            )
        ground_truth = np.loadtxt(Path(output_directory) / "truth.csv", delimiter=",", skiprows=1)
    sensors = Sensors(scenario)
    views = (
        View(
            sensors.frame(true_pose[1:4], np.radians(true_pose[4]), pitch=pitch, t=odom.t, colour=True),
            compute_camera_pose(odom.position, odom.yaw, pitch),
        )
        # The colour camera's rate
        for odom, true_pose, pitch in list(zip(odometry_messages, ground_truth, pitches, strict=False))[::8]
    )
    write_bag(bag, views, colour="png", thermal=True)
    sensors.close()


def run_map(bag: Path, output_directory: Path, options: list[str]) -> float:
    """Run `mint-ros map`, print its time and peak memory, and return its CPU time in s."""
    options = ["--hold-out", str(HOLD_OUT), "--width", str(WIDTH), *options]
    command, start = (
        [Path(sys.executable).with_name("mint-ros"), "map", bag, "--out", output_directory, *options],
        time.monotonic(),
    )
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("mint-ros map failed")
    summary, cpu_s = json.loads((output_directory / "map.json").read_text()), usage.ru_utime + usage.ru_stime
    print(
        f"{bag.name}: {summary['colour_frames']} frames, {summary['keyframes']} keyframes, {summary['splats']} splats; "
        f"{cpu_s:.0f} s of CPU, {time.monotonic() - start:.0f} s in all, {usage.ru_maxrss * 1024 / 1e6:.0f} MB at most"
    )
    return cpu_s


def render_tsdf_views(training_frames: list[Keyframe], held_out: list[Keyframe]) -> list[Array]:
    """Ray-cast a 2 cm TSDF's mesh at each `held_out` frame. Return (h, w, 3) RGB from 0 to 1, NaN where rays miss."""
    import open3d as o3d

    from mint_ros.recording.mesh import integrate_keyframes

    mesh = integrate_keyframes(
        training_frames, 0.02, max_block_count=300_000, truncation_voxels=8.0
    ).extract_triangle_mesh(weight_threshold=0.5)
    scene, triangles, colours = (
        o3d.t.geometry.RaycastingScene(),
        mesh.triangle.indices.numpy(),
        mesh.vertex.colors.numpy(),
    )
    scene.add_triangles(mesh)
    views = []
    for frame in held_out:
        rows, columns = np.indices(frame.depth.shape)
        rays = frame.camera.unproject_pixels(columns, rows, np.ones(rows.shape)) @ frame.pose[:3, :3].T
        hits = scene.cast_rays(np.dstack([np.broadcast_to(frame.pose[:3, 3], rays.shape), rays]).astype(np.float32))
        hit, view = np.isfinite(hits["t_hit"].numpy()), np.full(rays.shape, np.nan)
        u, v = hits["primitive_uvs"].numpy()[hit].T
        view[hit] = np.einsum("kn,nkc->nc", [1 - u - v, u, v], colours[triangles[hits["primitive_ids"].numpy()[hit]]])
        views.append(view)
    return views


def open_bag(bag: Path, hold_out: int | None, *, corrected: bool) -> Recording:
    """Open `bag` with its recorded calibration or, if `corrected`, with the one that `mint-ros map` estimates."""
    recording = Recording(bag, MapOptions(hold_out=hold_out))
    if corrected:
        calibrate_colour_camera(recording, sample_views(Recording(bag, MapOptions(hold_out=HOLD_OUT)))[1])
    return recording


def load_held_out_frames(recording: Recording) -> list[Keyframe]:
    """Return the held-out frames, which are the ground truth for both the splats and the TSDF."""
    frame_indices = [indices for indices in recording.frame_indices if indices.images.get("colour", 1) % HOLD_OUT == 0]
    return [make_keyframe(view, WIDTH) for _, view in recording.read_views(frame_indices)]


def compute_mean_psnr(views: list[Array], references: list[Keyframe]) -> float:
    """Return the mean PSNR in dB of the (h, w, 3) `views` (0 to 1), ignoring NaN pixels."""
    errors = [
        np.nanmean((view - reference.colour / 255) ** 2) for view, reference in zip(views, references, strict=True)
    ]
    return float(np.mean(-10 * np.log10(errors)))


def score_tsdf(bag: Path, splats: list[Array], *, corrected: bool) -> list[Array]:
    """Print the PSNR of the splats and of the TSDF, and return the TSDF's views."""
    references = load_held_out_frames(open_bag(bag, None, corrected=corrected))
    recording = open_bag(bag, HOLD_OUT, corrected=corrected)
    training_frames = [
        make_keyframe(view, WIDTH)
        for _, view in recording.read_views(recording.frame_indices)
        if view.frame.colour is not None
    ]
    mesh_views = render_tsdf_views(training_frames, references)
    black, grey = (
        compute_mean_psnr([np.nan_to_num(view, nan=fill) for view in mesh_views], references)
        for fill in (0, BACKGROUND_GREY)
    )
    covered = [splat_view + 0 * tsdf_view for splat_view, tsdf_view in zip(splats, mesh_views, strict=True)]
    print(
        f"TSDF with the {'corrected' if corrected else 'recorded'} calibration\n"
        f"  all pixels: splats {compute_mean_psnr(splats, references):.1f} dB, TSDF {black:.1f} dB, "
        f"with grey holes {grey:.1f} dB\n"
        f"  pixels that the TSDF covers: splats {compute_mean_psnr(covered, references):.1f} dB, "
        f"TSDF {compute_mean_psnr(mesh_views, references):.1f} dB"
    )
    return mesh_views


def compare_views(bag: Path, output_directory: Path) -> None:
    frame_numbers = json.loads((output_directory / "map.json").read_text())["held_out"]
    splats = [
        np.asarray(Image.open(output_directory / "views" / f"{frame_number}.png")) / 255
        for frame_number in frame_numbers
    ]
    mesh_views = score_tsdf(bag, splats, corrected=False)
    if open_bag(bag, None, corrected=True).calibrations != open_bag(bag, None, corrected=False).calibrations:
        score_tsdf(bag, splats, corrected=True)
    references = load_held_out_frames(open_bag(bag, None, corrected=False))
    rows = [
        np.hstack([reference.colour / 255, *views])
        for reference, *views in zip(references, splats, mesh_views, strict=True)
    ]
    Image.fromarray((255 * np.nan_to_num(np.vstack(rows))).astype(np.uint8)).save(
        comparison_path := output_directory.parent / "views.png"
    )
    print(f"Camera, splats and TSDF side by side: {comparison_path}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    match sys.argv[1:]:
        case ["flight", bag, *seconds]:
            record_flight(Path(bag), float(seconds[0]) if seconds else np.inf)
        case ["views", bag, *options]:
            run_map(Path(bag), out := Path(tempfile.mkdtemp()) / "map", options)
            compare_views(Path(bag), out)
        case ["growth", short, long, *options]:
            first, second = (run_map(Path(bag), Path(tempfile.mkdtemp()) / "map", options) for bag in (short, long))
            print(f"The long bag takes {second / first:.1f} times the CPU time")
        case _:
            sys.exit(__doc__)
