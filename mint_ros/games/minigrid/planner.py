"""Build a decision from a belief and a maze cell: over single actions, as in the paper, or over complete routes."""

import functools

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.belief import Belief
from mint_ros.elicit.descriptors import Descriptors, Kind
from mint_ros.elicit.game_decision import GameDecision, decide
from mint_ros.games.minigrid import segment_composition
from mint_ros.games.minigrid.layout import Cell, Layout
from mint_ros.games.minigrid.oracle import Oracle, compute_segment_lengths
from mint_ros.games.minigrid.rules import ACTIONS, GOAL_REWARD, OFFSETS, SPACE, STEP_COST, get_next_cell

MAX_ROUTES = 31
NEUTRAL_ATOM = int(SPACE.index(Descriptors(np.array(Kind.DOOR), np.array(0.0))))  # the atom that is equivalent to floor
FAILURE_PROBABILITIES = SPACE.atoms.failure
# An object affects the policy only through its expected traversal cost. Every detour adds an even number of steps, so
# the query thresholds are two steps apart.
TRAVERSAL_COSTS = STEP_COST * FAILURE_PROBABILITIES / np.maximum(1 - FAILURE_PROBABILITIES, 1e-9) - SPACE.atoms.reward
COST_RANKS = np.digitize(TRAVERSAL_COSTS, np.arange(-4, 6) * 2 * STEP_COST)


