"""`numba.njit`, with a disk cache that is invalidated when a module that the kernel's module imports changes.

numba compiles global constants and called kernels into a kernel, but checks only the kernel's own source file. After an
upgrade, it would run a cached kernel with the previous release's constants.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

PACKAGE_PARENT = Path(__file__).parents[2]
IMPORT_PATTERN = re.compile(r"^from (mint_ros[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def njit(signature: str | None = None, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return the decorator `numba.njit(signature, **options)`."""

    def decorate(function: Callable[..., Any]) -> Any:
        config: Any = numba.config  # its attributes are created at import
        previous_locators = config.CACHE_LOCATOR_CLASSES
        config.CACHE_LOCATOR_CLASSES = LOCATOR_CLASSES  # numba reads this once, as it decorates
        try:
            return numba.njit(signature, **options)(function)
        finally:
            config.CACHE_LOCATOR_CLASSES = previous_locators

    return decorate


@functools.cache
def compute_source_digest(path: Path) -> str:
    """Return a digest of the module at `path` and of all mint_ros modules that it imports, transitively."""
    source = path.read_text("utf-8")
    digest = hashlib.sha256(source.encode())
    for module, names in IMPORT_PATTERN.findall(source):
        base = PACKAGE_PARENT.joinpath(*module.split("."))
        for candidate in (base, *(base / name for name in re.findall(r"\w+", names))):
            if (dependency := candidate.with_suffix(".py")).is_file():
                digest.update(compute_source_digest(dependency).encode())
    return digest.hexdigest()


class _DependencyStamp:
    _py_file: str

    def get_source_stamp(self) -> str:
        return compute_source_digest(Path(self._py_file))


class UserProvidedLocator(_DependencyStamp, caching.UserProvidedCacheLocator):
    """Caches in NUMBA_CACHE_DIR, if that is set."""


class InTreeLocator(_DependencyStamp, caching.InTreeCacheLocator):
    """Caches in `__pycache__` beside the source, if that is writable."""


class UserWideLocator(_DependencyStamp, caching.UserWideCacheLocator):
    """Caches in the user's cache directory."""


LOCATOR_CLASSES = ",".join(
    f"{__name__}.{cls.__name__}" for cls in (UserProvidedLocator, InTreeLocator, UserWideLocator)
)
