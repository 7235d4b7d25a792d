"""Blocking elicitation for turn-based problems, where the agent waits for each answer before it moves."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.elicit.belief import Belief
from mint_ros.elicit.choice import ASK_EXPERT, Choice, Context, Strategy, StrategyTraits
from mint_ros.elicit.claims import OBJECT_IS, Claim
from mint_ros.elicit.descriptors import Space
from mint_ros.elicit.dialogue import build_query
from mint_ros.elicit.game_decision import GameDecision
from mint_ros.elicit.messages import Query, Reply
from mint_ros.elicit.operator_model import OperatorAccuracyModel, ResponseRateModel
from mint_ros.elicit.tree import summarise_hypotheses
from mint_ros.elicit.value import select_best_option

GAME_ACCURACY_PRIOR = OperatorAccuracyModel(
    accuracies=(0.999, 0.9, 0.75, 0.05), mixture_weights=(0.6, 0.33, 0.06, 0.01)
)
MAX_QUESTIONS_PER_MOVE = 50  # applies to every strategy
MAX_CACHED_RESULTS = 100_000

DecisionBuilder = Callable[[Belief], GameDecision]


@dataclass(frozen=True)
class DecisionResult:
    """The outcome of evaluating one decision."""

    move: int  # the first move of the best option
    expected_regret: float  # if no more questions are asked
    variance: float  # of the best option's value
    claim: Claim | None = None  # to ask about before moving
    asks_expert: bool = False


@dataclass(frozen=True)
class Question:
    """A claim to ask the operator about, with the belief and context that produced it."""

    claim: Claim
    belief: Belief
    decide: DecisionBuilder
    context: Context
    picture: Callable[[Claim], bytes] | None

    @functools.cached_property
    def query(self) -> Query:
        """The query to display, built lazily. The caller assigns its id and timestamps."""
        displayed_claim = replace(self.claim, picture=self.picture(self.claim)) if self.picture else self.claim
        return build_query(
            self.decide(self.belief),
            Choice(displayed_claim),
            error_rate=self.context.error_rate,
            cost=self.context.cost,
        )


Operator = Callable[[Question], Reply | None]  # None means no reply


class Consultant:
    """Pairs one strategy with one operator, over any number of episodes.

    The operator's accuracy is not given: it is estimated by comparing answers with the agent's later observations.
    """

    def __init__(self, strategy: Strategy, *, cost: float, trust: OperatorAccuracyModel = GAME_ACCURACY_PRIOR) -> None:
        self.strategy = strategy
        self.cost = cost
        self.trust = trust
        self.has_replied = False
        self._result_cache: dict[Hashable, DecisionResult] = {}

    @property
    def traits(self) -> StrategyTraits:
        """The strategy's optional members. They are read on each access, because a strategy may change them."""
        return StrategyTraits.from_strategy(self.strategy)

    def begin(
        self, space: Space, names: tuple[str, ...], operator: Operator, picture: Callable[[Claim], bytes] | None = None
    ) -> "Conversation":
        """Start an episode with the gaps in `names`. `picture` renders the JPEG for a claim."""
        error_rate = 0.0 if self.traits.prunes else self.trust.modal_error_rate
        return Conversation(self, Belief.from_prior(space, names, error_rate), operator, picture)

    def record_reply(self) -> None:
        """Record that the operator has replied, which raises the prior reply probability of later episodes."""
        self.has_replied = True

    def update_trust(self, belief: Belief) -> None:
        """Update the operator's accuracy model from the answers and observations in an episode's final `belief`."""
        if belief.answers and belief.error_rate:
            self.trust = self.trust.update_from_agreement(belief.compute_agreement())

    def evaluate_decision(
        self, belief: Belief, decide: DecisionBuilder, context: Context, key: Hashable = None
    ) -> DecisionResult:
        """Compute the best move and the question to ask first. `context.reply_chance` has one entry, used for every
        claim.

        The result of a repeatable strategy is cached under `key`.
        """
        if key in self._result_cache:
            return self._result_cache[key]
        decision = decide(belief)
        choice = None
        if decision.propositions and context.reply_chance[0]:
            reply_probability = context.reply_chance.repeat(len(decision.propositions))
            choice = self.strategy.choose(decision, replace(context, reply_chance=reply_probability))
        selected = choice.proposition if choice and choice != ASK_EXPERT else None
        claim = selected if selected is None or isinstance(selected, Claim) else decision.propositions[selected]
        assert claim is None or isinstance(claim, Claim)
        move = int(decision.moves[select_best_option(decision.weights @ decision.values)])
        summary = summarise_hypotheses(decision.values, decision.weights)
        result = DecisionResult(move, summary.regret, summary.std_dev**2, claim, choice == ASK_EXPERT)
        if key and self.traits.repeatable and len(self._result_cache) < MAX_CACHED_RESULTS:
            self._result_cache[key] = result
        return result


