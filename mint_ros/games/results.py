"""Statistics and CSV export of per-episode results."""

import csv
import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mint_ros.core.statistics import compute_t_half_width
from mint_ros.errors import InputError


class MeanEstimate(NamedTuple):
    """A mean, and the half-width of its 95% confidence interval (None for a single sample)."""

    value: float
    half_width: float | None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The bounds of the confidence interval."""
        return None if self.half_width is None else (self.value - self.half_width, self.value + self.half_width)

    def __format__(self, spec: str) -> str:
        return f"{self.value:z{spec}}" + ("" if self.half_width is None else f" ± {self.half_width:{spec}}")


def estimate_mean(samples: Sequence[float]) -> MeanEstimate:
    """Compute the mean of `samples`, with Student's t interval."""
    return MeanEstimate(float(np.mean(samples)), compute_t_half_width(samples) if len(samples) > 1 else None)


def estimate_field_mean(episodes: Sequence[Any], field: str) -> MeanEstimate:
    """Compute the mean of the attribute `field` over `episodes`."""
    return estimate_mean([getattr(episode, field) for episode in episodes])


def check_output_path(path: Path, option: str) -> None:
    """Raise InputError unless `path` is new and writable, so that a long run fails early."""
    try:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path}: exists, and is never overwritten. Give {option} a new name")
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write there ({error.strerror}). Give {option} another name") from None
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: its parent directory is read-only. Give {option} another name")


def write_csv(path: Path, episodes: Sequence[Any]) -> None:
    """Write a new CSV file with one row per episode dataclass. Fields with repr=False are omitted."""
    names = [field.name for field in dataclasses.fields(episodes[0]) if field.repr]
    with path.open("x", newline="", encoding="utf-8") as file:
        rows = ([_to_csv_value(getattr(episode, name)) for name in names] for episode in episodes)
        csv.writer(file).writerows([names, *rows])


def _to_csv_value(value: Any) -> Any:
    return int(value) if isinstance(value, bool) else round(value, 6) + 0.0 if isinstance(value, float) else value