class Planner:
    """Evaluates the oracle once, for every atom, and computes each decision from the cached table."""

    def __init__(self, layout: Layout, oracle: Oracle) -> None:
        self.layout = layout
        self._width = len(layout.rows[0])
        self._object_cells = np.array([self._get_cell_index(cell) for cell in layout.objects], int)
        q = np.array(oracle.compute_segment_values(SPACE.atoms), np.float32)
        for index, target in enumerate(layout.targets):
            # The walls are known, so the oracle's values for blocked actions are overridden.
            lengths = compute_segment_lengths(layout, target)
            if (is_adjacent := lengths == 1).any():
                # A learned oracle may have a constant bias, which would accumulate per segment and penalize long
                # routes. It is calibrated on the one value known exactly: that of a step into a neutral target.
                entry_reward = GOAL_REWARD if target == layout.goal else -STEP_COST
                q[index] -= q[index, is_adjacent, :, NEUTRAL_ATOM].max() - np.float32(entry_reward)
            enterable = np.isfinite(lengths) & (np.isin(layout.symbols, [".", "S"]) | (lengths == 0))
            for action, offset in enumerate(OFFSETS):
                can_enter = np.roll(enterable, np.negative(offset), (0, 1)) & np.isfinite(lengths) & (lengths > 0)
                q[index, :, :, action][~can_enter] = segment_composition.UNREACHABLE_VALUE
        q = q.reshape(len(q), -1, *q.shape[3:]).swapaxes(0, 1)
        self._segment_values = np.ascontiguousarray(q.max(axis=2))  # (cells, targets, atoms)
        self._first_actions = q[..., NEUTRAL_ATOM].argmax(axis=2)  # (cells, targets)
        self._approach_cells = self._compute_approach_cells()
        self._get_model = functools.lru_cache(2)(self._build_model)

    def build_action_decision(
        self, belief: Belief, cell: Cell, collected_bonuses: tuple[int, ...] = ()
    ) -> GameDecision:
        """Build a decision over the legal actions, valued by Q*. `collected_bonuses` are object indices."""
        targets, actions = self.layout.targets, self.get_legal_actions(cell)
        next_cells = [get_next_cell(cell, action) for action in actions]
        values = segment_composition.compute_action_values(
            self._get_model(belief, collected_bonuses),
            FAILURE_PROBABILITIES,
            self._get_cell_index(cell),
            np.array([self._get_cell_index(next_cell) for next_cell in next_cells]),
            np.array([targets.index(next_cell) if next_cell in targets else -1 for next_cell in next_cells]),
        )
        return decide(belief, values, [f"go {ACTIONS[action]}" for action in actions], moves=actions, rungs=COST_RANKS)

    def build_route_decision(self, belief: Belief, cell: Cell, collected_bonuses: tuple[int, ...] = ()) -> GameDecision:
        """Build a decision over the most often optimal routes and the object-free route, including their fallbacks."""
        model, cell_index, weights = (
            self._get_model(belief, collected_bonuses),
            self._get_cell_index(cell),
            belief.hypotheses[1],
        )
        routes, route_indices = np.unique(
            segment_composition.find_optimal_routes(model, cell_index), return_inverse=True
        )
        routes = routes[np.argsort(-np.bincount(route_indices, weights), kind="stable")[:MAX_ROUTES]]
        direct_route = len(self.layout.targets)
        if (
            direct_route not in routes
            and self._segment_values[cell_index, -1, NEUTRAL_ATOM] > segment_composition.UNREACHABLE_VALUE
        ):
            routes = np.append(routes[: MAX_ROUTES - 1], direct_route)
        values, abort_probabilities = segment_composition.evaluate_routes(
            model, FAILURE_PROBABILITIES, self._approach_cells, cell_index, routes
        )
        # An agent that aborts a route still lacks full information afterwards. Without this correction it would retry a
        # closed door indefinitely, always expecting optimal play afterwards. This solves replanning_regret =
        # min(expected_regret + replanning_regret * abort_probability).
        expected_regrets = weights @ (values.max(axis=1, keepdims=True) - values)
        replanning_regret = (expected_regrets / np.maximum(1 - weights @ abort_probabilities, 1e-3)).min()
        actions = self._first_actions[cell_index, routes % segment_composition.ROUTE_RADIX - 1]
        options = [
            _describe_route(self.layout.digits, *pair) for pair in zip(routes.tolist(), actions.tolist(), strict=True)
        ]
        return decide(
            belief, values - replanning_regret * abort_probabilities, options, moves=actions, rungs=COST_RANKS
        )

    def get_legal_actions(self, cell: Cell) -> list[int]:
        """Return the actions that do not lead from `cell` into a wall."""
        return [action for action in range(len(ACTIONS)) if self.layout.symbols[get_next_cell(cell, action)] != "#"]

    def _build_model(self, belief: Belief, collected_bonuses: tuple[int, ...]) -> tuple:
        atoms = belief.hypotheses[0].copy()
        atoms[:, list(collected_bonuses)] = NEUTRAL_ATOM
        model = (
            self._segment_values,
            self._object_cells,
            (SPACE.atoms.kind == Kind.BONUS).astype(int),
            NEUTRAL_ATOM,
            atoms,
        )
        return (*model, segment_composition.compute_continuation_values(*model))

    def _compute_approach_cells(self) -> Array:
        """Compute the (cells, targets) index of the cell from which each segment enters its target under the greedy
        policy.
        """
        cells = np.arange(len(self._segment_values))[:, None]
        successors = (
            cells + np.array([self._get_cell_index(offset) for offset in OFFSETS])[self._first_actions]
        ) % len(cells)
        successors = np.where(
            successors == [self._get_cell_index(target) for target in self.layout.targets], cells, successors
        )
        for _ in range(len(cells).bit_length()):
            successors = np.take_along_axis(successors, successors, axis=0)
        return successors

    def _get_cell_index(self, cell: Cell) -> int:
        return cell[0] * self._width + cell[1]


@functools.lru_cache(4096)
def _describe_route(digits: str, route: int, action: int) -> str:
    targets = [
        int(digit, segment_composition.ROUTE_RADIX) - 1
        for digit in np.base_repr(route, segment_composition.ROUTE_RADIX)[::-1]
    ]
    object_list = ", ".join(digits[target] for target in targets if target < len(digits))
    return f"go {ACTIONS[action]}, " + (
        f"by {object_list} to the goal" if object_list else "clear of the objects to the goal"
    )
