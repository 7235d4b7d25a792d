import subprocess
import sys

import pytest
from mission_process import SMALL_ROOM

from mint_ros.bringup import preflight
from mint_ros.cli import main
from mint_ros.errors import InputError
from mint_ros.settings import Settings, parse_settings


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "here"


def get_error_message(capsys, *arguments):
    assert main([str(argument) for argument in arguments]) == 2
    stdout, stderr = capsys.readouterr()
    assert stdout == ""
    assert stderr.count("\n") == 1
    return stderr


@pytest.mark.slow
def test_help_lists_verbs_without_importing_slow_modules():
    command = [sys.executable, "-X", "importtime", "-m", "mint_ros.cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "fly" in result.stdout
    assert "argparse" in imported_modules
    assert not imported_modules & {"torch", "numba", "numpy", "rclpy", "mujoco"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "expected_fragment"),
    [
        (["absent.yaml"], "absent.yaml"),
        (["--operator", "oracle"], "truthful"),
        (["--strategy", "guess"], "guess"),
        (["--seed", "-1"], "seed"),
        (["--answer-timeout-s", "nan"], "answer_timeout_s"),
        (["--detector-labels", ","], "detector_labels"),
        (["--namespace", "2 drones"], "namespace"),
        (["--sead", "1"], "--sead"),
        (["--out", "/dev/null/run"], "/dev/null/run"),
    ],
)
def test_invalid_input_exits_2_with_one_message_and_writes_no_files(
    capsys, working_directory, arguments, expected_fragment
):
    assert expected_fragment in get_error_message(capsys, "fly", *arguments)
    assert not list(working_directory.iterdir())


def test_invalid_scenario_error_names_file_and_field(capsys, tmp_path):
    scenario = tmp_path / "bad.yaml"
    scenario.write_text(SMALL_ROOM.read_text().replace("battery_s: 120", "battery_s: .nan"))
    message = get_error_message(capsys, "fly", scenario)
    assert "bad.yaml" in message
    assert "battery_s" in message


def test_invalid_domain_id_error_names_the_variable(capsys, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "999")
    assert "ROS_DOMAIN_ID" in get_error_message(capsys, "fly")


def test_existing_run_directory_is_not_overwritten(capsys, working_directory):
    existing_report = working_directory / "report.json"
    existing_report.write_text("precious")
    assert "not empty" in get_error_message(capsys, "fly", "--out", working_directory)
    assert list(working_directory.iterdir()) == [existing_report]
    assert existing_report.read_text() == "precious"


def test_default_output_directory_is_unique_per_run(working_directory):
    run_directories = {preflight.prepare_launch(None, Settings()).settings.out for _ in range(3)}
    assert run_directories == set((working_directory / "runs").iterdir())
    assert len(run_directories) == 3


def test_terminal_operator_without_stdin_sets_real_time_and_omits_operator_node():
    launch_config = preflight.prepare_launch(SMALL_ROOM, Settings(operator="terminal"), has_stdin=False)
    assert launch_config.settings.real_time
    assert "operator" not in [node.name for node in launch_config.nodes]


def test_parse_settings_coerces_values_and_suggests_nearest_field():
    settings = parse_settings({"question_cost_s": 1, "real_time": "true", "detector_labels": "a man, a dog"}, "test")
    assert (settings.question_cost_s, settings.real_time, settings.detector_labels) == (1.0, True, ("a man", "a dog"))
    with pytest.raises(InputError, match=r"sead.*nearest is seed"):
        parse_settings({"sead": 1}, "test")
