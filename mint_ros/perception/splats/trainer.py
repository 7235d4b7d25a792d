"""The training loop, for live missions and recordings and for either rasteriser."""

import importlib.util
from collections.abc import Iterator, Sequence

import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.splats import cpu, densification
from mint_ros.perception.splats.keyframes import Keyframe
from mint_ros.perception.splats.model import COLUMNS, OPACITY, QUAT, SCALE, Rasteriser
from mint_ros.perception.splats.optimizer import (
    LAST_SPLIT_CHECK,
    PIXEL_M,
    SECOND_MOMENT,
    STATE_COLUMNS,
    STEP_COUNT,
    apply_adam_step,
    compute_loss_gradient,
)

BYTES_PER_SPLAT = 500  # its parameters, its optimizer state, and a step's buffers with every splat in view
RECENT_KEYFRAME_COUNT = 8
DENSIFY_STEPS = 100
SPLIT_FRACTION = 0.08  # of the splats with MIN_STEPS_BEFORE_SPLIT steps since they were last considered
MIN_SPLIT_SCALE_PX = 1.5
MIN_STEPS_BEFORE_SPLIT = 20
PRUNE_OPACITY_LOGIT = -3.0
TARGET_FILL_FRACTION = 0.8


def select_rasteriser() -> Rasteriser:
    """Return gsplat's rasteriser if it has a GPU and its kernels, else the CPU's. Only gsplat causes a torch import."""
    if importlib.util.find_spec("gsplat"):
        import torch

        if torch.cuda.is_available():
            from gsplat.cuda._backend import _C as KERNELS  # builds them, once; None without the CUDA toolkit

            from mint_ros.perception.splats import cuda

            if KERNELS is not None:
                return cuda.rasterize
    return cpu.rasterize


def compile_kernels() -> None:
    """Fill the caches of numba and gsplat, which a mission's worker would otherwise do at the lowest priority."""
    select_rasteriser()
    keyframe = Keyframe(
        0.0, Pinhole.from_fov(8, 8), np.eye(4), np.zeros((8, 8, 3), np.uint8), np.ones((8, 8), np.float16)
    )
    trainer = GaussianTrainer(1e5)
    trainer.add_keyframe(keyframe)
    trainer.step(keyframe)