class Conversation:
    """One episode. Call `next_move` before each move, `saw` after it, and `end` when the episode terminates."""

    def __init__(
        self, consultant: Consultant, belief: Belief, operator: Operator, picture: Callable[[Claim], bytes] | None
    ) -> None:
        self.belief = belief
        self.questions = 0  # count of questions to the operator or the expert
        self.verdicts: list[DecisionResult] = []  # of every decision so far
        self.after_answers: list[DecisionResult] = []  # the first result after 0, 1, 2... questions
        self._consultant = consultant
        self._operator = operator
        self._render_image = picture
        self._asked_claims: tuple[Claim, ...] = ()
        self._response_model = ResponseRateModel(Counter({OBJECT_IS: consultant.has_replied}))
        self._reply_probability = self._estimate_reply_probability()

    def next_move(
        self, decide: DecisionBuilder, *, situation: Hashable = None, expert: Callable[[], int | None] | None = None
    ) -> int:
        """Ask the questions that the strategy selects, and return the best move.

        `decide` builds the decision for a belief. `situation`, if given, is a cache key that must identify every other
        input of `decide`. `expert` answers `query-a` with a move, or None.
        """
        consultant = self._consultant
        for asked_now in range(MAX_QUESTIONS_PER_MOVE + 1):
            reply_probability = self._reply_probability * (asked_now < MAX_QUESTIONS_PER_MOVE)
            context = Context(
                consultant.cost, self.belief.error_rate, np.array([reply_probability]), self._asked_claims, asked_now
            )
            cache_key = (
                situation,
                self.belief.key,
                reply_probability,
                asked_now,
                *sorted(claim.key for claim in self._asked_claims),
            )
            result = consultant.evaluate_decision(
                self.belief, decide, context, None if situation is None else cache_key
            )
            self.verdicts.append(result)
            if len(self.after_answers) == self.questions:
                self.after_answers.append(result)
            if result.asks_expert and expert:
                self._record_question(has_replied=(move := expert()) is not None)
                return result.move if move is None else move
            if result.claim is None:
                break
            self._ask_operator(Question(result.claim, self.belief, decide, context, self._render_image))
        return result.move

    def saw(self, gap: int, likelihood: Array) -> None:
        """Update the belief about `gap` with an observation's (atoms,) likelihood under each descriptor."""
        self.belief = self.belief.apply_observation(gap, likelihood)

    def end(self) -> None:
        """Update the operator's accuracy model from this episode's answers and observations."""
        self._consultant.update_trust(self.belief)

    def _ask_operator(self, question: Question) -> None:
        reply = self._operator(question)
        self._asked_claims += (question.claim,)
        self._record_question(has_replied=reply in (Reply.YES, Reply.NO))
        if reply in (Reply.YES, Reply.NO):
            self.belief = self.belief.apply_answer(question.claim, reply is Reply.YES)
            if on_answer := self._consultant.traits.heard:
                on_answer(reply is Reply.YES)

    def _record_question(self, *, has_replied: bool) -> None:
        self.questions += 1
        if has_replied:
            self._consultant.record_reply()
        self._response_model.record_question(OBJECT_IS, has_replied=has_replied)
        self._reply_probability = self._estimate_reply_probability()

    def _estimate_reply_probability(self) -> float:
        """Estimate the reply probability, rounded so that cache keys repeat and a silent operator's reaches 0."""
        return round(self._response_model.estimate_reply_probability(OBJECT_IS), 1)
