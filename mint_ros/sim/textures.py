"""Tileable procedural textures: (SIZE, SIZE, 3) RGB in [0, 1], top row first.

A texture's name in MuJoCo and in USD file names is its function's name without the `generate_` prefix.
"""

from itertools import pairwise

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from mint_ros.core.geometry import Array

SIZE = 256


def generate_noise(rng: np.random.Generator, *scales: float) -> Array:
    """Return (SIZE, SIZE) noise with mean 0 and standard deviation 1, with features at each of `scales` (pixels)."""
    layers = [gaussian_filter(rng.standard_normal((SIZE, SIZE)), scale, mode="wrap") for scale in scales]
    total = sum(layer / layer.std() * scale**0.5 for layer, scale in zip(layers, scales, strict=True))
    return np.asarray((total - np.mean(total)) / np.std(total), np.float32)


def generate_concrete(rng: np.random.Generator) -> Array:
    """Return the texture of one floor slab, with its joints."""
    image = _generate_noisy_colour(rng, (0.6, 0.6, 0.58), 0.03)
    image[0] *= 0.65
    image[:, 0] *= 0.65
    return image


def generate_panel(rng: np.random.Generator) -> Array:
    """Return the texture of ribbed cladding over a painted plinth, from floor to ceiling."""
    image = _generate_noisy_colour(rng, (0.82, 0.83, 0.81), 0.01)
    image[:, 0::32] *= 0.8
    image[:, 1::32] *= 0.9
    image[:, 4::32] *= 1.06
    image[196:] = _generate_noisy_colour(rng, (0.33, 0.43, 0.52), 0.025)[196:]
    image[193:197] = (0.85, 0.7, 0.15)
    image[250:] *= 0.55
    image[:, :2] *= 0.7
    return image


def generate_roof(rng: np.random.Generator) -> Array:
    """Return the texture of steel decking with a girder and a lamp."""
    image = _generate_noisy_colour(rng, (0.42, 0.43, 0.45), 0.015)
    image[0::8] *= 0.82
    image[:, :12] = (0.22, 0.25, 0.3)
    lamp = np.zeros((SIZE, SIZE, 1))
    lamp[120:136, 90:178] = 1
    return image + lamp + 0.5 * gaussian_filter(lamp, (10, 10, 0))


def generate_shelves(rng: np.random.Generator) -> Array:
    """Return the texture of a rack: two bays by two levels of cartons on pallets, on a dark background."""
    image = np.full((SIZE, SIZE, 3), 0.11)
    half = SIZE // 2
    for deck in (half, SIZE):
        for bay in (0, half):
            image[deck - 18 : deck - 6, bay + 6 : bay + half - 6] = (0.62, 0.5, 0.33)
            for slot in range(bay + 12, bay + half - 24, 28):
                image[deck - 15 : deck - 9, slot : slot + 20] = 0.08
            edges = np.linspace(bay + 6, bay + half - 4, rng.integers(4, 6)).astype(int)
            for left, right in pairwise(edges):
                bottom = deck - 18
                for height in rng.integers(32, 52, size=2):
                    _draw_carton(image[bottom - height : bottom - 1, left : right - 2], rng)
                    bottom -= height
    return image * _generate_noisy_colour(rng, (1, 1, 1), 0.02)


def generate_planks(rng: np.random.Generator) -> Array:
    """Return the texture of the side of a braced wooden crate."""
    grain = gaussian_filter(rng.standard_normal((SIZE, SIZE)), (0.7, 14), mode="wrap")
    shade = 1 + 0.05 * grain / grain.std() + np.repeat(rng.uniform(-0.07, 0.07, 8), SIZE // 8)[:, None]
    shade[0 :: SIZE // 8] = 0.45
    for tone, width in ((0.55, 32), (1.12, 26)):
        cv2.line(shade, (0, SIZE), (SIZE, 0), tone, width)
    for tone, width in ((0.55, 46), (1.08, 40), (0.5, 3)):
        cv2.rectangle(shade, (0, 0), (SIZE - 1, SIZE - 1), tone, width)
    return shade[..., None] * _generate_noisy_colour(rng, (0.7, 0.55, 0.35), 0.025)


def generate_grille(rng: np.random.Generator) -> Array:
    """Return the texture of an electric heater's front: elements behind bars, and two knobs."""
    image = _generate_noisy_colour(rng, (0.85, 0.85, 0.82), 0.008)
    image[64:220, 20:236] = 0.1
    for row in (92, 136, 180):
        image[row : row + 12, 28:228] = (0.95, 0.35, 0.1)
    for column in range(26, 236, 14):
        image[64:220, column : column + 4] = 0.6
    for column in (180, 216):
        cv2.circle(image, (column, 34), 12, (0.12, 0.12, 0.12), -1)
    image[240:, 40:216] = 0.08
    return image


def generate_paint(rng: np.random.Generator) -> Array:
    """Return a slightly noisy white texture, for tinting."""
    return _generate_noisy_colour(rng, (0.95, 0.95, 0.95), 0.025)


def _draw_carton(face: Array, rng: np.random.Generator) -> None:
    height, width = face.shape[:2]
    face[:] = np.multiply((0.72, 0.55, 0.36), rng.uniform(0.8, 1.12))
    face *= np.linspace(1.05, 0.88, height)[:, None, None]
    face[: height // 3, width // 2 - 2 : width // 2 + 1] *= 0.78
    if rng.random() < 0.7:
        face[height - 14 : height - 5, 3:11] = 0.9


def _generate_noisy_colour(rng: np.random.Generator, colour: tuple[float, float, float], amplitude: float) -> Array:
    return (1 + amplitude * generate_noise(rng, 0.6, 3, 12).astype(float))[..., None] * colour
