"""Domain-independent models of scripted operators: reply delay, error rate and unsure rate."""

import random
from collections.abc import Collection
from dataclasses import dataclass

from mint_ros.elicit.messages import Reply
from mint_ros.errors import InputError


@dataclass(frozen=True)
class OperatorProfile:
    """The parameters of one scripted operator. Rates are fractions of all questions."""

    error_rate: float = 0.0
    unsure_rate: float = 0.0
    delay_s: tuple[float, float] = (3.0, 3.0)
    is_local: bool = False  # knows the building but not the incident; errors are deterministic per proposition
    is_silent: bool = False


OPERATOR_PROFILES = {
    "truthful": OperatorProfile(),
    "fallible": OperatorProfile(error_rate=0.1, unsure_rate=0.1, delay_s=(3.0, 15.0)),
    "local": OperatorProfile(error_rate=0.1, delay_s=(3.0, 15.0), is_local=True),
    "contrary": OperatorProfile(error_rate=1.0),
    "silent": OperatorProfile(is_silent=True),
}


class SimulatedResponder:
    """Converts the ground truth into a noisy reply. The `local` operator is unsure about `non_local_kinds`."""

    def __init__(self, name: str, seed: int | str, *, non_local_kinds: Collection[str] = ()) -> None:
        if name not in OPERATOR_PROFILES:
            raise InputError(
                f"operator: '{name}' is not a scripted operator; use one of {', '.join(OPERATOR_PROFILES)}"
            )
        self._profile, self._seed, self._non_local_kinds = OPERATOR_PROFILES[name], seed, non_local_kinds
        self._rng = random.Random(f"operator/{seed}")

    def generate_reply(self, kind: str, key: str, ground_truth: bool | None) -> tuple[Reply, float] | None:
        """Return the reply and its delay in seconds, or None for no reply. A `ground_truth` of None gives UNSURE."""
        profile = self._profile
        if profile.is_silent:
            return None
        if ground_truth is None or (profile.is_local and kind in self._non_local_kinds):
            return Reply.UNSURE, profile.delay_s[0]
        delay_s = self._rng.uniform(*profile.delay_s)
        uniform_sample = (random.Random(f"{self._seed}/{kind}/{key}") if profile.is_local else self._rng).random()
        if uniform_sample >= 1 - profile.unsure_rate:
            return Reply.UNSURE, delay_s
        return (Reply.YES if ground_truth != (uniform_sample < profile.error_rate) else Reply.NO), delay_s