class GaussianTrainer:
    """Fits splats to keyframes, in at most `max_bytes` of memory."""

    def __init__(self, max_bytes: float, rasterize: Rasteriser = cpu.rasterize, seed: int = 0) -> None:
        self.max_splats = int(max_bytes / BYTES_PER_SPLAT)
        self._rasterize, self._rng = rasterize, np.random.default_rng(seed)
        # Pages that are never touched cost nothing.
        self._parameters = np.zeros((self.max_splats, COLUMNS), np.float32)
        self._optimizer_state = np.zeros((self.max_splats, STATE_COLUMNS), np.float32)
        self._splat_count = self._step_count = 0

    @property
    def splats(self) -> Array:
        """The (n, COLUMNS) current splats; later steps modify this array."""
        return self._parameters[: self._splat_count]

    def add_keyframe(self, keyframe: Keyframe) -> None:
        """Remove the splats in the keyframe's free space, and initialise splats on its unmapped surfaces."""
        self._remove_splats(densification.find_free_space_violations(self.splats, keyframe))
        self.add_splats(
            *densification.initialize_gaussians(
                keyframe, self._rasterize(self.splats, keyframe.camera, keyframe.pose).image
            )
        )

    def add_splats(self, splats: Array, pixel_m: Array) -> None:
        """Add (n, COLUMNS) `splats`. `pixel_m` is the (n,) smallest pixel size at which each has been observed."""
        if self._splat_count + len(splats) > self.max_splats:
            splats, pixel_m = self._free_capacity(splats, pixel_m)
        new_rows = slice(self._splat_count, self._splat_count + len(splats))
        self._parameters[new_rows], self._optimizer_state[new_rows] = splats, 0
        self._optimizer_state[new_rows, PIXEL_M] = pixel_m
        self._splat_count = new_rows.stop

    def train_online_step(self, keyframes: Sequence[Keyframe]) -> None:
        """Run one step on a random keyframe, sampled alternately from the recent ones and from all."""
        candidates = keyframes[-RECENT_KEYFRAME_COUNT:] if self._step_count % 2 else keyframes
        self.step(candidates[int(self._rng.integers(len(candidates)))])

    def train_epochs(self, keyframes: Sequence[Keyframe], epoch_count: int) -> Iterator[None]:
        """Train on all `keyframes` for `epoch_count` epochs with a decaying learning rate, yielding after each step."""
        for epoch in range(epoch_count):
            progress = epoch / max(epoch_count - 1, 1)
            for index in self._rng.permutation(len(keyframes)):
                self.step(keyframes[index], lr_scale=0.1 ** (progress**2), densify=progress < 0.6)
                yield

    def step(self, keyframe: Keyframe, lr_scale: float = 1.0, *, densify: bool = True) -> None:
        """Run one step of gradient descent on a keyframe's colour and depth."""
        self._step_count += 1
        if densify and self._step_count % DENSIFY_STEPS == 0:
            self._densify_splats()
        visible_indices = densification.select_visible_splats(self.splats, keyframe)
        output = self._rasterize(self._parameters.take(visible_indices, axis=0), keyframe.camera, keyframe.pose)
        ids, gradient = output.backward(
            compute_loss_gradient(output.image, keyframe.colour, keyframe.depth.astype("f4"))
        )
        camera_position, focal_px = keyframe.pose[:3, 3].copy(), float(keyframe.camera.fx)
        apply_adam_step(
            self._parameters, self._optimizer_state, visible_indices[ids], gradient, camera_position, focal_px, lr_scale
        )

    def _densify_splats(self) -> None:
        """Prune the low-opacity splats, and split the large ones with the highest mean squared position gradient."""
        self._remove_splats(self.splats[:, OPACITY] < PRUNE_OPACITY_LOGIT)
        eligible = np.flatnonzero(
            self._optimizer_state[: self._splat_count, STEP_COUNT]
            - self._optimizer_state[: self._splat_count, LAST_SPLIT_CHECK]
            >= MIN_STEPS_BEFORE_SPLIT
        )
        self._optimizer_state[eligible, LAST_SPLIT_CHECK] = self._optimizer_state[eligible, STEP_COUNT]
        size, pixel_m = (
            np.exp(self._parameters[eligible, SCALE:QUAT].max(axis=1)),
            self._optimizer_state[eligible, PIXEL_M],
        )
        split_scores = self._optimizer_state[eligible, SECOND_MOMENT : SECOND_MOMENT + SCALE].sum(axis=1) * size**2
        is_large = size > MIN_SPLIT_SCALE_PX * pixel_m
        split_count = min(
            int(SPLIT_FRACTION * is_large.sum()), int(TARGET_FILL_FRACTION * self.max_splats) - self._splat_count
        )
        if split_count > 0:
            split_indices = eligible[np.argpartition(-split_scores * is_large, split_count)[:split_count]]
            self._parameters[split_indices], second_halves = densification.split_gaussians(
                self._parameters[split_indices]
            )
            self._optimizer_state[split_indices, STEP_COUNT] = self._optimizer_state[
                split_indices, LAST_SPLIT_CHECK
            ] = 0
            self.add_splats(second_halves, self._optimizer_state[split_indices, PIXEL_M])

    def _free_capacity(self, splats: Array, pixel_m: Array) -> tuple[Array, Array]:
        """Downsample the map to fit the new `splats`, and those too if they exceed the reserve. Return the new ones."""
        reserve_count = int((1 - TARGET_FILL_FRACTION) * self.max_splats)
        if len(splats) > reserve_count:
            kept_indices = densification.voxel_downsample(splats := splats.copy(), reserve_count)
            splats, pixel_m = splats[kept_indices], pixel_m[kept_indices]
        if self._splat_count + len(splats) > self.max_splats:
            remove_mask = np.ones(self._splat_count, bool)
            remove_mask[densification.voxel_downsample(self.splats, self.max_splats - reserve_count)] = False
            self._remove_splats(remove_mask)
        return splats, pixel_m

    def _remove_splats(self, remove_mask: Array) -> None:
        """Remove the rows in the (n,) `remove_mask` by moving the last rows into them, so only those
        rows are copied.
        """
        self._splat_count -= int(remove_mask.sum())
        free_indices, moved_indices = (
            np.flatnonzero(remove_mask[: self._splat_count]),
            self._splat_count + np.flatnonzero(~remove_mask[self._splat_count :]),
        )
        self._parameters[free_indices], self._optimizer_state[free_indices] = (
            self._parameters[moved_indices],
            self._optimizer_state[moved_indices],
        )
