"""Each use of a language model, against the server at MINT_TEST_LLM_URL. The tests skip if that is unset."""

import json

import numpy as np
import pytest
from curation_trees import EXACT, MERGED, NAME, REWARD, SPACE, TREE, to_nested_tuple
from llm_servers import create_real_client, get_real_server_settings
from lockstep_missions import SMALL_ROOM, run_mission
from pydantic import BaseModel, Field

from mint_ros.elicit.descriptors import Descriptors, Kind
from mint_ros.elicit.messages import Reply
from mint_ros.elicit.paper_tree import compute_information_gain
from mint_ros.games.minigrid.layout import parse_layout
from mint_ros.games.minigrid.rules import MazeState
from mint_ros.llm.client import BadReply
from mint_ros.llm.curator import LlmCurator
from mint_ros.llm.operator import LlmOperator
from mint_ros.llm.player import plan_moves
from mint_ros.llm.tally import Tally
from mint_ros.llm.wording import has_same_meaning, reword

QUESTION = "Is the way east through the smoke in the north-west corner blocked?"


class Count(BaseModel):
    people: int = Field(ge=0, le=9)


def request_count(client, **options):
    return client.ask("Count the people.", {"report": "Two people are in the office."}, Count, **options).people


def test_real_server_enforces_schema_and_reports_truncation():
    with create_real_client() as client:
        assert request_count(client, attempts=1) in range(10)
        with pytest.raises(BadReply, match="finish_reason length"):
            request_count(client, max_tokens=2)


def test_real_model_completes_each_curation_step():
    with create_real_client() as client:
        curator = LlmCurator(client, SPACE)
        assert compute_information_gain(
            MERGED, curator.select_question(curator.merge_tree(TREE, NAME), NAME)
        ) == pytest.approx(1)
        assert to_nested_tuple(curator.prune_tree(TREE, NAME, REWARD)) == to_nested_tuple(
            EXACT.prune_tree(TREE, NAME, REWARD)
        )
    assert [tally.right + tally.wrong for tally in curator.tallies.values()] == [1, 1, 1]


def test_real_model_returns_valid_answer_and_plan():
    with create_real_client() as client:
        reply = LlmOperator(client).answer_question("Is object 1 a bonus?", {"object 1": "a bonus of 0.5"}, True)
        assert reply in (Reply.YES, Reply.NO)
        maze = MazeState(parse_layout("S1G\n..."), 0, ground_truth=Descriptors(np.array([Kind.DOOR]), np.zeros(1)))
        assert set(plan_moves(client, maze)) <= {0, 1, 2, 3}


def test_real_model_paraphrase_preserves_meaning():
    tally = Tally()
    with create_real_client() as client:
        assert has_same_meaning(QUESTION, reword(client, QUESTION, tally))
    assert tally.right + tally.wrong == 1


def test_real_model_flies_a_mission(tmp_path):
    options = get_real_server_settings().model_dump()
    flight_result = run_mission(tmp_path, SMALL_ROOM, planner="llm", stop_at_count=True, **options)
    assert not flight_result.score.failures
    assert any("path" in json.loads(line) for line in (tmp_path / "proposals.jsonl").read_text().splitlines())
