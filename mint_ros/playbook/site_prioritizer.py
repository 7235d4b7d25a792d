"""Apply a playbook to the drone as a priority factor for each search site. A playbook never commands motion."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mint_ros.core.brief import Brief
from mint_ros.core.geometry import Array
from mint_ros.core.question_kinds import BLOCKED, IN_USE, IS_PERSON, PERSON_IN
from mint_ros.errors import InputError
from mint_ros.playbook.playbook_format import read_playbook
from mint_ros.playbook.policy import RulePolicy
from mint_ros.playbook.rules import Predicate, Vocabulary, format_body

NEAR_WALL_M, NEAR_HOME_M = 3.0, 6.0
MIN_PRIORITY_FACTOR = 0.05  # relative to the mean score: a playbook can postpone a site, but cannot exclude it
QUESTION_KINDS = (PERSON_IN, IN_USE, BLOCKED, IS_PERSON)
VOCABULARY = Vocabulary(
    "drone",
    "A drone searches a building, site by site, for missing people.",
    ("search",),
    {
        "near": Predicate("the site is near X", ("wall", "pad", "last_seen")),
        "far": Predicate("the site is over half as far from X as the farthest corner is", ("pad",)),
        "found": Predicate("the drone has found X", ("someone", "everyone")),
        "yes": Predicate("the operator has said yes to a question of kind X", QUESTION_KINDS),
        "no": Predicate("the operator has said no to a question of kind X", QUESTION_KINDS),
    },
)


def get_progress_atoms(brief: Brief, found_count: int, replies: Iterable[tuple[str, str]]) -> set[str]:
    """Return the true atoms about mission progress. `replies` are (question kind, answer) pairs."""
    atoms = {f"{reply}({kind})" for kind, reply in replies if reply in ("yes", "no")}
    if found_count:
        atoms.add("found(someone)")
    if found_count and found_count >= (brief.briefing.missing or np.inf):
        atoms.add("found(everyone)")
    return atoms


def compute_site_atoms(brief: Brief, points: Array, progress_atoms: Iterable[str] = ()) -> Array:
    """Compute the (n, atoms) state of a site at each of the (n, 2) `points` (m, map frame), with
    `progress_atoms` true.
    """
    size, home = np.array(brief.size[:2]), np.array(brief.home.at)
    home_distances_m = np.linalg.norm(points - home, axis=1)
    in_last_seen_circles = [
        np.linalg.norm(points - last_seen.at, axis=1) <= last_seen.radius + 1 for last_seen in brief.briefing.last_seen
    ]
    valuations = dict.fromkeys(progress_atoms, True) | {
        "near(wall)": np.minimum(points, size - points).min(axis=1) < NEAR_WALL_M,
        "near(pad)": home_distances_m < NEAR_HOME_M,
        "near(last_seen)": np.any(in_last_seen_circles, axis=0),
        "far(pad)": home_distances_m > max(NEAR_HOME_M, float(np.linalg.norm(np.maximum(home, size - home))) / 2),
    }
    return np.stack([np.broadcast_to(valuations.get(atom, False), len(points)) for atom in VOCABULARY.atoms], axis=1)


class PlaybookSitePrioritizer:
    """Applies a playbook file during one mission. Raises InputError for a file that it cannot execute."""

    def __init__(self, path: Path, brief: Brief) -> None:
        playbook = read_playbook(path, VOCABULARY)
        for stage in playbook.stages:
            if any(literal.predicate in ("near", "far") for literal in stage.until):
                raise InputError(
                    f"{path}: until {format_body(stage.until)}: is about a site. End a stage on found, yes or no"
                )
        self._brief, self._policy = brief, RulePolicy(playbook)

    def compute_priorities(self, sites: Array, found_count: int, replies: Iterable[tuple[str, str]]) -> Array:
        """Compute the (n,) priority factors, with a mean of about 1, for the (n, 2) site centres (m, map frame)."""
        progress_atoms = get_progress_atoms(self._brief, found_count, replies)
        stage = self._policy.update_stages(np.array([[atom in progress_atoms for atom in VOCABULARY.atoms]]))
        scores = self._policy.score_actions(
            compute_site_atoms(self._brief, sites, progress_atoms), stage.repeat(len(sites))
        )[:, 0]
        return np.maximum(scores / scores.mean(), MIN_PRIORITY_FACTOR) if scores.mean() > 0 else np.ones(len(sites))
