import dataclasses
import os

import pytest

from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Answer, Proposition, Query, QueryState, Reply
from mint_ros.elicit.terminal import TerminalOperator

PROPOSITION = Proposition("k", "person_in", "Is anyone there?", regions=(Box((0, 2, 0), (4, 6, 3)),), picture=b"jpg")
QUERY = Query(1, 1, QueryState.OPEN, PROPOSITION, "I will go there", "I will skip it", 0.0, 20.0)


@pytest.fixture
def stdin_pipe(monkeypatch):
    read_fd, write_fd = os.pipe()
    with open(read_fd) as stdin, open(write_fd, "wb", buffering=0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        yield pipe


@pytest.fixture
def operator(stdin_pipe, tmp_path):
    operator = TerminalOperator(tmp_path)
    operator.receive(QUERY)
    return operator


def test_query_is_printed_once_with_region_and_effects(operator, capsys, tmp_path):
    assert operator.step(5.0) == operator.step(5.1) == []
    output = capsys.readouterr().out
    for text in ("Is anyone there?", "0 to 4 m east, 2 to 6 m north", "I will go there", "I will skip it", "15 s"):
        assert output.count(text) == 1
    assert (tmp_path / "question_1.jpg").read_bytes() == b"jpg"


@pytest.mark.parametrize(
    ("input_bytes", "reply"), [(b"y", Reply.YES), (b" No ", Reply.NO), (b"what\xff\n?", Reply.UNSURE)]
)
def test_complete_line_produces_one_answer(operator, stdin_pipe, input_bytes, reply):
    operator.step(0.0)
    stdin_pipe.write(input_bytes)
    assert operator.step(0.1) == []
    stdin_pipe.write(b"\ny\n")
    assert operator.step(0.2) == [Answer(1, reply)]


def test_input_before_query_is_ignored(operator, stdin_pipe):
    stdin_pipe.write(b"y\n")
    assert operator.step(0.0) == operator.step(0.1) == []


def test_expired_query_accepts_no_answer(operator, stdin_pipe, capsys):
    operator.step(0.0)
    operator.receive(dataclasses.replace(QUERY, state=QueryState.EXPIRED))
    operator.step(20.0)
    stdin_pipe.write(b"y\n")
    assert operator.step(20.1) == []
    assert "Question 1 is closed" in capsys.readouterr().out


def test_answered_query_is_not_shown_to_late_joiner(operator, capsys):
    operator.receive(dataclasses.replace(QUERY, state=QueryState.ANSWERED, reply=Reply.NO))
    operator.step(9.0)
    assert capsys.readouterr().out == ""


def test_end_of_input_does_not_block(operator, stdin_pipe):
    stdin_pipe.close()
    assert operator.step(0.0) == operator.step(0.1) == []
