"""Run named batches of episodes and cache each on disk, so that an interrupted run can resume."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from filelock import FileLock, Timeout

from mint_ros.errors import InputError
from mint_ros.games.results import write_csv
from mint_ros.jobs import run_jobs

FORMAT = 1
MANIFEST_FILE, LOCK_FILE = "settings.json", ".lock"
Batch = Callable[[], Sequence[Any]]  # runs the episodes, and returns a dataclass for each
BatchResults = dict[str, list[SimpleNamespace]]


def run_batches(
    batches: Mapping[str, Batch], output_directory: Path, settings: Mapping[str, Any], workers: int | None = None
) -> tuple[BatchResults, dict[str, str]]:
    """Run the uncached batches. Return the episodes of each batch, and the error of each failed batch.

    `output_directory` must be new, or have been created with the same `settings`.
    """
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        _check_manifest(output_directory, {"format": FORMAT, **settings})
        with FileLock(output_directory / LOCK_FILE, timeout=0):
            (episode_directory := output_directory / "episodes").mkdir(exist_ok=True)
            pending_names = [name for name in batches if not (episode_directory / f"{name}.json").exists()]
            errors = {}
            for job in run_jobs(
                _run_batch, [batches[name] for name in pending_names], workers=workers, label="batches"
            ):
                if job.value is None:
                    errors[pending_names[job.index]] = job.error or ""
                else:
                    _save_batch(episode_directory, pending_names[job.index], job.value)
            return {
                name: _load_batch(episode_directory / f"{name}.json") for name in batches if name not in errors
            }, errors
    except Timeout:
        raise InputError(
            f"{output_directory}: another run is using it. Wait, or set --out to a new directory"
        ) from None
    except OSError as error:
        raise InputError(
            f"{output_directory}: cannot write there ({error.strerror}). Set --out to another directory"
        ) from None


def _run_batch(batch: Batch) -> Sequence[Any]:
    return batch()


def _check_manifest(output_directory: Path, expected_manifest: dict[str, Any]) -> None:
    text = json.dumps(expected_manifest, indent=2, sort_keys=True)
    if not any(output_directory.iterdir()):
        (output_directory / MANIFEST_FILE).write_text(text)
    elif (
        not (output_directory / MANIFEST_FILE).is_file()
        or (output_directory / MANIFEST_FILE).read_bytes() != text.encode()
    ):
        raise InputError(
            f"{output_directory}: holds other results, and is never overwritten. Set --out to a new directory"
        )


def _save_batch(episode_directory: Path, name: str, episodes: Sequence[Any]) -> None:
    """Write the batch as CSV and JSON.

    The JSON is written last and atomically, since it marks the batch as complete.
    """
    (episode_directory / f"{name}.csv").unlink(missing_ok=True)
    write_csv(episode_directory / f"{name}.csv", episodes)
    temporary_path = episode_directory / f"{name}.new"
    temporary_path.write_text(
        json.dumps([dataclasses.asdict(episode) for episode in episodes], default=lambda value: value.item())
    )
    temporary_path.replace(episode_directory / f"{name}.json")


def _load_batch(path: Path) -> list[SimpleNamespace]:
    try:
        return [SimpleNamespace(**episode) for episode in json.loads(path.read_text())]
    except (ValueError, TypeError):
        raise InputError(f"{path}: is corrupt. Delete it to rerun that batch") from None
