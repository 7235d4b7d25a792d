"""The gradient of the training loss, and Adam updates of the visible splats."""

import math

import numpy as np

from mint_ros.core import airframe
from mint_ros.core.geometry import Array
from mint_ros.perception.splats.model import ALPHA, COLOUR, COLUMNS, DEPTH, OPACITY, QUAT, SCALE
from mint_ros.perception.splats.projection import jit_kernel

COLOUR_HUBER_DELTA = 0.15  # the colour loss is quadratic up to this error, and linear beyond
DEPTH_WEIGHT = 0.01
ALPHA_WEIGHT = 0.02
NOISE_M, NOISE_PER_M = 0.02 + 2 * airframe.DEPTH_NOISE_M, 2 * airframe.DEPTH_NOISE_PER_M

# Adam's learning rates, by column. Those of the mean are in pixels, so near and far splats converge equally fast.
LEARNING_RATES = np.repeat(
    np.array([0.15, 0.03, 0.02, 0.08, 0.015], "f4"), np.diff([0, SCALE, QUAT, OPACITY, COLOUR, COLUMNS])
)
ONE_MINUS_BETA1, ONE_MINUS_BETA2 = 0.2, 0.02
MIN_SCALE_PX, MAX_SCALE_PX = 0.1, 24.0  # the limits of a splat's scales, in its finest pixels
MAX_OPACITY_LOGIT = 6.0  # logit

# The columns of each splat's optimizer state, after Adam's first moment.
SECOND_MOMENT = COLUMNS  # Adam's mean squared gradient
STEP_COUNT = 2 * COLUMNS
LAST_SPLIT_CHECK = STEP_COUNT + 1  # its step count when it was last considered for splitting
PIXEL_M = LAST_SPLIT_CHECK + 1  # the smallest pixel size at which it has been observed
STATE_COLUMNS = PIXEL_M + 1


@jit_kernel
def compute_loss_gradient(image: Array, colour: Array, depth: Array) -> Array:
    """Return the gradient by the (h, w, CHANNELS) `image` of Huber losses on colour and depth, and a loss on alpha.

    The targets are the keyframe's (h, w, 3) uint8 `colour` and (h, w) `depth` in m.
    """
    gradient = np.zeros_like(image)
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            for k in range(3):
                error = image[row, column, k] - colour[row, column, k] / 255
                gradient[row, column, k] = min(max(error, -COLOUR_HUBER_DELTA), COLOUR_HUBER_DELTA)
            alpha, z = image[row, column, ALPHA], depth[row, column]
            gradient[row, column, ALPHA] = ALPHA_WEIGHT * (alpha - 1)
            if z > 0:
                noise = NOISE_M + NOISE_PER_M * z * z
                depth_gradient = DEPTH_WEIGHT / z * min(max((image[row, column, DEPTH] - alpha * z) / noise, -1.0), 1.0)
                gradient[row, column, DEPTH] = depth_gradient
                gradient[row, column, ALPHA] -= depth_gradient * z
    return gradient


@jit_kernel
def apply_adam_step(
    splats: Array, state: Array, ids: Array, gradient: Array, camera_position: Array, focal_px: float, lr_scale: float
) -> None:
    """Update the rows `ids` of `splats` and `state` in place, from their (k, COLUMNS) `gradient`.

    `camera_position` is (3,), in m in the world frame. `lr_scale` multiplies every learning rate.
    """
    for n in range(len(ids)):
        if gradient[n, OPACITY] == 0:
            continue  # occluded
        i = ids[n]
        distance = math.sqrt(
            (splats[i, 0] - camera_position[0]) ** 2
            + (splats[i, 1] - camera_position[1]) ** 2
            + (splats[i, 2] - camera_position[2]) ** 2
        )
        pixel_m = state[i, PIXEL_M] = min(state[i, PIXEL_M], np.float32(distance / focal_px))
        state[i, STEP_COUNT] += 1
        # Use cumulative averages for the first steps, in place of Adam's bias correction.
        first_weight = np.float32(max(1 / state[i, STEP_COUNT], ONE_MINUS_BETA1))
        second_weight = np.float32(max(1 / state[i, STEP_COUNT], ONE_MINUS_BETA2))
        for k in range(COLUMNS):
            g = gradient[n, k]
            first_moment = state[i, k] = state[i, k] + first_weight * (g - state[i, k])
            second_moment = state[i, SECOND_MOMENT + k] = state[i, SECOND_MOMENT + k] + second_weight * (
                g * g - state[i, SECOND_MOMENT + k]
            )
            learning_rate = np.float32(lr_scale) * LEARNING_RATES[k] * (pixel_m if k < SCALE else np.float32(1))
            splats[i, k] -= learning_rate * first_moment / (math.sqrt(second_moment) + np.float32(1e-4))
        log_pixel = math.log(pixel_m)
        for k in range(3):
            scale = max(splats[i, SCALE + k], log_pixel + math.log(MIN_SCALE_PX))
            splats[i, SCALE + k] = min(scale, log_pixel + math.log(MAX_SCALE_PX))
            splats[i, COLOUR + k] = min(max(splats[i, COLOUR + k], 0), 1)
        splats[i, OPACITY] = min(splats[i, OPACITY], MAX_OPACITY_LOGIT)
