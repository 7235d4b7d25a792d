"""The planner that requests each path from a language model."""

from typing import Any

from mint_ros.core.brief import Brief
from mint_ros.llm.client import LlmClient, LlmError, LlmUnavailable
from mint_ros.planning.path_prompt import TASK, Proposal, describe_site, render_ascii_map
from mint_ros.planning.planners import (
    InvalidProposalError,
    PathFeedback,
    PathProposal,
    PathRequest,
    Planner,
    PlannerUnavailableError,
)
from mint_ros.settings import Settings

MAX_LISTED_ITEMS = 10  # of the frontiers, the unconfirmed findings and the answers


class LlmPlanner(Planner):
    """`llm`: one request to the model for each path."""

    latency_s = 2.0

    def __init__(self, brief: Brief, settings: Settings) -> None:
        self._brief, self._client = brief, LlmClient(settings)

    def propose_path(self, request: PathRequest) -> PathProposal:
        try:
            reply = self._client.ask(TASK, self._build_prompt_data(request), Proposal, attempts=1)
        except LlmUnavailable as error:
            raise PlannerUnavailableError(str(error)) from error
        except LlmError as error:
            raise InvalidProposalError(str(error)) from error
        return PathProposal([(point.x, point.y) for point in reply.path], reply.reason, reply.visit)

    def close(self) -> None:
        self._client.close()

    def _build_prompt_data(self, request: PathRequest) -> dict[str, Any]:
        return describe_site(self._brief) | {
            "floor_height_m": round(float(request.floor_map.storey_heights[request.storey_index]), 1),
            "map": render_ascii_map(request.floor_map, request.storey_index),
            "nearest_unsearched": [
                {"at": _round_xy(frontier.centre), "m2": round(frontier.area_m2)}
                for frontier in request.frontiers[:MAX_LISTED_ITEMS]
            ],
            "fires": [{"at": _round_xy(fire), "keep_away_m": round(float(fire[3]), 1)} for fire in request.fires],
            "people_found": [_round_xy(finding.position) for finding in request.people],
            "doubtful_sightings": [
                {"id": finding.id, "at": _round_xy(finding.position), "confidence": round(finding.confidence, 2)}
                for finding in request.unconfirmed_findings[:MAX_LISTED_ITEMS]
            ],
            "answers": [
                {
                    "question": query.proposition.text,
                    "boxes": [(_round_xy(box.min), _round_xy(box.max)) for box in query.proposition.regions],
                    "answer": query.reply,
                }
                for query in request.answered_queries[-MAX_LISTED_ITEMS:]
            ],
            "operator_says_search": [(_round_xy(box.min), _round_xy(box.max)) for box in request.search_here],
            "seconds_before_turning_home": round(request.remaining_s),
            "last_path": _describe_feedback(request.last_path) if request.last_path else {},
            "start": _round_xy(request.start),
        }


def _describe_feedback(feedback: PathFeedback) -> dict[str, Any]:
    # The explanation of a malformed reply contains the server's URL.
    explanation = feedback.explanation if feedback.waypoints else "the reply did not fit the schema"
    return {"path": feedback.waypoints, "verdict": feedback.status, "why": explanation}


def _round_xy(point: Any) -> tuple[float, float]:
    return round(float(point[0]), 1), round(float(point[1]), 1)
