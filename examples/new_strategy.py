"""A strategy of your own: ask the one question that gains the most, if it gains more than it costs.

PYTHONPATH=examples mint-ros minigrid --strategy new_strategy:Greedy@margin=1.5
PYTHONPATH=examples mint-ros fly --strategy new_strategy:Greedy
"""

from dataclasses import dataclass

from mint_ros.elicit.choice import Choice, Context
from mint_ros.elicit.messages import Decision
from mint_ros.elicit.value import chance_of_yes, gains, regrets


@dataclass
class Greedy:
    """The fields of a dataclass can be set after its name, with @."""

    margin: float = 1.0  # how many times its cost a question must gain

    repeatable = True  # it is stateless, so the games may cache its choices

    def choose(self, decision: Decision, context: Context) -> Choice | None:
        """Return the question to ask now, or None to act."""
        yes_likelihood = chance_of_yes(decision.masks, context.error_rate)  # (propositions, hypotheses)
        gain = gains(regrets(decision.values), decision.weights, yes_likelihood) * context.reply_chance
        best_index = int(gain.argmax())
        return (
            Choice(best_index, priority=float(gain[best_index]))
            if gain[best_index] > self.margin * context.cost
            else None
        )
