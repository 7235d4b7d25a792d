"""A textured room with a red crate, rendered analytically."""

import numpy as np

from mint_ros.core.geometry import Box, Pinhole, compute_camera_pose
from mint_ros.messages import Frame, Picture
from mint_ros.perception.view import View

ROOM = Box((0.0, 0.0, 0.0), (6.05, 4.05, 2.6))
CRATE = Box((4.0, 2.5, 0.0), (4.8, 3.3, 0.9))
COLOUR_CAMERA, DEPTH_CAMERA = Pinhole.from_fov(96, 72), Pinhole.from_fov(64, 48)


def render_rgbd(camera, pose):
    """Return (h, w) float32 depth in m and (h, w, 3) uint8 RGB, from the (4, 4) optical-to-world `pose`."""
    rows, columns = np.indices((camera.height, camera.width))
    camera_position, rays = (
        pose[:3, 3],
        camera.unproject_pixels(columns, rows, np.ones(rows.shape)) @ pose[:3, :3].T + 1e-12,
    )
    room, crate = ((np.array([box.min, box.max])[:, None, None] - camera_position) / rays for box in (ROOM, CRATE))
    entry_depth, exit_depth = crate.min(axis=0).max(axis=-1), crate.max(axis=0).min(axis=-1)
    on_crate = (entry_depth > 0) & (entry_depth < exit_depth)
    depth = np.where(on_crate, entry_depth, room.max(axis=0).min(axis=-1))
    texture = np.sin((camera_position + depth[..., None] * rays) @ np.array([[3, 1, -4], [2, -5, 1], [4, 3, 2]]))
    rgb = np.where(on_crate[..., None], [230, 20, 20], [70, 150, 130] + 60 * texture)
    return depth.astype(np.float32), rgb.astype(np.uint8)


def render_room_view(pose, t=0.0, colour_camera=COLOUR_CAMERA, colour_pose=None):
    depth, colour = (
        render_rgbd(DEPTH_CAMERA, pose)[0],
        render_rgbd(colour_camera, pose if colour_pose is None else colour_pose)[1],
    )
    return View(Frame(t, Picture(depth, DEPTH_CAMERA), colour=Picture(colour, colour_camera)), pose)


def generate_trajectory(count=16):
    """Yield `count` (time, position, yaw) samples of a trajectory towards the crate."""
    for step, fraction in enumerate(np.linspace(0, 1, count)):
        yield 0.3 * step, np.array([1 + 1.8 * fraction, 1.0 + fraction**2, 1.3]), 1.1 - 1.3 * fraction


def render_trajectory(count=16):
    return [render_room_view(compute_camera_pose(position, yaw), t) for t, position, yaw in generate_trajectory(count)]


def compute_psnr(image, reference):
    return -10 * np.log10(np.mean((np.asarray(image) / 255 - reference / 255) ** 2))
