"""Test `mint-ros train`, the weights that it writes, and the pretrained MiniGrid oracle."""

import csv
import shlex

import numpy as np
import pytest
import safetensors.torch
import torch

from mint_ros.cli import main
from mint_ros.elicit.descriptors import Descriptors, Kind
from mint_ros.errors import InputError
from mint_ros.games.minigrid.layout import parse_layout, read_layout
from mint_ros.games.minigrid.oracle import ExactOracle
from mint_ros.games.minigrid.rules import SPACE
from mint_ros.learn import baselines, weights
from mint_ros.learn.minigrid_oracle import NeuralOracle
from mint_ros.learn.trainer import Trainer

BASE_ARGUMENTS = ["train", "minigrid", "--environments", "4", "--batch", "8", "--workers", "1", "--device", "cpu"]
PRETRAINED_PATH = weights.PRETRAINED_DIRECTORY / "minigrid-0.safetensors"


def run_train_command(output_directory, *options, steps=80):
    return main([*BASE_ARGUMENTS, "--out", str(output_directory), "--steps", str(steps), *options])


def read_curve_steps(run_directory):
    return [int(row["steps"]) for row in csv.DictReader((run_directory / "curve.csv").read_text().splitlines())]


@pytest.mark.slow
def test_seeds_give_different_weights_and_recorded_command_reproduces_run(tmp_path):
    assert run_train_command(tmp_path / "a", "--seeds", "0", "1", "--masked-replay") == 0
    first, second = (
        weights.load_agent(tmp_path / f"a/seed-{seed}/weights.safetensors", "minigrid")[1] for seed in (0, 1)
    )
    assert first["sha256"] != second["sha256"]
    assert main([*shlex.split(second["command"])[1:], "--device", "cpu", "--out", str(tmp_path / "b")]) == 0
    assert weights.load_agent(tmp_path / "b/seed-1/weights.safetensors", "minigrid")[1] == second
    assert (tmp_path / "b/seed-1/curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_interrupted_run_saves_checkpoint_and_resumes(tmp_path, monkeypatch, capsys):
    original_iteration = Trainer.run_iteration

    def interrupt_iteration(trainer):
        if trainer.steps == 60:
            raise KeyboardInterrupt
        original_iteration(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run_iteration", interrupt_iteration)
        assert run_train_command(tmp_path) == 130
    run_directory = tmp_path / "seed-0"
    saved_weights = (run_directory / "weights.safetensors").read_bytes()

    assert run_train_command(tmp_path) == 2
    assert "Add --resume" in capsys.readouterr().err
    assert run_train_command(tmp_path, "--resume", "--gamma", "0.5") == 2
    assert "gamma was 1.0, and is now 0.5" in capsys.readouterr().err
    assert (run_directory / "weights.safetensors").read_bytes() == saved_weights

    assert run_train_command(tmp_path, "--resume", steps=120) == 0
    assert read_curve_steps(run_directory) == list(range(4, 121, 4))

    (run_directory / "checkpoint.pt").write_bytes((run_directory / "checkpoint.pt").read_bytes()[:999])
    assert run_train_command(tmp_path, "--resume") == 2
    assert "checkpoint.pt: is missing or damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [(["--gamma", "2"], "gamma: is '2'"), (["--seeds", "-1"], "seed: is -1"), (["--resume"], "no run to resume")],
)
def test_invalid_options_create_no_output(tmp_path, capsys, options, expected_message):
    assert run_train_command(tmp_path / "run", *options) == 2
    assert expected_message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def serialize_with_metadata(**overrides):
    return safetensors.torch.save(
        safetensors.torch.load_file(PRETRAINED_PATH), weights.load_agent(PRETRAINED_PATH, "minigrid")[1] | overrides
    )


@pytest.mark.parametrize(
    ("make_content", "expected_message"),
    [
        (lambda: b"", "is damaged"),
        (lambda: PRETRAINED_PATH.read_bytes()[:-100], "is damaged"),
        (lambda: PRETRAINED_PATH.read_bytes()[:-4] + b"\0\0\0\0", "tensors do not match its checksum"),
        (lambda: safetensors.torch.save({"weight": torch.ones(2)}), "has no mint_ros metadata"),
        (lambda: weights.list_pretrained_weights("pacman")[0].read_bytes(), "game is pacman, not minigrid"),
        (lambda: serialize_with_metadata(format="2"), "format is 2"),
        (lambda: serialize_with_metadata(quantiles="7"), "layers do not fit"),
    ],
)
def test_invalid_weights_error_names_file_and_cause(tmp_path, make_content, expected_message):
    (tmp_path / "mine.safetensors").write_bytes(make_content())
    with pytest.raises(InputError, match=f"mine.safetensors: .*{expected_message}"):
        NeuralOracle(read_layout("one"), tmp_path / "mine.safetensors")


@pytest.mark.parametrize("seed", range(5))
def test_pretrained_weights_generalize_to_larger_maze(seed):
    layout = parse_layout(f"S{'.' * 28}1\n.{'#' * 28}.\n{'.' * 29}G")
    descriptors = SPACE.atoms[SPACE.atoms.failure < 0.7]
    neural, exact = (
        NeuralOracle(layout, seed=seed).compute_segment_values(descriptors),
        ExactOracle(layout).compute_segment_values(descriptors),
    )
    floor_mask = np.isin(layout.symbols, [".", "S"])
    assert abs(neural - exact)[:, floor_mask].max() < 0.08
    chosen_values = np.take_along_axis(exact, neural.argmax(axis=3, keepdims=True), axis=3)
    assert (chosen_values == exact.max(axis=3, keepdims=True))[:, floor_mask].all()


@pytest.mark.parametrize("seed", range(5))
def test_slip_has_aleatoric_variance_and_bonus_does_not(seed):
    w, oracle = np.array([0.3, 0.5, 0.7]), NeuralOracle(read_layout("one"), seed=seed)
    slip, bonus = (np.sqrt(oracle.uncertainty(Descriptors(np.full(3, kind), w))[1]) for kind in (Kind.SLIP, Kind.BONUS))
    ratio = slip / (0.1 * w**0.5 / (1 - w))  # the number of tries is geometric
    assert (ratio > 0.8).all() and (ratio < 1.5).all()  # docs/training.md records this overestimate
    assert bonus.max() < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", baselines.ALGORITHMS)
def test_baselines_learn_small_maze(algorithm):
    pytest.importorskip("stable_baselines3")
    episodes = baselines.play_minigrid(algorithm, parse_layout("S..\n##.\nG.."), range(20), steps=10_000)
    assert np.mean([episode.moves for episode in episodes]) < 20  # the best is 6; random play takes 84
