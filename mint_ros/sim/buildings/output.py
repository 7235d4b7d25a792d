"""Writes scenarios and their files without ever replacing an existing file."""

import tempfile
from pathlib import Path

from mint_ros.core.yaml_file import write_yaml
from mint_ros.errors import InputError
from mint_ros.sim.scenario import Scenario


def serialize_scenario(scenario: Scenario) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        write_yaml(path := Path(directory, "scenario.yaml"), scenario)
        return path.read_bytes()


def create_files(contents: dict[Path, bytes]) -> None:
    """Create all of the files or none. A file that already has its content is kept. Raises InputError."""
    created_paths: list[Path] = []
    try:
        for path, content in contents.items():
            if path.exists():
                if path.read_bytes() != content:
                    raise InputError(f"{path}: has other content, and is never overwritten. Choose another --out")
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                created_paths.append(path)
                file.write(content)
        created_paths.clear()
    except OSError as error:
        raise InputError(f"{path}: cannot write there ({error.strerror}). Choose another --out") from None
    finally:
        for path in created_paths:
            path.unlink()
