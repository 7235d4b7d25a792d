"""For any model reply, the curation result is as good as the exact one, and the outcome counts are correct."""

import random

import llm_servers as servers
import numpy as np
import pytest
from curation_trees import EXACT, MERGED, NAME, REWARD, SPACE, TREE, to_nested_tuple
from llm_servers import ScriptedServer, make_reply_handler

from mint_ros.elicit.belief import Belief
from mint_ros.elicit.choice import Context
from mint_ros.elicit.game_decision import decide
from mint_ros.elicit.paper import Paper
from mint_ros.elicit.paper_tree import compute_information_gain
from mint_ros.llm.curator import BACKOFF_STEPS, LlmCurator
from mint_ros.llm.tally import Tally

RIGHT, WRONG = Tally(right=1), Tally(wrong=1)


@pytest.mark.parametrize(
    ("groups", "tally"),
    [
        ([[6, 5], [3], [4]], RIGHT),
        ([[3], [4], [2]], RIGHT),
        ([[3], [4], [5]], WRONG),
        ([[1], [2]], WRONG),
        ([[3], [2]], WRONG),
        ([[3], [2], [2]], WRONG),
        ([[3], [4], [7]], Tally(malformed=1)),
    ],
)
def test_merge_tree_returns_exact_result_and_counts_outcome(groups, tally):
    with ScriptedServer(make_reply_handler({"groups": groups})) as server, server.create_client() as client:
        curator = LlmCurator(client, SPACE)
        assert to_nested_tuple(curator.merge_tree(TREE, NAME)) == to_nested_tuple(MERGED)
    assert curator.tallies["merge"] == tally
    assert server.requests[0].data["tree"][2:4] == [
        {"node": 2, "is": "neither a bonus nor a penalty", "children": [5, 6]},
        {"node": 3, "is": "a bonus", "probability": 0.25, "optimal_action": 0},
    ]


@pytest.mark.parametrize(
    ("yes_indices", "tally", "expected_atoms"),
    [([1, 2], RIGHT, REWARD), ([3], RIGHT, ~REWARD), ([1], WRONG, None), ([0], WRONG, None), ([], WRONG, None)],
)
def test_select_question_uses_model_reply_only_if_optimal(yes_indices, tally, expected_atoms):
    with ScriptedServer(make_reply_handler({"yes": yes_indices})) as server, server.create_client() as client:
        curator = LlmCurator(client, SPACE)
        np.testing.assert_array_equal(
            curator.select_question(MERGED, NAME),
            EXACT.select_question(MERGED) if expected_atoms is None else expected_atoms,
        )
    assert curator.tallies["ask"] == tally


@pytest.mark.parametrize(
    ("removed_indices", "tally"), [([2], RIGHT), ([2, 5, 6], RIGHT), ([5], WRONG), ([1], WRONG), ([], WRONG)]
)
def test_prune_tree_returns_exact_result_and_counts_outcome(removed_indices, tally):
    with ScriptedServer(make_reply_handler({"remove": removed_indices})) as server, server.create_client() as client:
        curator = LlmCurator(client, SPACE)
        assert to_nested_tuple(curator.prune_tree(TREE, NAME, REWARD)) == to_nested_tuple(
            EXACT.prune_tree(TREE, NAME, REWARD)
        )
    assert curator.tallies["prune"] == tally
    assert server.requests[0].data["fact"] == "object 1 is a bonus or a penalty"


def test_failed_server_is_retried_after_backoff():
    with (
        ScriptedServer(servers.send_html_page, make_reply_handler({"yes": [3]})) as server,
        server.create_client() as client,
    ):
        curator = LlmCurator(client, SPACE)
        for _ in range(BACKOFF_STEPS + 2):
            assert compute_information_gain(MERGED, curator.select_question(MERGED, NAME)) == pytest.approx(1)
    assert curator.tallies["ask"] == Tally(right=1, no_reply=BACKOFF_STEPS + 1)
    assert len(server.requests) == 2


@pytest.mark.slow
def test_paper_strategy_selects_optimal_question_with_random_model():
    rng = random.Random(0)

    def make_random_reply(request):
        node_count = len(request.data["tree"])
        node_indices = rng.sample(range(node_count), rng.randint(1, 2))
        return {"groups": [node_indices], "yes": node_indices, "remove": node_indices}

    belief = Belief.from_prior(SPACE, (NAME,))
    objects = SPACE.atoms[belief.hypotheses[0][:, 0]]
    direct_values = objects.reward - objects.failure
    with ScriptedServer(make_reply_handler(make_random_reply)) as server, server.create_client() as client:
        strategy = Paper(spread_weight=100)
        strategy.curator = curator = LlmCurator(client, SPACE)
        for detour_value in np.linspace(-0.8, -0.3, 12):
            decision = decide(
                belief,
                np.stack([direct_values, np.full_like(direct_values, detour_value)], axis=1),
                ["through", "round"],
            )
            context = Context(0.0, 0.0, np.ones(len(decision.propositions)))
            actual, expected = (
                candidate.choose(decision, context).proposition.facts[0].mask
                for candidate in (strategy, Paper(spread_weight=100))
            )
            assert (actual == expected).all() or (actual != expected).all()
            strategy.heard(True)
    assert [tally.right + tally.wrong for tally in curator.tallies.values()] == [12, 12, 12]
    assert curator.tallies["ask"].right and curator.tallies["ask"].wrong
