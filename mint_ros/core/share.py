"""Locate the installed data files: config/, launch/ and the sources of mint_msgs."""

from pathlib import Path


def get_share_directory() -> Path:
    """Return the root of the checkout, or share/mint_ros under the pip or colcon install prefix."""
    package_directory = Path(__file__).resolve().parents[1]
    candidates = [package_directory.parent, *(prefix / "share" / "mint_ros" for prefix in package_directory.parents)]
    return next(directory for directory in candidates if (directory / "package.xml").is_file())
