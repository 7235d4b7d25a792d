"""Check whether a window can be opened, without importing Qt."""

import importlib.util
import os

from mint_ros.errors import InputError


def has_display() -> bool:
    """Return whether an X11 or Wayland display is set."""
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def check_display() -> None:
    """Raise InputError where Qt would abort."""
    if not (has_display() or os.environ.get("QT_QPA_PLATFORM")):
        raise InputError("DISPLAY is not set, so the console cannot open. Use a desktop, or `--operator terminal`")
    if not (importlib.util.find_spec("qtpy") and any(map(importlib.util.find_spec, ("PyQt5", "PySide6", "PyQt6")))):
        raise InputError("Qt is missing, so the console cannot open. Install mint_ros with the pip extra `console`")
