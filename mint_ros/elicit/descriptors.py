"""The paper's descriptor of an unknown object: type, subtype and value."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mint_ros.core.geometry import Array

LEVEL_COUNT = 40  # bins of w; tenths and the paper's eighths both fall on bin edges


class Kind(IntEnum):
    """The subtype of a descriptor, which defines the meaning of its value w in [0, 1]."""

    BONUS = 0  # reward of w, once
    PENALTY = 1  # reward of -w
    DOOR = 2  # open when w is 0, shut when w is 1
    SLIP = 3  # each attempt to enter fails with probability w
    TRAP = 4  # entering costs a life with probability w


TYPES = {"reward": (Kind.BONUS, Kind.PENALTY), "transition": (Kind.DOOR, Kind.SLIP, Kind.TRAP)}
DEFAULT_KINDS = (Kind.BONUS, Kind.PENALTY, Kind.DOOR, Kind.SLIP)


@dataclass(frozen=True, eq=False)
class Descriptors:
    """A batch of descriptors, as two arrays of the same shape."""

    kind: Array  # of Kind
    w: Array

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, index: int | slice | Array) -> "Descriptors":
        return Descriptors(self.kind[index], self.w[index])

    @property
    def reward(self) -> Array:
        """The reward for entering, in units of w."""
        return self.w * (self.kind == Kind.BONUS) - self.w * (self.kind == Kind.PENALTY)

    @property
    def failure(self) -> Array:
        """The probability that an attempt to enter fails."""
        return self.w * ((self.kind == Kind.DOOR) | (self.kind == Kind.SLIP))


class Space:
    """The descriptor space, discretised into atoms: LEVEL_COUNT for each kind, and two for a door.

    Beliefs are weights over the atoms and facts are sets of them. `shares` is the prior over `kinds`, uniform by
    default. A bonus or penalty is displayed as `reward_scale` times w; only question text uses the scale.
    """

    def __init__(
        self, kinds: Sequence[Kind] = DEFAULT_KINDS, *, shares: Sequence[float] | None = None, reward_scale: float = 1.0
    ) -> None:
        self.kinds = tuple(kinds)
        self.reward_scale = reward_scale
        self.shares = np.array(shares or [1.0] * len(kinds), float)
        self.shares /= self.shares.sum()
        levels = [
            np.array([0.0, 1.0]) if kind is Kind.DOOR else (np.arange(LEVEL_COUNT) + 0.5) / LEVEL_COUNT
            for kind in kinds
        ]
        counts = [len(kind_levels) for kind_levels in levels]
        self.atoms = Descriptors(np.repeat(self.kinds, counts), np.concatenate(levels))
        self.prior = np.repeat(self.shares / counts, counts)

    def __len__(self) -> int:
        return len(self.prior)

    def sample_descriptors(self, rng: np.random.Generator, count: int) -> Descriptors:
        """Sample `count` descriptors from the prior, with continuous w."""
        kind, w = rng.choice(self.kinds, count, p=self.shares), rng.random(count)
        return Descriptors(kind, np.where(kind == Kind.DOOR, w.round(), w))

    def index(self, descriptors: Descriptors) -> Array:
        """Return the atom index of each descriptor, in the shape of `descriptors.kind`."""
        kind, w = np.asarray(descriptors.kind)[..., None], np.asarray(descriptors.w)[..., None]
        return np.where(self.atoms.kind == kind, abs(self.atoms.w - w), np.inf).argmin(axis=-1)

    def make_interval_mask(self, kind: Kind, low: float = 0.0, high: float = 1.0) -> Array:
        """Return the (atoms,) boolean mask of `kind` with w in [low, high]."""
        return (self.atoms.kind == kind) & (low <= self.atoms.w) & (self.atoms.w <= high)
