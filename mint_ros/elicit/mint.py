"""The `mint` strategy: ask while a short question sequence has a positive expected net value."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from mint_ros.elicit.choice import Choice, Context
from mint_ros.elicit.game_decision import GameDecision
from mint_ros.elicit.messages import Decision
from mint_ros.elicit.value import chance_of_yes, gains, regrets, select_best_option


@dataclass
class Mint:
    """Looks two questions ahead among listed propositions, and `depth` ahead when several gaps have
    ranked descriptors.
    """

    openings: Annotated[int, Field(ge=1)] = 12  # number of first questions whose follow-ups are evaluated
    runs: Annotated[int, Field(ge=1)] = 6  # the same for ranked descriptors, where each evaluation is slower
    depth: Annotated[int, Field(ge=1, le=8)] = 5
    pairs: bool = True  # for ranked descriptors, whether a question may cover two gaps

    repeatable = True

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Select the first question of the sequence with the highest expected gain net of its cost."""
        if decision.expected_regret * context.reply_chance.max() <= context.cost:
            return None
        if not isinstance(decision, GameDecision):
            return self._select_proposition(decision, context)
        # Deferring a question is never worse: observations along the route may resolve it at no cost.
        has_best_move = decision.moves == decision.moves[select_best_option(decision.weights @ decision.values)]
        if decision.weights @ regrets(decision.values)[:, has_best_move].max(axis=1) > -0.1 * context.cost:
            return None
        if decision.rungs is None or len(decision.names) < 2:
            return self._select_proposition(decision, context)

        from mint_ros.elicit import threshold_planner  # numba is slow to import

        cost = context.cost / context.reply_chance.max()
        plan = threshold_planner.plan_questions(
            decision,
            cost=cost,
            error_rate=context.error_rate,
            depth=self.depth,
            candidate_count=self.runs,
            allow_pairs=self.pairs,
        )
        return (
            Choice(plan.first_question, plan.net_value)
            if plan and plan.option_probabilities[~has_best_move].any()
            else None
        )

    def _select_proposition(self, decision: Decision, context: Context) -> Choice | None:
        values, weights, reply_probability = regrets(decision.values), decision.weights, context.reply_chance
        yes_likelihood = chance_of_yes(decision.masks, context.error_rate)
        gain = gains(values, weights, yes_likelihood)
        # Ties, as between questions that gain nothing alone, go to the most even split.
        evenness = -abs(yes_likelihood @ weights - 0.5)
        candidates = [q for q in np.lexsort((-evenness, -gain * reply_probability)) if reply_probability[q] > 0][
            : self.openings
        ]
        net_values = []
        for question in candidates:
            next_reply_probability = np.where(np.arange(len(reply_probability)) == question, 0.0, reply_probability)
            follow_up_value = sum(
                max(
                    0.0,
                    float(
                        (next_reply_probability * gains(values, branch_weights, yes_likelihood)).max()
                        - context.cost * branch_weights.sum()
                    ),
                )
                for branch_weights in (weights * yes_likelihood[question], weights * (1 - yes_likelihood[question]))
                if self.depth > 1
            )
            net_values.append(float(reply_probability[question] * (gain[question] + follow_up_value) - context.cost))
        best_index = int(np.argmax(net_values))
        return Choice(int(candidates[best_index]), net_values[best_index]) if net_values[best_index] > 0 else None
