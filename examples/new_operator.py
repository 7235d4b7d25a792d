"""An operator of your own: a site register that lists the work areas, and has no other information.

PYTHONPATH=examples mint-ros fly --operator new_operator:SiteRegister
PYTHONPATH=examples mint-ros campaign --operator truthful,new_operator:SiteRegister
"""

import numpy as np

from mint_ros.core import question_kinds
from mint_ros.core.brief import Brief
from mint_ros.core.geometry import is_inside_boxes
from mint_ros.elicit.messages import Query, Reply
from mint_ros.messages import Status
from mint_ros.mission.operator_plugin import Operator
from mint_ros.settings import Settings

WORK_AREA_CENTRES = {"small_room": [(8.0, 2.0, 1.0)]}  # (x, y, z) in m, map frame, by the brief's name
REPLY_DELAY_S = 2.0


class SiteRegister(Operator):
    """It gets only the brief. With `uses_ground_truth = True`, the constructor would get the Scenario instead."""

    def __init__(self, brief: Brief, settings: Settings) -> None:
        self._centres = WORK_AREA_CENTRES.get(brief.name)

    def answer_query(self, query: Query, status: Status | None, now: float) -> Reply | None:
        """Return the reply, or None to be called again in the next step."""
        if now < query.asked_s + REPLY_DELAY_S:
            return None
        if self._centres is None or query.proposition.kind != question_kinds.IN_USE:
            return Reply.UNSURE
        return Reply.YES if is_inside_boxes(query.proposition.regions, np.array(self._centres)).any() else Reply.NO
