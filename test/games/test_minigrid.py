"""The maze: its layouts, rules, oracle and agents."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from mint_ros.elicit.belief import Belief
from mint_ros.elicit.descriptors import Descriptors, Kind, Space
from mint_ros.elicit.strategies import load_strategy
from mint_ros.errors import InputError
from mint_ros.games.minigrid import env  # noqa: F401  (registers it)
from mint_ros.games.minigrid.agent import Agent, run_full_information_episode
from mint_ros.games.minigrid.full_information_agent import FullInformationAgent
from mint_ros.games.minigrid.generate import generate_layout
from mint_ros.games.minigrid.layout import parse_layout, read_layout
from mint_ros.games.minigrid.oracle import ExactOracle
from mint_ros.games.minigrid.planner import Planner
from mint_ros.games.minigrid.rules import MAX_STEPS, SPACE, MazeState
from mint_ros.games.results import estimate_field_mean

EAST, SOUTH, WEST, NORTH = range(4)
CORRIDOR = parse_layout("S1.G")
THREE_OBJECT_LAYOUT = read_layout("three")


def make_corridor_maze(kind, w, seed=0):
    return MazeState(CORRIDOR, seed, ground_truth=Descriptors(np.array([kind]), np.array([w])))


def run_strategy(strategy, episode_count, operator="truthful", layout=THREE_OBJECT_LAYOUT, **options):
    agent = Agent(layout, load_strategy(strategy, game=True))
    return [agent.run_episode(seed, operator, **options) for seed in range(episode_count)]


@pytest.mark.parametrize(
    ("kind", "w", "rewards"),
    [
        (Kind.BONUS, 0.5, [0.4, -0.1, -0.1, -0.1, 10]),
        (Kind.PENALTY, 0.5, [-0.6, -0.1, -0.6, -0.1, 10]),
        (Kind.DOOR, 0.0, [-0.1, -0.1, -0.1, -0.1, 10]),
        (Kind.DOOR, 1.0, [-0.1] * 5),
    ],
)
def test_step_rewards_match_object_kind(kind, w, rewards):
    maze = make_corridor_maze(kind, w)
    assert [maze.step(action).reward for action in (EAST, WEST, EAST, EAST, EAST)] == pytest.approx(rewards)


def test_slippery_passage_fails_with_probability_w():
    assert np.mean([make_corridor_maze(Kind.SLIP, 0.7, seed).step(EAST).moved for seed in range(600)]) == pytest.approx(
        0.3, 0.2
    )


def test_env_conforms_to_gymnasium_api():
    game = gymnasium.make("MintMiniGrid-v0", layout="three", render_mode="rgb_array")
    check_env(game.unwrapped, skip_render_check=True)
    observation, info = game.reset(seed=5)
    assert info["descriptors"][:, 1] == pytest.approx(MazeState(THREE_OBJECT_LAYOUT, 5).ground_truth.w)
    # A blue block, three ahead
    assert observation["image"].shape == (7, 7, 3) and list(observation["image"][3, 3, :2]) == [3, 2]
    assert game.render().shape == (7 * 32, 10 * 32, 3)
    termination_flags = [game.step(NORTH)[2:4] for _ in range(MAX_STEPS)]
    assert termination_flags[-2:] == [(False, False), (False, True)]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [("none", 9.40), ("one", 9.36), ("three", 9.41), ("five", 9.53)])
def test_full_information_agent_has_expected_mean_return(name, expected):
    layout = read_layout(name)
    returns = [FullInformationAgent(MazeState(layout, seed)).expected_return for seed in range(1500)]
    assert np.mean(returns) == pytest.approx(expected, abs=0.04)
    assert max(abs(run_full_information_episode(layout, seed).regret_less_luck) for seed in range(30)) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_composed_segment_values_match_value_iteration(seed):
    """Compare two independent methods, with objects at arbitrary cells: adjacent, in dead ends, next to the goal."""
    rng = np.random.default_rng(seed)
    cells = rng.permutation(list("SG123456###" + "." * 9)).reshape(4, 5)
    layout = parse_layout("\n".join("." + "".join(row) + "." for row in [".....", *cells, "....."]))
    planner = Planner(layout, ExactOracle(layout))
    atoms = Belief.from_prior(SPACE, layout.names).hypotheses[0]
    decision = planner.build_action_decision(Belief.from_prior(SPACE, layout.names), layout.start)
    for row in range(0, len(atoms), 64):
        exact = FullInformationAgent(MazeState(layout, 0, ground_truth=SPACE.atoms[atoms[row]])).get_action_values()[
            decision.moves
        ]
        if exact.max() > 0:  # the goal can be reached
            assert decision.values[row] == pytest.approx(exact, abs=2e-3)


@pytest.mark.slow
def test_mint_has_fewer_queries_and_lower_regret_than_paper():
    mint, paper, never = (run_strategy(name, 250) for name in ("mint", "paper", "never"))
    assert all(episode.success for episode in mint + never)
    assert estimate_field_mean(mint, "questions").value < 0.9 * estimate_field_mean(paper, "questions").value
    assert (
        estimate_field_mean(mint, "regret_less_luck").value < estimate_field_mean(paper, "regret_less_luck").value < 0.1
    )
    assert estimate_field_mean(never, "regret_less_luck").value > 0.2


@pytest.mark.parametrize(("operator", "error_rate"), [("truthful", 0.001), ("fallible", 0.1), ("contrary", 0.95)])
@pytest.mark.slow
def test_agent_estimates_operator_error_rate(operator, error_rate):
    agent = Agent(THREE_OBJECT_LAYOUT, load_strategy("mint"))
    episodes = [agent.run_episode(seed, operator) for seed in range(80)]
    assert agent.elicitor.trust.modal_error_rate == pytest.approx(error_rate)
    assert estimate_field_mean(episodes[20:], "regret_less_luck").value < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["mint", "paper-limited", "confidence", "ask-all", "query-a", "never"])
@pytest.mark.parametrize("operator", ["truthful", "fallible", "silent"])
def test_every_strategy_reaches_goal_with_every_operator(strategy, operator):
    episodes = run_strategy(strategy, 4, operator, generate_layout(0, 2))
    assert all(episode.success and episode.regret_less_luck > -1e-4 for episode in episodes)


def test_constant_oracle_bias_does_not_change_regret():
    class BiasedOracle(ExactOracle):
        def compute_segment_values(self, descriptors):
            return super().compute_segment_values(descriptors) - 0.25

    agent = Agent(THREE_OBJECT_LAYOUT, load_strategy("mint"), BiasedOracle(THREE_OBJECT_LAYOUT))
    assert [agent.run_episode(seed).regret for seed in range(20)] == [
        episode.regret for episode in run_strategy("mint", 20)
    ]


@pytest.mark.slow
def test_decision_cache_does_not_change_episodes():
    strategy = load_strategy("mint")
    strategy.repeatable = False
    agent = Agent(THREE_OBJECT_LAYOUT, strategy)
    assert [agent.run_episode(seed, "fallible") for seed in range(12)] == run_strategy("mint", 12, "fallible")


def test_unreachable_goal_has_zero_regret():
    episodes = run_strategy("mint", 4, layout=CORRIDOR, true_space=Space((Kind.DOOR,)))
    assert {episode.success for episode in episodes} == {True, False}
    assert [episode.regret for episode in episodes] == pytest.approx([0] * 4, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("object_count", [0, 3, 9])
def test_generated_layouts_are_deterministic_and_have_object_free_path(object_count):
    layouts = [generate_layout(seed, object_count) for seed in range(5)]
    assert len(set(layouts)) == 5 and layouts[0] == generate_layout(0, object_count) == parse_layout(str(layouts[0]))
    assert all(
        len(layout.objects) == object_count and layout.is_goal_reachable(through_objects=False) for layout in layouts
    )


@pytest.mark.parametrize(
    "reformat_text", [lambda text: "\ufeff" + text, lambda text: "\n  " + text.replace("\n", " \r\n\t")]
)
def test_read_layout_accepts_bom_crlf_and_padding(reformat_text, tmp_path):
    (tmp_path / "maze.txt").write_bytes(reformat_text(str(THREE_OBJECT_LAYOUT)).encode())
    assert read_layout(tmp_path / "maze.txt") == THREE_OBJECT_LAYOUT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"S.x.G", "line 1, column 3: 'x' is not a valid symbol"),
        (b"S..G\n\n...", "line 3: has 3 cells and the first row 4"),
        (b"S1.1G", "column 4: a second 1"),
        (b"..G", "has no start"),
        (b"S..", "has no goal"),
        (b"S#G", "walls cut the goal"),
        (b"S" + b"." * 200 + b"G", "over 100 cells"),
        (b"." * 200_000, "larger than 100 kB"),
        ("S.G".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_layout_reports_invalid_content(content, message, tmp_path):
    (tmp_path / "maze.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"maze.txt.*{message}"):
        read_layout(tmp_path / "maze.txt")
