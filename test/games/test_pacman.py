"""Pacman on the real emulator: the rectangle's rules, the agent, the command and the node."""

import csv
import io
import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from game_operators import AlwaysNoOperator
from gymnasium.utils.env_checker import check_env
from PIL import Image
from ros_graph import wait_until

from mint_ros.cli import main
from mint_ros.elicit.belief import Belief
from mint_ros.elicit.descriptors import Descriptors, Kind
from mint_ros.elicit.messages import Reply
from mint_ros.games.pacman import maze, ram_addresses
from mint_ros.games.pacman.agent import NAMES, build_action_options, build_plan_options, compute_likelihood
from mint_ros.games.pacman.env import SPACE, Contact, PacmanEnv
from mint_ros.games.pacman.evaluate import play_games, run_full_information_episodes
from mint_ros.games.pacman.features import ENTERING
from mint_ros.games.pacman.maze import DOWN, LEFT, UP
from mint_ros.learn import baselines, weights
from mint_ros.learn.pacman_oracle import PacmanOracle
from mint_ros.nodes.component_node import ClockedNode

pytest.importorskip("ale_py")

SITE_NEAR_START = maze.SITES.tolist().index([64, 59, 62])  # left from the start, then up


@pytest.fixture(scope="module")
def env():
    return PacmanEnv()


def make_descriptor(kind, w):
    return Descriptors(np.array([kind]), np.array([float(w)]))


def move_to_rectangle(env, kind, w, seed=0):
    """Reset `env` and move the agent to one step below the rectangle."""
    env.reset(seed=seed, options={"descriptors": make_descriptor(kind, w), "site": SITE_NEAR_START})
    for action in [LEFT] * 6 + [UP] * 3:
        env.step(action)
        if env.features[UP, ENTERING]:
            return
    pytest.fail("the player did not reach the rectangle")


def collect_contacts(env, actions):
    return [contact for action in actions if (contact := env.step(action)[4]["touch"])]


@pytest.mark.slow
@pytest.mark.parametrize("pixels", [False, True])
def test_env_conforms_to_gymnasium_api(pixels):
    check_env(gymnasium.make("MintPacman-v0", pixels=pixels).unwrapped, skip_render_check=True)


@pytest.mark.parametrize(("kind", "expected_reward"), [(Kind.BONUS, 4.0), (Kind.PENALTY, -4.0)])
def test_rectangle_reward_is_given_once_per_life(env, kind, expected_reward):
    move_to_rectangle(env, kind, 0.4)
    steps = [env.step(action) for action in [UP] * 4 + [DOWN] * 3]
    assert [info["touch"].reward for *_, info in steps if info["touch"]] == [expected_reward, None]
    assert sum(reward - info["clipped"] for _, reward, *_, info in steps) == expected_reward
    assert any(env.step(UP)[4]["died"] for _ in range(2000))
    assert collect_contacts(env, [LEFT] * 7 + [UP] * 3)[0].reward == expected_reward


def test_closed_door_blocks_and_open_door_admits_agent(env):
    move_to_rectangle(env, Kind.DOOR, 1)
    assert set(collect_contacts(env, [UP] * 8)) == {Contact(entered=False)}
    assert env.ram[ram_addresses.Y] == 63
    move_to_rectangle(env, Kind.DOOR, 0)
    assert collect_contacts(env, [UP] * 8) == [Contact(entered=True, reward=0.0)]
    assert env.ram[ram_addresses.Y] <= 55


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Kind.SLIP, Kind.TRAP])
def test_slip_and_trap_trigger_with_probability_w(env, kind):
    triggered = []
    for seed in range(40):
        move_to_rectangle(env, kind, 0.25, seed)
        contact = collect_contacts(env, [UP] * 3)[0]
        triggered.append(contact.died or not contact.entered)
        assert env.lives == 4 - contact.died
    assert 4 <= sum(triggered) <= 17


@pytest.mark.slow
def test_episode_is_independent_of_previous_episode(env):
    def record_ram(seed, step_count):
        env.reset(seed=seed)
        rng, ram_snapshots = np.random.default_rng(seed), []
        while len(ram_snapshots) < step_count and not env.step(rng.integers(4))[2]:
            ram_snapshots.append(env.ram.tobytes())
        return ram_snapshots

    expected = record_ram(0, 100)
    for step_count in (7, 10_000):
        record_ram(1, step_count)
        assert record_ram(0, 100) == expected


def test_maze_graph_matches_emulator(env):
    rng = np.random.default_rng(0)
    observation, _ = env.reset(seed=1)
    for _ in range(300):
        previous_ram, action = env.ram.copy(), rng.choice(np.flatnonzero(observation["legal"]))
        observation, *_, info = env.step(action)
        x, y = int(env.ram[ram_addresses.X]), int(env.ram[ram_addresses.Y])
        assert abs(maze.POINTS[maze.NEAREST_NODE[x, y]] - (x, y)).sum() <= 2
        eaten = np.unpackbits((previous_ram ^ env.ram)[ram_addresses.PELLETS :][:16], bitorder="little")
        for node in maze.PELLETS.ravel()[eaten > 0] if not info["died"] else ():
            assert info["clipped"] == 1 and abs(maze.POINTS[node] - (x, y)).sum() <= 6
        if not info["lives"]:
            break


