"""Digests of the source code that runs a mission, which can change without a new version number."""

import functools
import hashlib
import inspect
from collections.abc import Iterable
from pathlib import Path

import mint_ros
from mint_ros.elicit.strategies import load_strategy
from mint_ros.graph import OPERATOR_ROLE
from mint_ros.perception.detectors import DETECTOR_ROLE
from mint_ros.planning.planners import PLANNER_ROLE
from mint_ros.platforms.plugin import PLATFORM_ROLE
from mint_ros.settings import Settings

# These cannot affect a lockstep mission, except for campaign/lockstep.py. Any other package is covered.
EXCLUDED_PACKAGES = {"bringup", "campaign", "cli", "console", "games", "learn", "recording"}


def compute_digest(content: bytes) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of `content`."""
    return hashlib.sha256(content).hexdigest()[:16]


def list_flight_sources() -> list[Path]:
    """Return the sorted source files of mint_ros that can affect a lockstep mission."""
    root = Path(mint_ros.__file__).parent
    files = [file for file in root.rglob("*.py") if file.relative_to(root).parts[0] not in EXCLUDED_PACKAGES]
    return sorted([*files, root / "campaign" / "lockstep.py"])


@functools.cache
def compute_code_digest() -> str:
    """Return one digest of `list_flight_sources`."""
    return compute_digest(b"".join(file.read_bytes() for file in list_flight_sources()))


def compute_plugin_digests(variants: Iterable[Settings]) -> dict[str, str]:
    """Return a digest of the file that defines each plugin from outside mint_ros, keyed by `setting=name`."""
    dumps = [settings.model_dump() for settings in variants]
    classes = {f"strategy={name}": type(load_strategy(name)) for name in {dump["strategy"] for dump in dumps}}
    for role in (DETECTOR_ROLE, PLANNER_ROLE, OPERATOR_ROLE, PLATFORM_ROLE):
        names = {dump[role.setting] for dump in dumps} - {*role.reserved_names, *role.built_ins}
        classes |= {f"{role.setting}={name}": role.load_class(name) for name in names}
    return {
        key: compute_digest(Path(inspect.getfile(plugin_class)).read_bytes())
        for key, plugin_class in sorted(classes.items())
        if not plugin_class.__module__.startswith("mint_ros.")
    }
