"""Wrap a torch renderer's image and its autograd backward pass in a `RenderOutput`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from mint_ros.core.geometry import Array
from mint_ros.perception.splats.model import COLOUR, OPACITY, QUAT, SCALE, RenderOutput


class GaussianParams(NamedTuple):
    """Splats as tensors, in the order and the units that gsplat takes."""

    means: torch.Tensor  # (n, 3) m
    quats: torch.Tensor  # (n, 4) w, x, y, z, of any length
    scales: torch.Tensor  # (n, 3) m
    opacities: torch.Tensor  # (n,) 0 to 1
    colours: torch.Tensor  # (n, 3) 0 to 1


def render_with_autograd(splats: Array, device: str, render: Callable[[GaussianParams], torch.Tensor]) -> RenderOutput:
    """Render the (n, COLUMNS) `splats` on `device` with `render`, which returns the (h, w, CHANNELS) image."""
    parameters = torch.from_numpy(splats).to(device).requires_grad_()
    scales, opacities = parameters[:, SCALE:QUAT].exp(), parameters[:, OPACITY].sigmoid()
    image = render(
        GaussianParams(parameters[:, :SCALE], parameters[:, QUAT:OPACITY], scales, opacities, parameters[:, COLOUR:])
    )

    def backward(gradient: Array) -> tuple[Array, Array]:
        (parameter_gradients,) = torch.autograd.grad(image, parameters, torch.from_numpy(gradient).to(device))
        visible_indices = parameter_gradients.any(dim=1).nonzero()[:, 0]
        return visible_indices.cpu().numpy().astype(np.int32), parameter_gradients[visible_indices].cpu().numpy()

    return RenderOutput(image.detach().cpu().numpy(), backward)
