"""Encode descriptors and gaps as network inputs: the mean and standard deviation of bonus, penalty,
failure and trap.
"""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.descriptors import TYPES, Descriptors, Kind, Space

EFFECT_COUNT = 4
ENCODING_SIZE = 2 * EFFECT_COUNT
# A door is a passage that always or never fails
_EFFECT_OF_KIND = np.eye(EFFECT_COUNT, dtype=np.float32)[[0, 1, 2, 2, 3]]
BISECTION_DEPTH = 3  # bisections of w below the subtype: the paper's tree has depth 5


def encode_descriptors(descriptors: Descriptors) -> Array:
    """Encode known descriptors as (..., ENCODING_SIZE) float32, with zero standard deviation."""
    means = _EFFECT_OF_KIND[descriptors.kind] * np.asarray(descriptors.w, np.float32)[..., None]
    return np.concatenate([means, np.zeros_like(means)], axis=-1)


def encode_gap(space: Space, mask: Array) -> Array:
    """Encode the gap with this (atoms,) mask as (ENCODING_SIZE,). Only masked replay trains on such inputs."""
    effects, weights = encode_descriptors(space.atoms)[mask, :EFFECT_COUNT], space.prior[mask]
    mean = np.average(effects, axis=0, weights=weights)
    std_dev = np.sqrt(np.average((effects - mean) ** 2, axis=0, weights=weights))
    return np.concatenate([mean, std_dev]).astype(np.float32)


class DescriptorMasker:
    """Replaces a descriptor with one of its ancestors in the paper's tree."""

    def __init__(self, space: Space) -> None:
        self._space = space
        kinds, values = space.atoms.kind, space.atoms.w
        same_type = np.isin(kinds, TYPES["reward"])[:, None] == np.isin(kinds, TYPES["reward"])
        levels = [np.ones_like(same_type), same_type]
        for depth in range(BISECTION_DEPTH + 1):
            interval_index = np.minimum(values * 2**depth, 2**depth - 1).astype(int)
            levels.append((kinds[:, None] == kinds) & (interval_index[:, None] == interval_index))
        self._nodes = np.array([[encode_gap(space, mask) for mask in level] for level in levels])

    def __call__(self, descriptors: Descriptors, rng: np.random.Generator) -> Array:
        """Return the (n, ENCODING_SIZE) encoding of a gap of random depth that contains each descriptor."""
        return self._nodes[rng.integers(len(self._nodes), size=len(descriptors)), self._space.index(descriptors)]


def from_rows(rows: Array) -> Descriptors:
    """Convert (..., 2) observation rows of kind and w to descriptors."""
    return Descriptors(rows[..., 0].astype(int), rows[..., 1])


def to_row(descriptors: Descriptors) -> Array:
    """Convert the first descriptor to a (2,) row of kind and w."""
    return np.array([descriptors.kind[0], descriptors.w[0]], np.float32)


NEUTRAL_DESCRIPTOR = Descriptors(np.array([Kind.DOOR]), np.zeros(1))  # an open passage has no effect
