"""The extension point through which a playbook weights the search sites."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array
from mint_ros.core.plugins import PluginRole
from mint_ros.errors import InputError

PLAYBOOK_ENTRY_POINT = "playbook"  # registered in setup.py


class SitePrioritizer(Protocol):
    """Constructed once per mission from `(path, brief)`. The constructor raises InputError for an invalid file."""

    def compute_priorities(self, sites: Array, found_count: int, replies: Iterable[tuple[str, str]]) -> Array:
        """Compute the (n,) positive priority factors, with a mean of about 1, of the (n, 2) `sites` (m, map frame).

        `replies` are the operator's (question kind, answer) pairs so far.
        """
        ...


SITE_PRIORITIZERS = PluginRole("playbook", "mint_ros.site_prioritizers", SitePrioritizer, ("path", "brief"))


def load_site_prioritizer(path: Path | None, brief: Brief) -> SitePrioritizer | None:
    """Return the prioritizer for the playbook at `path`, or None without one. Raise InputError if it is invalid."""
    if path is None:
        return None
    if PLAYBOOK_ENTRY_POINT not in SITE_PRIORITIZERS.list_names():
        raise InputError("playbook: mint_ros's entry points are not installed. Install it again with pip or colcon")
    prioritizer: SitePrioritizer = SITE_PRIORITIZERS.load_class(PLAYBOOK_ENTRY_POINT)(path, brief)
    return prioritizer
