"""The minigrid and tables commands, the game as a ROS node, and the examples."""

import csv
import io
import json
import os
import re
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from game_operators import AlwaysNoOperator
from llm_servers import ScriptedServer, make_error_handler, make_reply_handler, send_invalid_json
from PIL import Image
from ros_graph import wait_until

from mint_ros.cli import main
from mint_ros.elicit.messages import Answer, QueryState, Reply
from mint_ros.elicit.strategies import load_strategy
from mint_ros.games.live import LiveGame
from mint_ros.games.minigrid.agent import Agent
from mint_ros.games.minigrid.layout import read_layout
from mint_ros.nodes.component_node import ClockedNode

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMAND = [sys.executable, "-m", "mint_ros.cli", "minigrid", "--layout", "one", "--episodes", "1", "--json"]


def run_minigrid_command(capsys, *arguments):
    assert main(["minigrid", "--json", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


def test_summary_matches_csv(capsys, tmp_path):
    summary = run_minigrid_command(
        capsys, "--layout", "generated:2:1", "--episodes", 20, "--csv", tmp_path / "new" / "a.csv"
    )
    rows = list(csv.DictReader((tmp_path / "new" / "a.csv").read_text().splitlines()))
    assert len(rows) == 20 and summary["success_rate"] == 1
    for name, column in (("mean_return", "total_reward"), ("mean_regret", "regret"), ("mean_questions", "questions")):
        assert summary[name] == pytest.approx(np.mean([float(row[column]) for row in rows]), abs=1e-5)
        assert summary["intervals"][name][0] < summary[name] < summary["intervals"][name][1]


@pytest.mark.parametrize("strategy", ["mint", "paper"])
@pytest.mark.slow
def test_command_writes_animation_and_one_tree_per_query(strategy, capsys, tmp_path):
    files = "--animation", tmp_path / "a.gif", "--trees", tmp_path / "trees"
    summary = run_minigrid_command(capsys, "--layout", "one", "--episodes", 1, "--strategy", strategy, *files)
    assert len(list((tmp_path / "trees").glob("*.png"))) == summary["mean_questions"] > 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames >= 8 + summary["mean_questions"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--layout missing.txt", "missing.txt: No such file"),
        ("--layout generated:x", "as in generated:3:42"),
        ("--episodes 0", "--episodes: Input should be greater"),
        ("--question-cost nan", "--question-cost: Input should be a finite"),
        ("--world 0,0,0,0", "at least one kind"),
        ("--csv kept.csv", "never overwritten"),
        ("--csv a --animation a", "the same path"),
        ("--weights kept.csv", "Add --oracle neural"),
        ("--operator llm", "needs a model"),
        ("--operator terminal --strategy query-a", "asks for moves"),
    ],
)
def test_invalid_input_exits_2_with_one_message(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kept.csv").write_text("mine")
    assert main(["minigrid", "--json", *arguments.split()]) == 2
    captured = capsys.readouterr()
    assert message in captured.err and captured.err.count("\n") == 1 and not captured.out
    assert Path("kept.csv").read_text() == "mine"


@pytest.mark.slow
def test_tables_command_resumes_and_marks_skipped_rows(capsys, tmp_path):
    def run_tables_command(episode_count, *extra_arguments):
        options = f"--game minigrid --oracle exact --training-seeds 0 --workers 1 --episodes {episode_count}"
        return main(["tables", *options.split(), *extra_arguments, "--out", str(tmp_path)]), capsys.readouterr()

    assert run_tables_command(2, "--methods", "mint,mnit")[0] == 2 and not any(tmp_path.iterdir())
    assert "| `mint` | not run |" in run_tables_command(2, "--methods", "never,paper")[1].out
    exit_code, first_output = run_tables_command(2)
    assert exit_code == 0 and first_output.out == (tmp_path / "tables.md").read_text()
    assert "| LLM alone | not run |" in first_output.out and "| `mint` | 100.0%, 9.40 ± 0.00" in first_output.out
    initial_variance, updated_variance = re.search(r"1 object, `mint` \| (\S+) .*?\| (\S+)", first_output.out).groups()
    assert float(initial_variance) > float(updated_variance)
    (tmp_path / "episodes" / "one-mint.json").unlink()
    modified_ns = (tmp_path / "episodes" / "five-mint.json").stat().st_mtime_ns
    assert run_tables_command(2)[1].out == first_output.out
    assert (tmp_path / "episodes" / "five-mint.json").stat().st_mtime_ns == modified_ns
    exit_code, rejected_output = run_tables_command(3)
    assert exit_code == 2 and "never overwritten" in rejected_output.err


@pytest.mark.slow
def test_tables_command_runs_neural_oracle_and_baselines(capsys, tmp_path, monkeypatch):
    pytest.importorskip("ale_py"), pytest.importorskip("stable_baselines3")
    from mint_ros.learn import baselines

    # Short episodes and minimal training: this tests the integration only.
    monkeypatch.setattr(baselines, "play_pacman", partial(baselines.play_pacman, steps=16))
    monkeypatch.setattr(baselines, "play_minigrid", partial(baselines.play_minigrid, steps=16))
    options = "--episodes 1 --pacman-episodes 1 --pacman-frames 300 --training-seeds 1 --workers 1"
    assert main(["tables", *options.split(), "--out", str(tmp_path)]) == 0
    first, second, sixth = capsys.readouterr().out.split("## ")[1:]
    assert "| `mint` | 100.0%, 9.40" in first and re.search(r"\| PPO \| \d", first)
    assert len(re.findall(r"^\| [^|]+ (\| -?[\d.]+ ){3}", second, re.MULTILINE)) == 10 and "5 objects" in sixth


@pytest.mark.slow
def test_malformed_llm_curation_does_not_change_results(capsys):
    options = "--layout", "one", "--strategy", "paper", "--episodes", 2
    with ScriptedServer(send_invalid_json) as server:
        summary = run_minigrid_command(capsys, *options, "--llm-model", "any", "--llm-url", server.url)
    outcome_counts = summary.pop("llm")
    assert summary == run_minigrid_command(capsys, *options)
    assert [outcome_counts[step]["malformed"] for step in ("merge", "ask", "prune")] == [
        2 * summary["mean_questions"]
    ] * 3


def test_llm_operator_answers_queries_and_unavailable_server_exits_2(capsys):
    options = ["--layout", "one", "--episodes", "3", "--operator", "llm", "--llm-model", "any", "--llm-url"]
    with ScriptedServer(make_reply_handler({"answer": "no"})) as server:
        summary = run_minigrid_command(capsys, *options, server.url)
    assert len(server.requests) == round(3 * summary["mean_questions"]) == sum(summary["llm"]["operator"].values())
    assert "object 1" in server.requests[0].data["facts"]
    with ScriptedServer(make_error_handler(404)) as server:
        assert main(["minigrid", *options, server.url]) == 2


@pytest.mark.slow
def test_tables_command_runs_llm_rows_when_model_is_set(capsys, tmp_path):
    with ScriptedServer(make_reply_handler({"moves": ["east"] * 7, "answer": "no"})) as server:
        options = "--game minigrid --oracle exact --training-seeds 0 --workers 1 --episodes 1 --llm-model any"
        assert main(["tables", *options.split(), "--llm-url", server.url, "--out", str(tmp_path)]) == 0
    report_text = capsys.readouterr().out
    assert (
        "| LLM alone | 100.0%, 9.40" in report_text
        and "| `paper`, LLM curating and answering | 100.0%, 9.40" in report_text
    )


def test_live_game_ignores_late_answer_to_expired_query():
    agent = Agent(read_layout("one"), load_strategy("paper"))
    game, published = LiveGame(lambda operator: agent.run_episode(0, lambda ground_truth: operator), timeout_s=5.0), []

    def step_until_count(message_count, now):
        wait_until(lambda: published.extend(game.step(now)) or len(published) == message_count)

    step_until_count(1, 0.0)
    step_until_count(3, 5.0)
    game.receive(Answer(1, Reply.YES))
    assert not game.step(6.0)
    game.receive(Answer(2, Reply.NO))
    step_until_count(4, 6.0)
    assert [(query.id, query.state, query.reply) for query in published[1::2]] == [
        (1, QueryState.EXPIRED, None),
        (2, QueryState.ANSWERED, Reply.NO),
    ]


@pytest.mark.slow
def test_minigrid_publishes_query_with_image_over_ros(ros_graph):
    operator = AlwaysNoOperator()
    ros_graph.run(
        ClockedNode(
            ros_graph.create_node("operator", sim_time=True, namespace="/maze"), operator, reports_progress=False
        )
    )
    process = subprocess.run([*COMMAND, "--operator", "ros", "--namespace", "maze"], capture_output=True, timeout=120)
    assert process.returncode == 0, process.stderr
    query_count = json.loads(process.stdout)["mean_questions"]
    wait_until(lambda: len(operator.received_queries) == 2 * query_count)
    query, closed_query = operator.received_queries[:2]
    assert query.proposition.text.startswith("Is object 1") and query.if_yes != query.if_no
    assert Image.open(io.BytesIO(query.proposition.picture)).width == 480
    assert closed_query.reply is Reply.NO


@pytest.mark.slow
def test_terminal_operator_answers_queries():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment, stderr_text = os.environ | {"PYTHONUNBUFFERED": "1"}, ""
    with subprocess.Popen([*COMMAND, "--operator", "terminal"], text=True, env=environment, **pipes) as game:
        for line in game.stderr:
            stderr_text += line
            if line.startswith("Type y"):
                print("n", file=game.stdin, flush=True)
        assert json.loads(game.stdout.read())["mean_questions"] == stderr_text.count("Question") > 0
    assert "object 1 is a" in stderr_text


def test_example_scripts_run(capsys, monkeypatch):
    runpy.run_path(str(EXAMPLES / "new_problem.py"), run_name="__main__")
    assert "I will take the tunnel" in capsys.readouterr().out
    monkeypatch.syspath_prepend(EXAMPLES)
    low_margin, high_margin = (
        run_minigrid_command(capsys, "--episodes", 10, "--strategy", f"new_strategy:Greedy@margin={m}") for m in (1, 99)
    )
    assert low_margin["mean_questions"] > high_margin["mean_questions"] == 0
