"""Makes mint_msgs importable: from a sourced workspace, or else built once into the user's cache."""

import ctypes
import hashlib
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock
from rich.console import Console

from mint_ros.core.share import get_share_directory
from mint_ros.errors import InputError

PYTHON_DIRECTORY = "python"


def load_messages() -> None:
    """Make mint_msgs importable in this process, building it first if its sources have changed."""
    if not _is_installed():
        prefix = build_messages()
        sys.path.insert(0, str(prefix / PYTHON_DIRECTORY))
        # ROS opens type support by file name, which finds a loaded library without LD_LIBRARY_PATH.
        for library in sorted(prefix.glob("lib/*__rosidl_typesupport_*.so")):
            ctypes.CDLL(str(library))


def build_messages() -> Path:
    """Return the install prefix of mint_msgs, building it for these sources and this Python environment if needed."""
    source_directory = get_share_directory() / "mint_msgs"
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mint_ros"
    prefix = cache_directory / f"mint_msgs-{compute_source_digest(source_directory)}"
    completion_marker = prefix / "finished"
    if not completion_marker.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix / "lock"):
            if not completion_marker.exists():
                _compile_messages(source_directory, prefix)
                completion_marker.touch()
    return prefix


def compute_source_digest(source_directory: Path) -> str:
    """Return a digest of the build inputs: the files in `source_directory`, the interpreter and rclpy's path."""
    digest = hashlib.sha256(f"{sys.prefix} {sys.version} {_find_rclpy_file()}".encode())
    for path in sorted(source_directory.rglob("*")):
        if path.is_file():
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def _is_installed() -> bool:
    # The source directory is found as a namespace package, which has no origin.
    spec = importlib.util.find_spec("mint_msgs")
    return spec is not None and spec.origin is not None


def _find_rclpy_file() -> str | None:
    spec = importlib.util.find_spec("rclpy")
    if spec is None:
        raise InputError("ROS 2 is missing: source its setup file, or install mint_ros with the pip extra `standalone`")
    return spec.origin


def _compile_messages(source_directory: Path, prefix: Path) -> None:
    ros_prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    search_path = os.pathsep.join(filter(None, [sys.prefix, *ros_prefixes]))
    environment = os.environ | {
        "AMENT_PREFIX_PATH": search_path,
        "CMAKE_PREFIX_PATH": search_path,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    options = {
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_INSTALL_RPATH": prefix / "lib",
        "PYTHON_INSTALL_DIR": PYTHON_DIRECTORY,
        "Python3_EXECUTABLE": sys.executable,
    }
    log_path = prefix / "build.log"
    console = Console(stderr=True)
    console.print("Building mint_msgs. This happens once, and takes up to a minute.")
    with tempfile.TemporaryDirectory() as build_directory, log_path.open("w") as log_file, console.status("Compiling"):
        for command in (
            [
                "cmake",
                "-S",
                str(source_directory),
                "-B",
                build_directory,
                *(f"-D{name}={value}" for name, value in options.items()),
            ],
            ["cmake", "--build", build_directory, "--target", "install", "--parallel", str(os.cpu_count())],
        ):
            if subprocess.run(
                command, env=environment, stdout=log_file, stderr=log_file, cwd=build_directory
            ).returncode:
                raise InputError(f"mint_msgs did not build: see {log_path}. It needs make, g++ and the Python headers")
