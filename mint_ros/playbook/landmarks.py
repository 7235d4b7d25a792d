"""Find a task's ordered landmarks by counting: literals that all successes reach and many failures do not."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.playbook.traces import Traces

NEGATION_PREFIX = "not "
LABEL_NOISE_TOLERANCE = 0.1  # fraction of the successes that may be mislabelled failures
MAX_CANDIDATES = 500
SIGNIFICANCE_LEVEL = 0.05
DECISIVE_FAILURE_FRACTION = 0.25  # fraction of the failures missing a literal that suffices at any sample size
RECURRENT_ONSET_COUNT = 1.2  # onsets per success above which an atom is recurrent
# Unless it holds in this fraction of the states after its first onset, which indicates sensor dropout
STEADY_FRACTION = 0.75
MIN_PERSISTENCE_FRACTION = 0.5  # fraction of the states after its onset in which a completed subtask still holds
MAX_Z_SCORE = 4.0  # standard deviations


@dataclass(frozen=True)
class Landmark:
    """Atoms that become true together. One that starts true and must end is written `not atom`."""

    atoms: tuple[str, ...]
    steps: Array  # (runs,) the state at which each run reached it; inf for never


@dataclass(frozen=True)
class _Candidates:
    """k literals that nearly all successes reach."""

    names: list[str]
    holds: Array  # (states, k) bool
    steps: Array  # (runs, k) as in Landmark
    recurrent: Array  # (k,) bool
    holds_at_end: Array  # (k,) bool: it holds when the successes end


def find_landmarks(traces: Traces, tolerance: float = LABEL_NOISE_TOLERANCE) -> list[Landmark]:
    """Return the landmarks in the order they are reached.

    Raises InputError if there are no successes or no failures.
    """
    traces.check_both_labels()
    max_mislabelled = int(tolerance * traces.success.sum())
    candidates = _find_candidates(traces, max_mislabelled)
    selected, trusted = _select_necessary(np.isfinite(candidates.steps), traces.success, max_mislabelled)
    selected = np.array(
        [
            candidate_index
            for candidate_index in selected
            if not _is_precursor(candidate_index, selected, candidates, traces, trusted)
        ],
        int,
    )
    selected = selected[~_find_incidental(selected, candidates, traces, trusted)]
    simultaneous_groups: dict[bytes, list[int]] = {}
    for candidate_index in sorted(
        selected,
        key=lambda candidate_index: (
            candidates.steps[trusted, candidate_index].mean(),
            candidates.names[candidate_index],
        ),
    ):
        simultaneous_groups.setdefault(candidates.steps[trusted, candidate_index].tobytes(), []).append(candidate_index)
    landmarks = []
    for group in simultaneous_groups.values():
        # Prefer positive literals: `have(key)` is more descriptive than `not visible(key)`.
        group = [
            candidate_index
            for candidate_index in group
            if not candidates.names[candidate_index].startswith(NEGATION_PREFIX)
        ] or group
        landmarks.append(
            Landmark(
                tuple(candidates.names[candidate_index] for candidate_index in group),
                candidates.steps[:, group].max(axis=1),
            )
        )
    return landmarks


def compute_fisher_p_value(reached: Array, success: Array) -> float:
    """Compute the p-value of Fisher's one-sided test that `reached` is more frequent in successes.

    Both are (runs,) bool.
    """

    def compute_log_binomial(n: int, k: Array | int) -> Array:
        return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)

    reached_count, success_count = int(reached.sum()), int(success.sum())
    tail = np.arange((reached & success).sum(), min(reached_count, success_count) + 1)
    log_probabilities = (
        compute_log_binomial(reached_count, tail)
        + compute_log_binomial(len(success) - reached_count, success_count - tail)
        - compute_log_binomial(len(success), success_count)
    )
    return min(1.0, float(np.exp(log_probabilities).sum()))


def _find_candidates(traces: Traces, max_mislabelled: int) -> _Candidates:
    success, starts, run_indices, atom_count = traces.success, traces.starts, traces.run_indices, len(traces.atoms)
    min_success_count = success.sum() - max_mislabelled
    # Sparse until most atoms are ruled out, since a log may have as many atoms as states.
    rows = np.flatnonzero(success[run_indices] & (np.arange(len(run_indices)) > starts[run_indices]))
    change = (traces.states[rows] - traces.states[rows - 1]).tocoo()
    pairs = np.unique(run_indices[rows[change.row]] * 2 * atom_count + change.col + atom_count * (change.data < 0))
    common = np.bincount(pairs % max(2 * atom_count, 1), minlength=2 * atom_count) >= min_success_count
    at_start = traces.states[starts[:-1][success]].astype(int).sum(axis=0)
    common[atom_count:] &= at_start >= min_success_count
    literals = np.flatnonzero(common)
    if len(literals) > MAX_CANDIDATES:
        raise InputError(f"over {MAX_CANDIDATES} atoms change in every success. Leave out counters and coordinates")
    negated, columns = np.divmod(literals, max(atom_count, 1))
    holds = traces.states[:, columns].toarray() != negated.astype(np.int8)

    is_onset = holds.copy()
    is_onset[1:] &= ~holds[:-1]
    is_onset[starts[:-1]] = False
    state, literal = np.nonzero(is_onset)
    onset_indices, step = (run_indices[state], literal), (state - starts[run_indices[state]]).astype(float)
    first_onsets, last_onsets = np.full((2, len(success), len(literals)), [[[np.inf]], [[0]]])
    np.minimum.at(first_onsets, onset_indices, step)
    np.maximum.at(last_onsets, onset_indices, step)
    states_since_onset = (traces.lengths[:, None] - first_onsets)[success].clip(0)
    onsets = np.bincount(literal[success[run_indices[state]]], minlength=len(literals))
    steady = holds[success[run_indices]].sum(axis=0) > STEADY_FRACTION * states_since_onset.sum(axis=0)
    recurrent = (onsets > RECURRENT_ONSET_COUNT * np.count_nonzero(states_since_onset, axis=0)) & ~steady
    at_end = holds[starts[1:] - 1]
    holds_at_end = at_end[success].sum(axis=0) >= min_success_count
    # A recurrent literal that holds at the end of every success counts as reached only at its final onset.
    steps = np.where(recurrent & holds_at_end, np.where(at_end, last_onsets, np.inf), first_onsets)
    names = [
        NEGATION_PREFIX * is_negated + traces.atoms[column]
        for is_negated, column in zip(negated.tolist(), columns, strict=True)
    ]
    return _Candidates(names, holds, steps, recurrent, holds_at_end)


def _select_necessary(reached: Array, success: Array, max_mislabelled: int) -> tuple[Array, Array]:
    """Return the indices of the candidates that all trusted successes reach and failures lack, and the (runs,) trust
    mask.

    A success is treated as mislabelled only if it lacks a literal that similar failures also lack. A literal that is
    merely common to 95% of the successes is therefore not a landmark. `reached` is (runs, candidates) bool.
    """
    failures, selected = reached[~success], []
    trusted, reached_selected = success.copy(), np.ones(len(failures), bool)
    rate_differences = reached[success].mean(axis=0) - failures.mean(axis=0)
    for candidate_index in np.argsort(-rate_differences, kind="stable"):
        still_trusted = trusted & reached[:, candidate_index]
        excluded_count, expected = (
            trusted.sum() - still_trusted.sum(),
            max_mislabelled * (reached_selected & ~failures[:, candidate_index]).mean(),
        )
        if excluded_count and (
            success.sum() - still_trusted.sum() > max_mislabelled
            or special.pdtrc(excluded_count - 1, expected) < SIGNIFICANCE_LEVEL
        ):
            continue
        compared = still_trusted | ~success
        is_decisive = 1 - failures[:, candidate_index].mean() >= DECISIVE_FAILURE_FRACTION
        if (
            is_decisive
            or compute_fisher_p_value(reached[compared, candidate_index], success[compared]) <= SIGNIFICANCE_LEVEL
        ):
            selected.append(candidate_index)
            trusted, reached_selected = still_trusted, reached_selected & failures[:, candidate_index]
    return np.array(selected, int), trusted


def _is_precursor(
    candidate_index: int, selected: Array, candidates: _Candidates, traces: Traces, trusted: Array
) -> bool:
    """Return whether the candidate only immediately precedes another landmark, as `near(key)` precedes `have(key)`."""
    if candidates.holds_at_end[candidate_index] and not candidates.recurrent[candidate_index]:
        return False
    others = selected[~candidates.recurrent[selected] & (selected != candidate_index)]
    rows = traces.starts[:-1][trusted, None] + candidates.steps[trusted][:, others].astype(int)
    if candidates.recurrent[candidate_index]:
        return bool(
            (candidates.holds[rows - 1, candidate_index] | candidates.holds[rows, candidate_index]).all(axis=0).any()
        )
    reached = ~traces.success & np.isfinite(candidates.steps[:, candidate_index])
    for other in others[candidates.holds[rows - 1, candidate_index].all(axis=0)]:
        stopped = reached & np.isinf(candidates.steps[:, other])
        is_immediate = candidates.holds_at_end[other] and stopped.sum() < SIGNIFICANCE_LEVEL * reached.sum()
        if is_immediate or _is_transient(candidate_index, candidates, traces, stopped):
            return True
    return False


def _is_transient(candidate_index: int, candidates: _Candidates, traces: Traces, run_mask: Array) -> bool:
    """Return whether the candidate mostly becomes false again, and sometimes recurs, in the (runs,) `run_mask`.

    A completed subtask persists and an event occurs once, so neither is transient.
    """
    holds = candidates.holds[run_mask[traces.run_indices], candidate_index]
    since_onset = (traces.lengths - candidates.steps[:, candidate_index])[run_mask].sum()
    return bool(
        holds.sum() < MIN_PERSISTENCE_FRACTION * since_onset and (holds[1:] & ~holds[:-1]).sum() > run_mask.sum()
    )


def _find_incidental(selected: Array, candidates: _Candidates, traces: Traces, trusted: Array) -> Array:
    """Return the mask of the `selected` candidates that any sufficiently long or wide-ranging run reaches."""
    steps, recurrent = candidates.steps[:, selected], candidates.recurrent[selected]
    times = steps[trusted]
    follows = np.array([(times > column[:, None]).all(axis=0) for column in times.T], bool).reshape(2 * selected.shape)
    never_later = np.array([(times >= column[:, None]).all(axis=0) for column in times.T], bool).reshape(follows.shape)
    ordered = never_later | never_later.T
    dropped = np.zeros(len(selected), bool)
    for candidate_index in range(len(selected)):
        is_length_effect = _is_explained_by_length(
            times[:, candidate_index], steps[~traces.success, candidate_index], traces.lengths[~traces.success]
        )
        if recurrent[candidate_index]:
            dropped[candidate_index] = not ordered[candidate_index, ~recurrent].all() or (
                is_length_effect and not follows[:, candidate_index].any()
            )
        else:
            unordered = ~ordered[candidate_index] & ~recurrent
            ordered_peers = ordered[candidate_index] & ~recurrent & ~ordered[:, unordered].all(axis=1)
            # Only itself
            dropped[candidate_index] = (
                is_length_effect and follows[np.ix_(unordered, unordered)].any() and ordered_peers.sum() == 1
            )
    return dropped


def _is_explained_by_length(success_steps: Array, failure_steps: Array, failure_lengths: Array) -> bool:
    """Return whether run length explains the failures that lack a candidate, given its onset steps in the successes."""
    expected = 1 - np.searchsorted(np.sort(success_steps), failure_lengths).mean() / len(success_steps)
    variance = max(expected * (1 - expected), 0.01) * (1 / len(success_steps) + 1 / len(failure_steps))
    return bool(np.isinf(failure_steps).mean() - expected <= MAX_Z_SCORE * np.sqrt(variance))
