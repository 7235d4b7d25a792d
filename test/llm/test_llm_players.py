"""Test the LLM operator and the LLM-only MiniGrid baseline."""

import llm_servers as servers
import numpy as np
import pytest
from llm_servers import ScriptedServer, make_reply_handler

from mint_ros.elicit.descriptors import Descriptors, Kind
from mint_ros.elicit.messages import Reply
from mint_ros.elicit.paper import Paper
from mint_ros.games.minigrid.agent import Agent
from mint_ros.games.minigrid.layout import parse_layout
from mint_ros.games.minigrid.rules import SPACE, MazeState
from mint_ros.llm.client import LlmUnavailable
from mint_ros.llm.operator import LlmOperator, describe_objects
from mint_ros.llm.player import play_alone
from mint_ros.llm.tally import Tally

LAYOUT = parse_layout("S1G\n...")
DIRECT_MOVES, DETOUR_MOVES = ["east", "east"], ["south", "east", "east", "north"]


def make_maze(kind, w):
    return MazeState(LAYOUT, 0, ground_truth=Descriptors(np.array([kind]), np.array([w])))


def test_describe_objects_covers_every_kind():
    ground_truth = Descriptors(np.array([*Kind, Kind.DOOR]), np.array([0.25, 0.5, 1, 0.3, 0.125, 0]))
    assert describe_objects("abcdef", ground_truth, reward_scale=10) == {
        "a": "a bonus of 2.5",
        "b": "a penalty of 5",
        "c": "a shut passage",
        "d": "a slippery passage that fails 30% of tries",
        "e": "a trap that springs on 12.5% of entries",
        "f": "an open passage",
    }


def test_operator_errors_are_counted_but_not_corrected():
    question, facts = "Is object 1 a bonus?", {"object 1": "a bonus of 0.5"}
    handlers = (
        make_reply_handler({"answer": "yes"}),
        make_reply_handler({"answer": "no"}),
        servers.send_truncated_reply,
        servers.make_error_handler(404),
    )
    with ScriptedServer(*handlers) as server, server.create_client() as client:
        operator = LlmOperator(client)
        assert [operator.answer_question(question, facts, True) for _ in range(3)] == [
            Reply.YES,
            Reply.NO,
            Reply.UNSURE,
        ]
        with pytest.raises(LlmUnavailable):
            operator.answer_question(question, facts, True)
    assert operator.tally == Tally(right=1, wrong=1, malformed=1)
    assert server.requests[0].data == {"facts": facts, "question": question}


def test_llm_operator_answers_every_question_in_episode():
    with ScriptedServer(make_reply_handler({"answer": "no"})) as server, server.create_client() as client:
        operator = LlmOperator(client)
        episode = Agent(LAYOUT, Paper()).run_episode(
            0, lambda ground_truth: operator.knowing(SPACE, LAYOUT.names, ground_truth)
        )
    assert operator.tally.total == episode.questions > 0
    assert server.requests[0].data["facts"] == describe_objects(LAYOUT.names, MazeState(LAYOUT, 0).ground_truth)


@pytest.mark.parametrize(
    ("moves", "kind", "w", "expected_won", "expected_return"),
    [
        (DIRECT_MOVES, Kind.BONUS, 0.5, True, 10.4),
        ([*DETOUR_MOVES, "west"], Kind.DOOR, 1, True, 9.7),
        (DIRECT_MOVES, Kind.DOOR, 1, False, -40),
        (["north", *DETOUR_MOVES], Kind.DOOR, 0, False, -40),
        (["east"], Kind.PENALTY, 0.5, False, -40.5),
        (["up"], Kind.DOOR, 0, False, -40),
    ],
)
def test_plan_execution_gives_expected_return_and_outcome(moves, kind, w, expected_won, expected_return):
    episode = make_maze(kind, w)
    with ScriptedServer(make_reply_handler({"moves": moves})) as server, server.create_client() as client:
        assert play_alone(client, episode) == pytest.approx(expected_return)
    assert episode.won == expected_won


def test_failed_move_is_retried_and_prompt_omits_ground_truth():
    episode = make_maze(Kind.SLIP, 0.95)
    with ScriptedServer(make_reply_handler({"moves": DIRECT_MOVES})) as server, server.create_client() as client:
        assert play_alone(client, episode) == pytest.approx(10 - 0.1 * (episode.step_count - 1))
        play_alone(client, make_maze(Kind.BONUS, 0.5))
    assert episode.won and episode.step_count > 2
    assert server.requests[0].body == server.requests[1].body


def test_unavailable_server_raises_instead_of_scoring_a_loss():
    with (
        ScriptedServer(servers.send_html_page) as server,
        server.create_client() as client,
        pytest.raises(LlmUnavailable),
    ):
        play_alone(client, make_maze(Kind.DOOR, 0))
