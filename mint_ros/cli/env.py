"""Print the shell lines that let the ros2 tools find mint_ros and mint_msgs without a colcon workspace.

example: eval "$(mint-ros env)"
"""

import argparse
import shlex
import sysconfig
from pathlib import Path

from mint_ros.core.share import get_share_directory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing: this verb has no arguments."""


def run(arguments: argparse.Namespace) -> int:
    import mint_ros
    from mint_ros.nodes import interfaces

    message_prefix = interfaces.build_messages()
    _register_launch_files(message_prefix)
    paths: dict[str, list[Path | str]] = {
        "AMENT_PREFIX_PATH": [message_prefix],
        "LD_LIBRARY_PATH": [message_prefix / "lib"],
        "PYTHONPATH": [
            message_prefix / interfaces.PYTHON_DIRECTORY,
            sysconfig.get_path("purelib"),
            Path(mint_ros.__file__).parents[1],
        ],
    }
    for name, directories in paths.items():
        print(f'export {name}={shlex.quote(":".join(map(str, directories)))}"${{{name}:+:${name}}}"')
    return 0


def _register_launch_files(prefix: Path) -> None:
    """Register mint_ros in the ament index of `prefix`, which an editable install does not do."""
    (prefix / "share/ament_index/resource_index/packages/mint_ros").touch()
    link_directory = prefix / "share/mint_ros/launch"
    link_directory.mkdir(parents=True, exist_ok=True)
    # One symlink per file, because `ros2 launch` does not follow directory symlinks.
    for launch_file in (get_share_directory() / "launch").glob("*.launch.py"):
        (link_directory / launch_file.name).unlink(missing_ok=True)
        (link_directory / launch_file.name).symlink_to(launch_file)
