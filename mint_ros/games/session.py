"""Create the strategy, LLM client and operator that a game's settings specify."""

import contextlib
import functools
from collections.abc import Callable
from typing import Self

from mint_ros.elicit.baselines import QueryA
from mint_ros.elicit.consultant import Operator
from mint_ros.elicit.descriptors import Descriptors, Space
from mint_ros.elicit.operators import OPERATOR_PROFILES
from mint_ros.elicit.paper import Paper
from mint_ros.elicit.strategies import load_strategy
from mint_ros.errors import InputError
from mint_ros.games.live import LiveGame, play_at_terminal
from mint_ros.games.operators import OperatorSource
from mint_ros.games.settings import HUMAN_OPERATORS, GameSettings
from mint_ros.llm.client import LlmUnavailable, connect
from mint_ros.llm.curator import LlmCurator
from mint_ros.llm.operator import LlmOperator, describe_objects
from mint_ros.llm.tally import Tally
from mint_ros.llm.wording import reword


class Session(contextlib.ExitStack):
    """A context manager. A configured LLM curates for `paper`, paraphrases queries for humans, or acts
    as the operator.
    """

    def __init__(self, settings: GameSettings, space: Space, names: tuple[str, ...]) -> None:
        super().__init__()
        self.strategy = load_strategy(settings.strategy, game=True)
        self.outcome_counts: dict[str, Tally] = {}  # per LLM task
        self._settings, self._space, self._names = settings, space, names
        if isinstance(self.strategy, QueryA) and settings.operator not in OPERATOR_PROFILES:
            raise InputError(
                f"operator: query-a asks for moves, not yes or no. Use one of {', '.join(OPERATOR_PROFILES)}"
            )
        if settings.operator == "llm" and not settings.llm_model:
            raise InputError("operator: llm needs a model. Give --llm-model and --llm-url")

    def __enter__(self) -> Self:
        self._client = connect(self._settings)
        if self._client:
            self.enter_context(self._client)
            if isinstance(self.strategy, Paper):
                self.strategy.set_curator(curator := LlmCurator(self._client, self._space))
                self.outcome_counts |= curator.tallies
        return self

    def run[Result](
        self, run_game: Callable[[OperatorSource], Result], run_on_ros: Callable[[LiveGame], Result] | None = None
    ) -> Result:
        """Call `run_game` with the operator.

        For the operator "ros", `run_on_ros` drives it: see nodes.game.play_on_ros.
        """
        name = self._settings.operator
        if name in HUMAN_OPERATORS:
            wording_counts = self.outcome_counts.setdefault("wording", Tally()) if self._client else None
            game = LiveGame(
                lambda human_operator: run_game(
                    lambda ground_truth: self._brief_operator(human_operator, ground_truth)
                ),
                timeout_s=self._settings.answer_timeout_s,
                paraphrase=functools.partial(reword, self._client, tally=wording_counts) if self._client else str,
            )
            return run_on_ros(game) if run_on_ros and name == "ros" else play_at_terminal(game)
        if name in OPERATOR_PROFILES:
            return run_game(name)
        assert self._client
        llm_operator = LlmOperator(self._client)
        self.outcome_counts["operator"] = llm_operator.tally
        try:
            return run_game(functools.partial(llm_operator.knowing, self._space, self._names))
        except LlmUnavailable as error:
            raise InputError(f"llm_url: {error} Check the server and the model's name") from None

    def _brief_operator(self, human_operator: Operator, ground_truth: Descriptors) -> Operator:
        descriptions = describe_objects(self._names, ground_truth, self._space.reward_scale)
        facts = "".join(f"\n  {name} is {fact}" for name, fact in descriptions.items())
        print(f"\nA new episode. You know what the player does not:{facts}", flush=True)
        return human_operator