def test_render_shows_rectangle_and_every_ghost():
    env = PacmanEnv(render_mode="rgb_array")
    move_to_rectangle(env, Kind.DOOR, 1)
    collect_contacts(env, [UP] * 40)
    screen = env.render()
    assert (screen[150:160, 64:72] == 255).all()
    for ghost in range(1, 5):
        x, y = int(env.ram[ram_addresses.X + ghost]), int(env.ram[ram_addresses.Y + ghost])
        assert (screen[2 * y + 26 : 2 * y + 40, x : x + 8, 0] == 252).sum() > 30


@pytest.mark.parametrize(
    ("contact", "kinds"),
    [
        (Contact(entered=False), {Kind.DOOR, Kind.SLIP}),
        (Contact(entered=True, reward=-3.0), {Kind.PENALTY}),
        (Contact(entered=True, reward=0.0), {Kind.DOOR, Kind.SLIP, Kind.TRAP}),
        (Contact(entered=True, died=True, reward=0.0), {Kind.TRAP}),
        (Contact(entered=True), set(Kind)),
    ],
)
def test_contact_likelihood_is_positive_only_for_consistent_kinds(contact, kinds):
    assert set(SPACE.atoms.kind[compute_likelihood(contact) > 0]) == kinds


def test_pretrained_network_enters_bonus_and_avoids_trap(env):
    move_to_rectangle(env, Kind.DOOR, 0)
    values = PacmanOracle().compute_q_values(env.features, env.features)
    for options in (
        build_action_options(values, env.features),
        build_plan_options(values, env.features, PacmanOracle.life_cost),
    ):
        for kind, enters in ((Kind.BONUS, True), (Kind.PENALTY, False), (Kind.TRAP, False)):
            belief = Belief.from_prior(SPACE, NAMES).apply_observation(0, SPACE.make_interval_mask(kind, low=0.7))
            assert (options.select_best_action(belief) == UP) == enters


@pytest.mark.slow
def test_mint_scores_above_80_with_fewer_queries_than_paper():
    (mint,), (paper,), (never,) = (play_games(name, range(1), max_frames=3000) for name in ("mint", "paper", "never"))
    assert (mint.kind, mint.w) == (paper.kind, paper.w) == (never.kind, never.w)
    assert never.questions == 0 < mint.questions < paper.questions
    assert min(game.clipped_reward for game in (mint, paper, never)) > 80  # random play scores 13 in a whole game
    (full_information_episode,) = run_full_information_episodes(range(1), max_frames=3000)
    assert full_information_episode.estimated_regret == pytest.approx(0, abs=0.05) and never.estimated_regret > 1


@pytest.mark.slow
def test_command_csv_matches_summary_and_is_not_overwritten(tmp_path, capsys):
    csv_path, animation_path = tmp_path / "games.csv", tmp_path / "game.gif"
    command = ["pacman", "--episodes", "6", "--max-frames", "400", "--workers", "1", "--json"]
    assert main([*command, "--csv", str(csv_path), "--animation", str(animation_path)]) == 0
    summary, rows = json.loads(capsys.readouterr().out), list(csv.DictReader(csv_path.read_text().splitlines()))
    assert [int(row["seed"]) for row in rows] == list(range(6))
    assert summary["mean_return"] == pytest.approx(np.mean([float(row["total_reward"]) for row in rows]))
    assert Image.open(animation_path).n_frames > 30
    assert main([*command, "--csv", str(csv_path)]) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out) == summary


def test_weights_for_another_game_are_rejected(capsys):
    assert main(["pacman", "--weights", str(weights.list_pretrained_weights("minigrid")[0])]) == 2
    assert "game is minigrid, not pacman" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("game", ["pacman", "pacman-pixels"])
def test_trained_weights_load_and_run(tmp_path, game):
    minimal_options = ["--steps", "12", "--environments", "1", "--batch", "2", "--masked-replay"]
    assert main(["train", game, *minimal_options, "--out", str(tmp_path)]) == 0
    (episode,) = play_games("query-a", range(1), weights=tmp_path / "seed-0/weights.safetensors", max_frames=300)
    assert episode.out_of_time and np.isfinite(episode.estimated_regret)


@pytest.mark.slow
def test_baseline_gets_same_descriptor_for_same_seed(monkeypatch):
    pytest.importorskip("stable_baselines3")
    monkeypatch.setattr(baselines, "NUM_ENVS", 1)
    (dqn,), (never,) = (
        baselines.play_pacman("dqn", [3], steps=120, max_frames=300),
        play_games("never", range(3, 4), max_frames=300),
    )
    assert (dqn.kind, dqn.w, dqn.questions) == (never.kind, never.w, 0)


@pytest.mark.slow
def test_pacman_publishes_query_with_image_over_ros(ros_graph):
    operator = AlwaysNoOperator()
    ros_graph.run(ClockedNode(ros_graph.create_node("operator", sim_time=True), operator, reports_progress=False))
    command = [sys.executable, "-m", "mint_ros.cli", "pacman", "--episodes", "1", "--max-frames", "3000", "--json"]
    process = subprocess.run([*command, "--operator", "ros"], capture_output=True, timeout=120)
    assert process.returncode == 0, process.stderr
    wait_until(lambda: len(operator.received_queries) == 2 * json.loads(process.stdout)["mean_questions"])
    query, closed_query = operator.received_queries[:2]
    assert query.proposition.text.startswith("Is the white rectangle") and closed_query.reply is Reply.NO
    assert Image.open(io.BytesIO(query.proposition.picture)).width == 320
