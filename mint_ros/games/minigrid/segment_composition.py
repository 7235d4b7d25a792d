"""Compose an oracle's segment values into optimal values and complete routes, for all hypotheses at once.

Arguments shared by the kernels:
    segment_values[cell, target, atom]: Value of a segment. Cell indices are row-major; the last target is the goal.
    object_cells[object]: Cell index of each object.
    atoms[hypothesis, object]: Descriptor index of each object. `is_bonus[atom]` marks the bonuses.
    collected_mask: One bit per collected bonus, whose object then behaves as `neutral_atom`.
    continuation_values[hypothesis, collected_mask, object]: Optimal value at the object's cell.
"""

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.games.minigrid.rules import STEP_COST

UNREACHABLE_VALUE = -1000.0
TIE_TOLERANCE = 1e-4
# Limited so that a route fits an int64 in base 12. The remainder of a longer route is assumed optimal.
MAX_ROUTE_SEGMENTS = 17
ROUTE_RADIX = 12


@njit(cache=True, inline="always")
def _enter_target(model: tuple, hypothesis: int, collected_mask: int, target: int) -> tuple[int, int, float]:
    """Return the target's atom, the collected-bonus mask after entering it, and the optimal value from there."""
    _, _, is_bonus, neutral_atom, atoms, continuation_values = model
    if target == atoms.shape[1]:
        return neutral_atom, collected_mask, 0.0
    atom = neutral_atom if collected_mask >> target & 1 else atoms[hypothesis, target]
    collected_mask |= is_bonus[atom] << target
    return atom, collected_mask, continuation_values[hypothesis, collected_mask, target]


@njit(cache=True, inline="always")
def _select_best_segment(model: tuple, hypothesis: int, collected_mask: int, cell: int) -> tuple[float, int]:
    """Return the optimal value at `cell` and its target. Ties prefer the goal, then the higher object index."""
    segment_values = model[0]
    best_value, best_target = UNREACHABLE_VALUE, segment_values.shape[1] - 1
    for target in range(segment_values.shape[1] - 1, -1, -1):
        atom, _, continuation_value = _enter_target(model, hypothesis, collected_mask, target)
        value = segment_values[cell, target, atom] + continuation_value
        if value > best_value + TIE_TOLERANCE:
            best_value, best_target = value, target
    return best_value, best_target


@njit(cache=True)
def compute_continuation_values(
    segment_values: Array, object_cells: Array, is_bonus: Array, neutral_atom: int, atoms: Array
) -> Array:
    """Compute the (hypotheses, 2**objects, objects) continuation values.

    Only subsets of each hypothesis's own bonuses are computed, in descending order of their bit mask.
    """
    object_count = atoms.shape[1]
    continuation_values = np.empty((len(atoms), 1 << object_count, object_count), np.float32)
    model = (segment_values, object_cells, is_bonus, neutral_atom, atoms, continuation_values)
    for hypothesis in range(len(atoms)):
        bonus_mask = 0
        for index in range(object_count):
            bonus_mask |= is_bonus[atoms[hypothesis, index]] << index
        collected_mask = bonus_mask
        while True:
            continuation_values[hypothesis, collected_mask] = UNREACHABLE_VALUE
            for _ in range(object_count):
                changed = False
                for index in range(object_count - 1, -1, -1):
                    if (bonus_mask & ~collected_mask) >> index & 1:
                        continue  # unreachable state: entering a bonus's cell collects it
                    value = _select_best_segment(model, hypothesis, collected_mask, object_cells[index])[0]
                    changed |= value > continuation_values[hypothesis, collected_mask, index] + TIE_TOLERANCE
                    continuation_values[hypothesis, collected_mask, index] = value
                if not changed:
                    break
            if collected_mask == 0:
                break
            collected_mask = (collected_mask - 1) & bonus_mask
    return continuation_values


