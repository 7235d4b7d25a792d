"""Exports a scenario as USD through a temporary directory, and never overwrites a file."""

import importlib.util
import re
import tempfile
from pathlib import Path

from mint_ros.core.airframe import RADIUS_M
from mint_ros.core.vehicle import SIMULATED_MOUNT, Mount
from mint_ros.errors import InputError
from mint_ros.sim.scenario import Scenario

SUFFIXES = (".usdz", ".usd", ".usda", ".usdc")


def check_usd_installed() -> None:
    """Raise InputError if the usd-core package is not installed."""
    if not importlib.util.find_spec("pxr"):
        raise InputError("usd-core is missing. Install mint_ros with the pip extra `desktop`")


def export_usd(
    scenario: Scenario, output_path: Path, seed: int = 0, mount: Mount = SIMULATED_MOUNT, radius_m: float = RADIUS_M
) -> list[Path]:
    """Export `scenario` and return the paths written. A .usdz embeds its textures; other formats get a directory."""
    check_usd_installed()
    from pxr import Sdf, UsdUtils

    from mint_ros.sim.usd_scene import write_stage

    if output_path.suffix not in SUFFIXES:
        raise InputError(f"out: {output_path} does not end in {', '.join(SUFFIXES)}. Use one of these suffixes")
    is_usdz = output_path.suffix == ".usdz"
    # Brackets and @ are special characters in a USD asset path.
    texture_directory = "textures" if is_usdz else re.sub(r"[^\w .-]", "_", f"{output_path.name}.textures")
    output_paths = [output_path] if is_usdz else [output_path.with_name(texture_directory), output_path]
    for path in output_paths:
        if path.exists():
            raise InputError(f"{path}: exists, and is never overwritten. Choose a new `out` file")
    try:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=output_path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, "scene.usdc" if is_usdz else f"scene{output_path.suffix}")
            write_stage(temporary_path, texture_directory, scenario, seed, mount, radius_m)
            if is_usdz:
                UsdUtils.CreateNewUsdzPackage(
                    Sdf.AssetPath(str(temporary_path)), str(temporary_path.with_suffix(".usdz"))
                )
            else:
                temporary_path.with_name(texture_directory).rename(output_paths[0])
            temporary_path.with_suffix(output_path.suffix).rename(output_path)
    except OSError as error:
        raise InputError(f"{output_path}: cannot write there ({error.strerror}). Choose another `out` file") from None
    return output_paths
