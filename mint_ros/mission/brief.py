"""Reads and writes brief files."""

from pathlib import Path

from mint_ros.core.brief import Brief
from mint_ros.core.yaml_file import read_yaml, write_yaml

BRIEF_FILE = "brief.yaml"


def load_brief(path: Path | str) -> Brief:
    """Read a brief, or raise InputError."""
    return read_yaml(path, Brief)


def load_run_brief[Default](run_directory: Path, default: Default) -> Brief | Default:
    """Return the brief in `run_directory`, or `default` if there is none, as after a single-process mission."""
    return load_brief(run_directory / BRIEF_FILE) if (run_directory / BRIEF_FILE).exists() else default


def save_brief(brief: Brief, path: Path | str) -> None:
    """Write a brief for `load_brief`."""
    write_yaml(path, brief)
