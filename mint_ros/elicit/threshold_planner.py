"""Plan a sequence of threshold questions when each gap's descriptors are totally ordered by rank, from best to worst.

A question is a threshold on one gap's rank, or the conjunction of thresholds on two; a disjunction is the same split,
negated. Five gaps give 4,000 questions, and one cumulative histogram per pair of gaps evaluates them all.
"""

from dataclasses import dataclass

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.core.jit import njit
from mint_ros.elicit.claims import Claim, Fact, make_claim
from mint_ros.elicit.game_decision import GameDecision
from mint_ros.elicit.value import regrets

PAIR_PENALTY = 0.02  # a two-gap question is harder to read, so its cost is higher by this fraction
KNEE = 0.4  # in question costs: the loss above which `_estimate_cost_to_go` becomes sublinear
NEGLIGIBLE_ERROR = 0.01  # lower error rates are treated as 0, which halves the work at each level

# A question is the row (first gap, its rank, second gap, its rank, sides). It is true where each gap is at or above its
# rank; bits 0 and 1 of `sides` invert the first and the second comparison. Rank 0 omits that gap.


@dataclass(frozen=True)
class QuestionPlan:
    """The best question sequence found."""

    first_question: Claim
    net_value: float  # expected regret reduction minus the cost of the questions
    option_probabilities: Array  # (options,) probability that each option is finally chosen


def plan_questions(
    decision: GameDecision, *, cost: float, error_rate: float, depth: int, candidate_count: int, allow_pairs: bool
) -> QuestionPlan | None:
    """Expand the top `candidate_count` first questions greedily to `depth`. Return None if no net value is positive."""
    assert decision.rungs is not None
    error = min(error_rate, 1 - error_rate)
    losses = -regrets(decision.values)
    # The last column accumulates the probability mass.
    loss_table = np.hstack([losses, np.ones((len(losses), 1), np.float32)])
    ranks, rank_count = decision.rungs[decision.atoms], int(decision.rungs.max()) + 1
    problem = (
        loss_table,
        ranks,
        rank_count,
        np.float32(0 if error < NEGLIGIBLE_ERROR else error),
        np.float32(cost),
        KNEE * cost,
        allow_pairs,
    )
    questions, scores = _score_questions(problem, decision.weights)
    candidates = questions[np.argsort(scores)[: min(candidate_count, np.isfinite(scores).sum())]]
    rollouts = [_evaluate_greedy_tree(problem, decision.weights, question, depth) for question in candidates]
    if not rollouts:
        return None
    best_index = min(range(len(rollouts)), key=lambda rollout_index: rollouts[rollout_index][0])
    net_value = float((decision.weights @ losses).min() - rollouts[best_index][0])
    return (
        QuestionPlan(_convert_to_claim(decision, candidates[best_index]), net_value, rollouts[best_index][1])
        if net_value > 1e-6
        else None
    )


def _convert_to_claim(decision: GameDecision, question: Array) -> Claim:
    """Convert a (5,) question row to a claim, negated if its facts cover over half the prior, which is hard to read."""
    first, first_rank, second, second_rank, sides = question.tolist()
    assert decision.rungs is not None
    parts = [(first, first_rank, sides & 1), (second, second_rank, sides >> 1)]
    masks = {gap: (decision.rungs >= rank) != is_below for gap, rank, is_below in parts if rank}
    negate = np.mean([decision.space.prior @ mask for mask in masks.values()]) > 0.5
    facts = [Fact.from_mask(gap, mask != negate) for gap, mask in masks.items()]
    return make_claim(decision.space, decision.names, *facts, either=bool(negate) and len(facts) == 2)


@njit(cache=True, fastmath=True, inline="always")
def _estimate_cost_to_go(loss: float, knee: float) -> float:
    """Estimate a branch's remaining loss plus question cost, assuming each question removes a fraction
    of a large loss.
    """
    return loss if loss <= knee else 2 * np.sqrt(loss * knee) - knee


