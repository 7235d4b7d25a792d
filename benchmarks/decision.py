"""Time one decision in the five-object maze: batched, and with the same tree valued node by node."""

import time
from dataclasses import replace

import numpy as np

from mint_ros.elicit import paper_tree
from mint_ros.elicit.belief import Belief
from mint_ros.elicit.choice import Context
from mint_ros.elicit.consultant import Consultant
from mint_ros.elicit.strategies import load_strategy
from mint_ros.games.minigrid.layout import read_layout
from mint_ros.games.minigrid.oracle import ExactOracle
from mint_ros.games.minigrid.planner import Planner
from mint_ros.games.minigrid.rules import SPACE
from mint_ros.games.minigrid.settings import QUESTION_COST

ROUNDS = 15
LAYOUT = read_layout("five")
JUNCTION_CELL = (1, 3)  # where `paper` first has a question; `mint` has one at the start
PLANNER = Planner(LAYOUT, ExactOracle(LAYOUT))


def make_prior(error_rate: float = 0.0) -> Belief:
    """Create a new belief, so that nothing is cached from the previous round."""
    return Belief.from_prior(SPACE, LAYOUT.names, error_rate)


def evaluate_batched() -> list[int]:
    """Return each leaf's best move, from one oracle call and reductions of its matrix."""
    trees = paper_tree.build_gap_trees(PLANNER.build_action_decision(make_prior(), JUNCTION_CELL))
    return [leaf.best for root in trees for leaf in root.iter_leaves()]


def evaluate_per_node(*, resample: bool) -> list[int]:
    """Return each leaf's best move, with one oracle call per node: on the root's hypotheses, or new
    ones if `resample`.
    """
    root = make_prior()
    atoms, weights = root.hypotheses

    def collect_best_moves(gap: int, condition: paper_tree.Condition, depth: int) -> list[int]:
        mask = condition.compute_mask(SPACE)
        belief = root.apply_observation(gap, mask) if resample else replace(root)
        if not resample:
            is_in_node = mask[atoms[:, gap]]
            vars(belief)["hypotheses"] = atoms[is_in_node], weights[is_in_node]
        decision = PLANNER.build_action_decision(belief, JUNCTION_CELL)
        _, means, std_devs = paper_tree.compute_moments(
            paper_tree.compute_moment_terms(decision.values, decision.weights).sum(axis=0)
        )
        child_conditions = (
            condition.split_condition(SPACE) if depth < 5 and paper_tree.should_expand(means, std_devs, 1.0) else ()
        )
        return [best for child in child_conditions for best in collect_best_moves(gap, child, depth + 1)] or [
            int(means.argmax())
        ]

    return [best for gap in range(len(LAYOUT.names)) for best in collect_best_moves(gap, paper_tree.Condition(), 0)]


def run_full_decision(name: str, error_rate: float) -> None:
    """Sample hypotheses, evaluate the options, and select the question."""
    decide, cell = (
        (PLANNER.build_action_decision, JUNCTION_CELL)
        if name == "paper"
        else (PLANNER.build_route_decision, LAYOUT.start)
    )
    context = Context(QUESTION_COST, error_rate, np.array([0.9]))
    consultant = Consultant(load_strategy(name), cost=QUESTION_COST)
    assert consultant.evaluate_decision(make_prior(error_rate), lambda belief: decide(belief, cell), context).claim


def main() -> None:
    assert evaluate_batched() == evaluate_per_node(resample=False), "the two trees differ"
    variants = {
        "the paper's tree, batched": evaluate_batched,
        "node by node, sharing the root's hypotheses": lambda: evaluate_per_node(resample=False),
        "node by node, each with its own sample": lambda: evaluate_per_node(resample=True),
        "a whole decision by paper": lambda: run_full_decision("paper", 0.0),
        "a whole decision by mint": lambda: run_full_decision("mint", 0.001),
        "the same, expecting 10% wrong answers": lambda: run_full_decision("mint", 0.1),
    }
    times: dict[str, list[float]] = {name: [] for name in variants}
    for _ in range(ROUNDS):
        for name, variant in variants.items():
            start_s = time.process_time()
            variant()
            times[name].append(time.process_time() - start_s)
    print(f"{len(evaluate_batched())} leaves. Median CPU time of {ROUNDS} interleaved rounds:")
    for name, seconds in times.items():
        ratio = np.median(seconds) / np.median(times["the paper's tree, batched"])
        print(f"  {name:46}{np.median(seconds) * 1000:7.1f} ms" + (f"{ratio:6.1f}x" if "node" in name else ""))


if __name__ == "__main__":
    main()
