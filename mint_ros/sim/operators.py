"""A scripted operator that answers the drone's questions from the scenario's ground truth."""

import math

from mint_ros.elicit.messages import Query, Reply
from mint_ros.elicit.operators import SimulatedResponder
from mint_ros.messages import Status
from mint_ros.mission.brief import load_run_brief
from mint_ros.mission.operator_plugin import Operator
from mint_ros.settings import Settings
from mint_ros.sim.ground_truth import get_ground_truth_answer
from mint_ros.sim.scenario import Scenario


class ScriptedOperator(Operator):
    """Answers with the profile `settings.operator`, even if the query has expired by then."""

    uses_ground_truth = True

    def __init__(self, scenario: Scenario, settings: Settings) -> None:
        self._scenario, self._radius_m = scenario, settings.radius_m
        self._building_to_map = scenario.get_map_transform(load_run_brief(settings.out, scenario.brief))
        # The seed includes the scenario's name, so that a campaign's missions get different sequences of errors.
        self._responder = SimulatedResponder(
            settings.operator, f"{scenario.name}/{settings.seed}", non_local_kinds={"person_in"}
        )
        self._responses: dict[int, tuple[Reply | None, float]] = {}  # the reply and its delay (s), by query id

    def answer_query(self, query: Query, status: Status | None, now: float) -> Reply | None:
        if query.id not in self._responses:
            proposition = query.proposition
            reported_positions = [person.position for person in status.people] if status else []
            ground_truth = get_ground_truth_answer(
                proposition, self._scenario, reported_positions, self._building_to_map, self._radius_m
            )
            response = self._responder.generate_reply(proposition.kind, proposition.key, ground_truth)
            self._responses[query.id] = response or (None, math.inf)
        reply, delay_s = self._responses[query.id]
        return reply if query.asked_s + delay_s <= now else None
