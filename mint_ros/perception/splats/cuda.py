"""The rasteriser for NVIDIA GPUs: gsplat. Importing this loads torch."""

import numpy as np
import torch
from gsplat import rasterization

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.splats import cpu
from mint_ros.perception.splats.autograd import GaussianParams, render_with_autograd
from mint_ros.perception.splats.model import EPS2D, NEAR_PLANE_M, RenderOutput

DEVICE = "cuda"


def rasterize(splats: Array, camera: Pinhole, pose: Array) -> RenderOutput:
    """Render `splats` with gsplat; see `Rasteriser`."""
    if not len(splats):
        return cpu.rasterize(splats, camera, pose)
    # gsplat puts the centre of the first pixel at (0.5, 0.5), where ROS puts it at (0, 0).
    intrinsics = [[camera.fx, 0, camera.cx + 0.5], [0, camera.fy, camera.cy + 0.5], [0, 0, 1]]
    view_matrix, camera_matrix = (
        torch.tensor(values, dtype=torch.float32, device=DEVICE) for values in (np.linalg.inv(pose), intrinsics)
    )

    def render_gaussians(params: GaussianParams) -> torch.Tensor:
        size = camera.width, camera.height
        rgbd, alpha, _ = rasterization(
            *params,
            view_matrix[None],
            camera_matrix[None],
            *size,
            near_plane=NEAR_PLANE_M,
            eps2d=EPS2D,
            render_mode="RGB+D",
        )
        return torch.cat([rgbd[0], alpha[0]], dim=-1)

    return render_with_autograd(splats, DEVICE, render_gaussians)