@njit(cache=True, fastmath={"reassoc", "contract", "nsz", "arcp"})
def _score_questions(problem: tuple, weights: Array) -> tuple[Array, Array]:
    """Return the best (n, 5) question rows and (n,) scores (lower is better), per gap and per pair of
    gaps and `sides`.
    """
    loss_table, ranks, rank_count, error, cost, knee, allow_pairs = problem
    gap_count, column_count = ranks.shape[1], loss_table.shape[1]
    questions = np.zeros((gap_count + 2 * gap_count * (gap_count - 1), 5), np.int64)
    scores = np.full(len(questions), np.inf)
    active_rows = np.flatnonzero(weights)
    weighted = loss_table[active_rows] * weights[active_rows].reshape(-1, 1)
    # A threshold at an empty rank duplicates the next one
    is_rank_present = np.zeros((gap_count, rank_count), np.bool_)
    for row in active_rows:
        for gap in range(gap_count):
            is_rank_present[gap, ranks[row, gap]] = True
    for gap in range(gap_count):
        is_rank_present[gap, is_rank_present[gap].argmax()] = False
    cell_count = rank_count * rank_count
    sums = np.empty((rank_count, rank_count, column_count), np.float32)
    above, first_above, second_above = np.empty((3, column_count, cell_count), np.float32)
    min_losses = np.empty((2, cell_count), np.float32)
    yes_sums = np.empty(cell_count, np.float32)
    pair_slot = gap_count
    for first in range(gap_count):
        for second in range(first + 1, gap_count):
            sums[:] = 0
            for index, row in enumerate(active_rows):
                a, b = ranks[row, first], ranks[row, second]
                for column in range(column_count):
                    sums[a, b, column] += weighted[index, column]
            for a in range(rank_count - 1, -1, -1):
                for b in range(rank_count - 2, -1, -1):
                    for column in range(column_count):
                        sums[a, b, column] += sums[a, b + 1, column]
            for a in range(rank_count - 2, -1, -1):
                for b in range(rank_count):
                    for column in range(column_count):
                        sums[a, b, column] += sums[a + 1, b, column]
            count = 0
            rank_pairs = np.empty((cell_count, 2), np.int64)
            for a in range(rank_count):
                for b in range(rank_count):
                    distinct = (a == 0 or is_rank_present[first, a]) and (b == 0 or is_rank_present[second, b])
                    if distinct and a + b and (allow_pairs or not a * b):
                        rank_pairs[count, 0], rank_pairs[count, 1] = a, b
                        for column in range(column_count):
                            above[column, count] = sums[a, b, column]
                            first_above[column, count] = sums[a, 0, column]
                            second_above[column, count] = sums[0, b, column]
                        count += 1
            for sides in range(4):
                # Inclusion and exclusion: (below + sign * above) for each gap, multiplied out.
                below_1, below_2 = np.float32(sides & 1), np.float32(sides >> 1)
                sign_1, sign_2, contrast = np.float32(1 - 2 * below_1), np.float32(1 - 2 * below_2), 1 - 2 * error
                both, only_1 = np.float32(contrast * sign_1 * sign_2), np.float32(contrast * sign_1 * below_2)
                only_2, neither = (
                    np.float32(contrast * below_1 * sign_2),
                    np.float32(contrast * below_1 * below_2 + error),
                )
                min_losses[:] = 1e30
                for column in range(column_count):
                    total = sums[0, 0, column]
                    for cell in range(count):
                        yes_sums[cell] = (
                            both * above[column, cell]
                            + only_1 * first_above[column, cell]
                            + only_2 * second_above[column, cell]
                            + neither * total
                        )
                    if column < column_count - 1:
                        for cell in range(count):
                            min_losses[0, cell] = min(min_losses[0, cell], yes_sums[cell])
                            min_losses[1, cell] = min(min_losses[1, cell], total - yes_sums[cell])
                mass = sums[0, 0, column_count - 1]
                for cell in range(count):
                    a, b = rank_pairs[cell, 0], rank_pairs[cell, 1]
                    if sides and not (a and b):
                        continue
                    score = _estimate_cost_to_go(min_losses[0, cell], knee * abs(yes_sums[cell]))
                    score += _estimate_cost_to_go(min_losses[1, cell], knee * abs(mass - yes_sums[cell]))
                    score += PAIR_PENALTY * cost * mass if a and b else 0.0
                    # Break ties between questions with no immediate gain by the more even split.
                    score += 1e-3 * cost * abs(2 * yes_sums[cell] - mass)
                    output_index = pair_slot if a and b else first if a else second
                    if score < scores[output_index]:
                        scores[output_index] = score
                        questions[output_index, 0], questions[output_index, 1], questions[output_index, 2] = (
                            first,
                            a,
                            second,
                        )
                        questions[output_index, 3], questions[output_index, 4] = b, sides
                pair_slot += 1
    return questions, scores


@njit(cache=True)
def _evaluate_greedy_tree(problem: tuple, weights: Array, first_question: Array, depth: int) -> tuple[float, Array]:
    """Evaluate the greedy tree below the (5,) `first_question`, pruning questions that cost more than they gain.

    The children of node i are 2i and 2i + 1.

    Returns:
        The expected loss plus question cost, and the (options,) probability of choosing each option.
    """
    loss_table, ranks, _, error, cost, _, _ = problem
    node_count = 2 ** (depth + 1)
    node_weights = np.empty((node_count, len(weights)), np.float32)
    node_weights[1] = weights
    is_reached, question_costs = np.zeros(node_count, np.bool_), np.full(node_count, np.inf)
    is_reached[1] = True
    loss, option_probabilities = np.zeros(node_count), np.zeros((node_count, loss_table.shape[1] - 1))
    for node in range(1, node_count):
        if not is_reached[node]:
            continue
        sums = node_weights[node] @ loss_table
        best, mass = sums[:-1].argmin(), sums[-1]
        loss[node], option_probabilities[node, best] = sums[best], mass
        if 2 * node >= node_count or loss[node] <= cost * mass:
            continue
        question = first_question
        if node > 1:
            questions, scores = _score_questions(problem, node_weights[node])
            if not np.isfinite(scores.min()):
                continue
            question = questions[scores.argmin()]
        first, a, second, b, sides = question
        for row in range(len(weights)):
            is_true = (ranks[row, first] >= a) != (sides & 1) and (ranks[row, second] >= b) != (sides >> 1)
            node_weights[2 * node, row] = node_weights[node, row] * (1 - error if is_true else error)
            node_weights[2 * node + 1, row] = node_weights[node, row] * (error if is_true else 1 - error)
        is_reached[2 * node : 2 * node + 2] = True
        question_costs[node] = cost * mass * (1 + PAIR_PENALTY * (a * b > 0))
    for node in range(node_count // 2 - 1, 0, -1):
        loss_if_asked = question_costs[node] + loss[2 * node] + loss[2 * node + 1]
        if loss_if_asked < loss[node]:
            loss[node], option_probabilities[node] = (
                loss_if_asked,
                option_probabilities[2 * node] + option_probabilities[2 * node + 1],
            )
    return loss[1], option_probabilities[1]
