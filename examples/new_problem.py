"""MINT on a new problem: a courier picks one of three roads, and may ask a dispatcher about two of them.

python examples/new_problem.py
"""

import numpy as np

from mint_ros.elicit.belief import Belief
from mint_ros.elicit.consultant import Consultant, Question
from mint_ros.elicit.descriptors import Descriptors, Kind, Space
from mint_ros.elicit.game_decision import GameDecision, decide
from mint_ros.elicit.messages import Reply
from mint_ros.elicit.strategies import load_strategy

# 1. The gaps, and what each may be: a delay of up to 30 minutes, or a gate that is open or shut.
NAMES = ("the bridge", "the tunnel")
SPACE = Space((Kind.PENALTY, Kind.DOOR), reward_scale=30)
OPTIONS = ("take the bridge", "take the tunnel", "take the ring road")


def compute_travel_minutes(roads: Descriptors) -> np.ndarray:
    """Step 2, the oracle: compute the (hypotheses, options) travel times from (hypotheses, gaps) descriptors."""
    delay = -30 * roads.reward + 45 * roads.failure
    return np.column_stack([10 + delay[:, 0], 14 + delay[:, 1], np.full(len(roads), 28)])


def build_decision(belief: Belief) -> GameDecision:
    """Step 3: build the decision. Higher values are better, so the times are negated."""
    atoms, _ = belief.hypotheses
    return decide(belief, -compute_travel_minutes(SPACE.atoms[atoms]), OPTIONS)


def choose_road(ground_truth: Descriptors, strategy: str = "mint") -> str:
    """Ask while a question saves over half a minute, then return the chosen option."""

    def answer_question(question: Question) -> Reply:
        reply = Reply.YES if question.claim.holds(SPACE.index(ground_truth)) else Reply.NO
        print(question.claim.text, reply.value)
        return reply

    conversation = Consultant(load_strategy(strategy), cost=0.5).begin(SPACE, NAMES, answer_question)
    choice = OPTIONS[conversation.next_move(build_decision)]
    print(
        f"I will {choice}, and expect to lose {conversation.verdicts[-1].expected_regret:.1f} minutes by not asking "
        f"more."
    )
    return choice


if __name__ == "__main__":
    choose_road(Descriptors(np.array([Kind.DOOR, Kind.PENALTY]), np.array([1.0, 0.1])))  # shut; 3 minutes
