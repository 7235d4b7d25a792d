import importlib
import importlib.util
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mint_ros.core.geometry import Pinhole, compute_camera_pose
from mint_ros.perception.splats import cpu, reference, trainer
from mint_ros.perception.splats.autograd import GaussianParams
from mint_ros.perception.splats.model import (
    ALPHA,
    COLOUR,
    COLUMNS,
    DEPTH,
    OPACITY,
    QUAT,
    SCALE,
    make_empty_splats,
    make_isotropic_gaussians,
)


def make_random_scene(seed):
    """Return random splats (some behind the camera or off screen), a camera with partial tiles, and a (4, 4) pose."""
    rng = np.random.default_rng(seed)
    splats = rng.normal(size=(300, COLUMNS)).astype(np.float32)
    splats[:, :SCALE] = rng.uniform([-1, -3, -2], [5, 3, 2], (len(splats), 3))
    splats[:, SCALE:QUAT] = 0.6 * splats[:, SCALE:QUAT] + np.log(rng.choice([0.02, 0.15, 0.4]))
    splats[:, OPACITY] *= 5
    splats[:, COLOUR:] = rng.random((len(splats), 3))
    camera = Pinhole(int(rng.integers(30, 50)), int(rng.integers(20, 40)), 40.0, 36.0, 17.3, 14.1)
    return splats, camera, compute_camera_pose(rng.normal(size=3) * 0.2, rng.normal() * 0.3)


def assert_rasterisers_match(rasterize, rasterize_reference, seed, tolerance=1e-3):
    splats, camera, pose = make_random_scene(seed)
    outputs = rasterize(splats, camera, pose), rasterize_reference(splats, camera, pose)
    image_gradient = np.random.default_rng(seed).normal(size=outputs[0].image.shape).astype(np.float32)
    gradients = np.zeros((2, *splats.shape))
    for gradient, output in zip(gradients, outputs, strict=True):
        ids, rows = output.backward(image_gradient)
        gradient[ids] = rows
    assert outputs[1].image[..., ALPHA].max() > 0.5
    # On average, because a pixel on the very edge of a splat may round either way.
    assert np.abs(outputs[0].image - outputs[1].image).mean() < tolerance / 100
    assert (
        np.linalg.norm(gradients[0] - gradients[1], axis=0) < tolerance * np.linalg.norm(gradients[1], axis=0)
    ).all()


@pytest.mark.parametrize("seed", range(12))
def test_image_and_gradients_match_the_reference(seed):
    assert_rasterisers_match(cpu.rasterize, reference.rasterize, seed)


def test_nearer_splat_occludes_farther_at_expected_pixel():
    means, colours = np.array([[0.4, -0.2, 4], [0.2, -0.1, 2]]), np.array([[0, 0, 1], [1, 0, 0]])
    splats = make_isotropic_gaussians(means, np.array([0.1, 0.05]), colours, opacity=0.6)
    image = cpu.rasterize(splats, Pinhole(32, 24, 40, 40, 15, 11), np.eye(4)).image
    np.testing.assert_allclose(image[9, 19, :DEPTH], [0.6, 0, 0.4 * 0.6], atol=1e-5)
    np.testing.assert_allclose(image[9, 19, DEPTH:], [0.6 * 2 + 0.24 * 4, 0.84], atol=1e-5)


def test_empty_and_non_finite_splats_render_empty_image():
    splats, camera, pose = make_random_scene(0)
    for column, value in ((0, np.nan), (1, np.inf), (SCALE, 200), (SCALE, np.nan), (QUAT, np.nan), (OPACITY, np.nan)):
        invalid_splats = splats.copy()
        invalid_splats[:, column] = value
        assert not cpu.rasterize(invalid_splats, camera, pose).image.any()
    output = cpu.rasterize(make_empty_splats(), camera, pose)
    assert not output.image.any()
    assert output.backward(output.image + 1)[1].shape == (0, COLUMNS)


def test_gsplat_is_called_with_its_own_conventions(monkeypatch):
    def rasterization(means, quats, scales, opacities, colors, viewmats, matrices, width, height, **options):
        assert options == {"near_plane": 0.1, "eps2d": 0.3, "render_mode": "RGB+D"}
        (fx, _, cx), (_, fy, cy), _ = matrices[0].tolist()
        camera = Pinhole(width, height, fx, fy, cx - 0.5, cy - 0.5)
        image = reference.render_gaussians(
            GaussianParams(means, quats, scales, opacities, colors), camera, viewmats[0]
        )[None]
        return image[..., :4], image[..., 4:], {}

    monkeypatch.setitem(sys.modules, "gsplat", SimpleNamespace(rasterization=rasterization))
    spec = importlib.util.find_spec("mint_ros.perception.splats.cuda")
    spec.loader.exec_module(cuda := importlib.util.module_from_spec(spec))
    cuda.DEVICE = "cpu"
    assert_rasterisers_match(cuda.rasterize, cpu.rasterize, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize(("kernels", "expected_module"), [("None", "cpu"), ("object()", "cuda")])
def test_gsplat_is_selected_only_if_its_kernels_are_built(tmp_path, kernels, expected_module):
    (tmp_path / "gsplat" / "cuda").mkdir(parents=True)
    (tmp_path / "gsplat" / "__init__.py").write_text("rasterization = None")
    (tmp_path / "gsplat" / "cuda" / "_backend.py").write_text(f"print('built')\n_C = {kernels}")
    program = (
        f"import torch, {trainer.__name__} as fit; torch.cuda.is_available = lambda: True; "
        "fit.compile_kernels(); print('ready', fit.select_rasteriser().__module__)"
    )
    stdout = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert stdout.split() == ["built", "ready", f"mint_ros.perception.splats.{expected_module}"]


@pytest.mark.skipif(
    not (torch.cuda.is_available() and importlib.util.find_spec("gsplat")), reason="needs gsplat and a GPU"
)
@pytest.mark.parametrize("seed", range(3))
def test_cuda_matches_the_cpu(seed):
    assert_rasterisers_match(
        importlib.import_module("mint_ros.perception.splats.cuda").rasterize, cpu.rasterize, seed, tolerance=1e-2
    )
