"""Check which dependencies are installed, without importing them."""

import ctypes.util
import importlib.metadata
import importlib.util
import shutil
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from mint_ros.settings import Settings

# The purpose of each pip extra. The empty key is the base package.
EXTRAS = {
    "": "flying",
    "desktop": "the simulator, the console, games, campaigns and recordings",
    "vehicle": "a real autopilot",
    "pacman": "Pacman",
    "baselines": "the DQN and PPO baselines",
    "ray": "campaigns on a cluster",
    "cuda": "splats on a GPU",
}
LIBRARIES = {
    "EGL": ("the simulator's colour camera", "libegl1 libegl-mesa0 libgl1-mesa-dri"),
    "GL": ("the simulator's colour camera and meshes", "libgl1"),
    "usb-1.0": ("meshes", "libusb-1.0-0"),
    "xcb-cursor": ("the console", "libxcb-cursor0 libxkbcommon-x11-0"),
}


@dataclass(frozen=True)
class DependencyCheck:
    """The result of checking one dependency."""

    name: str
    purpose: str
    is_installed: bool
    remedy: str
    essential: bool = False


def check_dependencies() -> Iterator[DependencyCheck]:
    """Yield the result for each dependency, the essential ones first."""
    remedy = 'source ROS 2 Jazzy, or in the clone: pip install ".[rclpy]"'
    yield DependencyCheck("ROS 2", "every mission", _is_importable("rclpy"), remedy, essential=True)
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    has_build_tools = has_headers and all(map(shutil.which, ("make", "g++")))
    remedy = "apt install make g++ python3-dev"
    yield DependencyCheck(
        "build tools", "building mint_msgs", has_build_tools or _is_importable("mint_msgs"), remedy, essential=True
    )
    for extra, purpose in EXTRAS.items():
        missing = _find_missing_distributions(extra)
        remedy = f'in the clone: pip install ".{f"[{extra}]" if extra else ""}" (lacks {", ".join(missing)})'
        yield DependencyCheck(
            f"extra `{extra}`" if extra else "Python packages", purpose, not missing, remedy, essential=not extra
        )
    for library, (purpose, packages) in LIBRARIES.items():
        yield DependencyCheck(
            f"lib{library}", purpose, bool(ctypes.util.find_library(library)), f"apt install {packages}"
        )
    yield DependencyCheck(
        "detector weights", "the default detector, offline", _is_detector_cached(), "mint-ros setup, with a network"
    )
    yield DependencyCheck(
        "ros2 launch", "the launch files", _is_importable("launch_ros"), "source ROS 2 Jazzy, or use mint-ros fly"
    )


def _is_importable(module: str) -> bool:
    # A directory of the checkout is found as a namespace package, which has no origin.
    spec = importlib.util.find_spec(module)
    return spec is not None and spec.origin is not None


def _find_missing_distributions(extra: str) -> list[str]:
    """Return the distributions that `extra` requires and that are not installed."""
    missing = []
    for requirement in map(Requirement, importlib.metadata.requires("mint_ros") or ()):
        is_required = requirement.marker.evaluate({"extra": extra}) if requirement.marker else not extra
        if is_required and not any(importlib.metadata.distributions(name=requirement.name)):
            missing.append(requirement.name)
    return missing


def _is_detector_cached() -> bool:
    if not _is_importable("huggingface_hub"):
        return False
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(Settings().detector_model, "model.safetensors"), str)
