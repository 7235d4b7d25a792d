"""A campaign's directory. Each run directory is added atomically, and is never overwritten."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from mint_ros.campaign.code_digest import compute_code_digest, compute_digest, compute_plugin_digests
from mint_ros.campaign.result import RESULT_FILE, Result
from mint_ros.campaign.sweep import MissionSpec, ParameterSweep
from mint_ros.errors import InputError
from mint_ros.settings import Settings
from mint_ros.sim.scenario import Scenario

MANIFEST_FILE, PAGE_FILE, MISSIONS_CSV, SUMMARY_JSON = RESERVED_FILES = (
    "campaign.json",
    "index.html",
    "missions.csv",
    "summary.json",
)
LOCK_FILE, STAGING_DIRECTORY, ERRORS_DIRECTORY = ".lock", ".incoming", ".errors"  # no scenario's name starts with a dot
MISMATCH_REMEDY = "Repeat the first command, or set --out to a new directory"


class Manifest(BaseModel):
    """The settings, scenarios and code that produced the results in a directory."""

    format: Literal[1] = 1
    settings: dict[str, list[Any]]
    scenarios: dict[str, str]  # a digest of each, by name
    code: dict[str, str]  # digests of mint_ros, and of each plugin

    @classmethod
    def from_sweep(cls, sweep: ParameterSweep) -> "Manifest":
        return cls(
            settings=sweep.values_by_setting,
            scenarios={scenario.name: _compute_scenario_digest(scenario) for scenario in sweep.scenarios},
            code={"mint_ros": compute_code_digest()} | compute_plugin_digests(sweep.variants),
        )


@contextmanager
def lock_directory(directory: Path, sweep: ParameterSweep) -> Iterator[dict[str, Result]]:
    """Lock `directory` for `sweep`, and yield its completed results, keyed by run directory."""
    for scenario in sweep.scenarios:
        if scenario.name.casefold() in RESERVED_FILES:
            raise InputError(f"name: '{scenario.name}' is reserved for a campaign file. Rename the scenario")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if not (directory / MANIFEST_FILE).exists() and {path.name for path in directory.iterdir()} - {
            LOCK_FILE,
            STAGING_DIRECTORY,
        }:
            raise InputError(f"{directory}: is not empty and has no {MANIFEST_FILE}. Set --out to a new directory")
        with FileLock(directory / LOCK_FILE, timeout=0):
            # Partial files from an interrupted campaign
            shutil.rmtree(directory / STAGING_DIRECTORY, ignore_errors=True)
            (directory / STAGING_DIRECTORY).mkdir()
            yield _load_completed_results(directory, sweep)
            (directory / STAGING_DIRECTORY).rmdir()
    except Timeout:
        raise InputError(f"{directory}: another campaign has locked it. Wait, or change --out") from None
    except OSError as error:
        raise InputError(f"{directory}: is not writable ({error}). Fix that, and repeat the command") from None


def store_run(directory: Path, mission: MissionSpec, files: dict[str, bytes]) -> Result:
    """Write a mission's `files` to its run directory. Move a previous, failed attempt to ERRORS_DIRECTORY."""
    temporary_directory, run_directory = directory / STAGING_DIRECTORY / "run", directory / mission.run_directory
    for name, content in files.items():
        (temporary_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (temporary_directory / name).write_bytes(content)
    if run_directory.exists():
        (directory / ERRORS_DIRECTORY).mkdir(exist_ok=True)
        run_directory.rename(
            Path(tempfile.mkdtemp(prefix=f"{mission.scenario.name}-", dir=directory / ERRORS_DIRECTORY))
            / run_directory.name
        )
    run_directory.parent.mkdir(exist_ok=True)
    temporary_directory.rename(run_directory)
    return Result.model_validate_json(files[RESULT_FILE])


def write_atomically(directory: Path, file_name: str, text: str) -> None:
    """Write `text` to `file_name` in `directory` atomically."""
    (temporary_path := directory / STAGING_DIRECTORY / file_name).write_text(text, encoding="utf-8")
    temporary_path.replace(directory / file_name)


def _load_completed_results(directory: Path, sweep: ParameterSweep) -> dict[str, Result]:
    requested, missions, manifest_path = Manifest.from_sweep(sweep), sweep.missions, directory / MANIFEST_FILE
    stored = _read_model(manifest_path, Manifest) if manifest_path.exists() else requested
    if not any(entry.is_dir() for entry in directory.glob("[!.]*")):  # there are no results to conflict with
        stored = requested
    _check_manifest_superset(manifest_path, stored, requested)
    run_directories = [mission.run_directory for mission in missions if (directory / mission.run_directory).exists()]
    completed_results = {
        run_directory: result
        for run_directory in run_directories
        if (result := _read_model(directory / run_directory / RESULT_FILE, Result)).score
    }
    if len(completed_results) == len(missions):
        return completed_results
    for name, digest in stored.code.items():
        if completed_results and requested.code.get(name) != digest:
            raise InputError(f"{manifest_path}: code: {name} has changed from {digest}. Set --out to a new directory")
    write_atomically(directory, MANIFEST_FILE, requested.model_dump_json(indent=2))
    return completed_results


def _check_manifest_superset(path: Path, stored: Manifest, requested: Manifest) -> None:
    """Raise InputError unless `requested` only adds scenarios, or values of an option that `stored` already sweeps."""
    # A setting that is newer than the stored campaign had its default value.
    defaults = {name: [value] for name, value in Settings().model_dump(mode="json", exclude={"out"}).items()}
    for name, stored_values in (defaults | stored.settings).items():
        requested_values = requested.settings.get(name, stored_values)
        if any(value not in requested_values for value in stored_values) or len(stored_values) == 1 < len(
            requested_values
        ):
            stored_text, requested_text = (
                ",".join(map(str, setting_values)) for setting_values in (stored_values, requested_values)
            )
            raise InputError(f"{path}: {name}: was {stored_text}, and is now {requested_text}. {MISMATCH_REMEDY}")
    for name, digest in stored.scenarios.items():
        if requested.scenarios.get(name) != digest:
            change = "has changed" if name in requested.scenarios else "is omitted"
            raise InputError(f"{path}: scenarios: {name} {change}. {MISMATCH_REMEDY}")


def _read_model[Stored: BaseModel](path: Path, model: type[Stored]) -> Stored:
    try:
        return model.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        remedy = "Move its directory elsewhere, or upgrade mint_ros if a later version wrote it"
        raise InputError(f"{path}: is missing, corrupt or not of format 1. {remedy}") from None


def _compute_scenario_digest(scenario: Scenario) -> str:
    """Return a digest that covers the content of the meshes, but not their paths."""
    fields = scenario.model_dump_json(exclude_defaults=True, exclude={"meshes": {"__all__": {"file"}}})
    return compute_digest(fields.encode() + b"".join(mesh.content for mesh in scenario.meshes))
