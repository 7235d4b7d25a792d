"""The paper's simulated operator: an LLM that is given the ground truth and answers yes or no."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from mint_ros.elicit.consultant import Operator
from mint_ros.elicit.descriptors import Descriptors, Kind, Space
from mint_ros.elicit.messages import Reply
from mint_ros.llm.client import BadReply, LlmClient
from mint_ros.llm.tally import Tally

TASK = "You know the facts given. Answer the yes/no question truthfully from those facts alone."


class _Said(BaseModel):
    answer: Literal["yes", "no"]


class LlmOperator:
    """An LLM operator whose errors are counted but not corrected, because measuring their effect is its purpose."""

    def __init__(self, client: LlmClient) -> None:
        self.tally = Tally()
        self._client = client

    def answer_question(self, question: str, facts: Mapping[str, str], expected_answer: bool) -> Reply:
        """Return the model's answer, or UNSURE if it is malformed. `expected_answer` is only used for the tally.

        LlmUnavailable propagates, because results without a working operator would be misleading.
        """
        try:
            reply = Reply(self._client.ask(TASK, {"facts": facts, "question": question}, _Said).answer)
        except BadReply:
            self.tally.record_malformed_reply()
            return Reply.UNSURE
        self.tally.record_attempt(lambda: (reply is Reply.YES) == expected_answer)
        return reply

    def knowing(self, space: Space, names: Sequence[str], truth: Descriptors) -> Operator:
        """Return the operator callback for one episode, whose objects have these `names` and `truth` descriptors."""
        facts, atoms = describe_objects(names, truth, space.reward_scale), space.index(truth)
        return lambda question: self.answer_question(question.claim.text, facts, bool(question.claim.holds(atoms)))


def describe_objects(names: Sequence[str], ground_truth: Descriptors, reward_scale: float = 1.0) -> dict[str, str]:
    """Describe each named object, in the vocabulary of the questions."""
    return {
        name: _describe_descriptor(Kind(kind), w, reward_scale)
        for name, kind, w in zip(names, ground_truth.kind, ground_truth.w, strict=True)
    }


def _describe_descriptor(kind: Kind, w: float, reward_scale: float) -> str:
    return {
        Kind.BONUS: f"a bonus of {w * reward_scale:.4g}",
        Kind.PENALTY: f"a penalty of {w * reward_scale:.4g}",
        Kind.DOOR: "a shut passage" if w else "an open passage",
        Kind.SLIP: f"a slippery passage that fails {w * 100:.4g}% of tries",
        Kind.TRAP: f"a trap that springs on {w * 100:.4g}% of entries",
    }[kind]
