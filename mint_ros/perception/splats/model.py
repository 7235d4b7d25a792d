"""The splat model, an (n, 14) float32 array with one row for each Gaussian, and the rasteriser interface."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array, Pinhole

# The first column of each part of a row.
MEAN = 0  # x, y, z in the world, m
SCALE = 3  # the logarithms of three standard deviations, m
QUAT = 6  # a quaternion w, x, y, z of any length, from the splat's axes to the world's
OPACITY = 10  # a logit
COLOUR = 11  # red, green and blue from 0 to 1, independent of the view direction
COLUMNS = 14

# The rendered channels after red, green and blue. Like them, depth is premultiplied by alpha.
DEPTH, ALPHA, CHANNELS = 3, 4, 5

# The conventions of gsplat, which splat viewers share.
EPS2D = 0.3  # px^2, added to every splat's variance on the screen
MIN_ALPHA, MAX_ALPHA = 1 / 255, 0.999  # the limits of a splat's alpha at a pixel
MIN_TRANSMITTANCE = 1e-4  # compositing of a pixel stops at this transmittance
FRUSTUM_MARGIN = 0.15  # the projection's Jacobian is clamped this fraction of the image past its edge
NEAR_PLANE_M = 0.1


@dataclass(frozen=True)
class RenderOutput:
    """A rendered image and its backward pass."""

    image: Array  # (h, w, CHANNELS) float32
    # From the gradient of a loss by `image` to (k,) row numbers and the (k, COLUMNS) gradient by those rows.
    backward: Callable[[Array], tuple[Array, Array]]


# Takes the splats, the camera and the (4, 4) pose from its optical frame to the world.
Rasteriser = Callable[[Array, Pinhole, Array], RenderOutput]


def make_empty_splats() -> Array:
    """Return a (0, COLUMNS) splat array."""
    return np.empty((0, COLUMNS), np.float32)


def make_isotropic_gaussians(means: Array, scales: Array, colours: Array, opacity: float) -> Array:
    """Return spherical splats at (n, 3) `means`, with (n,) standard deviations (m) and (n, 3) colours from 0 to 1."""
    splats = np.zeros((len(means), COLUMNS), np.float32)
    splats[:, :SCALE], splats[:, SCALE:QUAT], splats[:, COLOUR:] = means, np.log(scales)[:, None], colours
    splats[:, QUAT], splats[:, OPACITY] = 1, np.log(opacity / (1 - opacity))
    return splats