@njit(cache=True)
def compute_action_values(
    model: tuple, failure_probabilities: Array, cell: int, next_cells: Array, targets: Array
) -> Array:
    """Compute the (hypotheses, actions) Q* of the actions that lead into the (actions,) `next_cells`.

    `targets` is the (actions,) target index in each of those cells, or -1 for floor.
    """
    segment_values, neutral_atom, atoms = model[0], model[3], model[4]
    values = np.empty((len(atoms), len(next_cells)), np.float32)
    for hypothesis in range(len(atoms)):
        for action, target in enumerate(targets):
            if target < 0:
                values[hypothesis, action] = (
                    _select_best_segment(model, hypothesis, 0, next_cells[action])[0] - STEP_COST
                )
                continue
            atom, _, continuation_value = _enter_target(model, hypothesis, 0, target)
            failure_probability = failure_probabilities[atom]
            value = segment_values[cell, target, neutral_atom if failure_probability else atom] + continuation_value
            if failure_probability:
                value += failure_probability * (_select_best_segment(model, hypothesis, 0, cell)[0] - STEP_COST - value)
            values[hypothesis, action] = value
    return values


@njit(cache=True)
def find_optimal_routes(model: tuple, cell: int) -> Array:
    """Return the (hypotheses,) optimal routes from `cell`.

    A route is encoded as base-ROUTE_RADIX digits of (target index + 1), with the first target least significant.
    """
    object_cells, atoms = model[1], model[4]
    routes = np.zeros(len(atoms), np.int64)
    for hypothesis in range(len(atoms)):
        current_cell, collected_mask, digit_weight = cell, 0, 1
        for _ in range(MAX_ROUTE_SEGMENTS):
            target = _select_best_segment(model, hypothesis, collected_mask, current_cell)[1]
            routes[hypothesis] += (target + 1) * digit_weight
            if target == len(object_cells):
                break
            current_cell, collected_mask, digit_weight = (
                object_cells[target],
                _enter_target(model, hypothesis, collected_mask, target)[1],
                digit_weight * ROUTE_RADIX,
            )
    return routes


@njit(cache=True)
def evaluate_routes(
    model: tuple, failure_probabilities: Array, approach_cells: Array, cell: int, routes: Array
) -> tuple[Array, Array]:
    """Compute the (hypotheses, routes) value and abort probability of each of the (routes,) encoded routes.

    At a passage where retrying is suboptimal, the agent tries once. On failure it continues optimally from
    `approach_cells[cell, target]`, the last cell of the segment.
    """
    segment_values, object_cells, _, neutral_atom, atoms, _ = model
    values = np.empty((len(atoms), len(routes)), np.float32)
    abort_probabilities = np.zeros_like(values)
    for route_index, route in enumerate(routes):
        targets = [
            route // ROUTE_RADIX**segment_index % ROUTE_RADIX - 1
            for segment_index in range(MAX_ROUTE_SEGMENTS)
            if route // ROUTE_RADIX**segment_index
        ]
        for hypothesis in range(len(atoms)):
            current_cell, collected_mask, reach_probability, total_value, continuation_value = cell, 0, 1.0, 0.0, 0.0
            for target in targets:
                atom, next_collected_mask, continuation_value = _enter_target(model, hypothesis, collected_mask, target)
                failure_probability = failure_probabilities[atom]
                if failure_probability:
                    approach_cell = approach_cells[current_cell, target]
                    fallback_value = _select_best_segment(model, hypothesis, collected_mask, approach_cell)[0]
                    if (
                        fallback_value
                        > segment_values[approach_cell, target, atom] + continuation_value + 2 * TIE_TOLERANCE
                    ):
                        total_value += reach_probability * (
                            segment_values[current_cell, target, neutral_atom] + failure_probability * fallback_value
                        )
                        abort_probabilities[hypothesis, route_index] += reach_probability * failure_probability
                        reach_probability *= 1 - failure_probability
                        current_cell = object_cells[target]
                        continue
                total_value += reach_probability * segment_values[current_cell, target, atom]
                current_cell, collected_mask = (
                    object_cells[target] if target < len(object_cells) else current_cell,
                    next_collected_mask,
                )
            values[hypothesis, route_index] = total_value + reach_probability * continuation_value
    return values, abort_probabilities
