"""`mint-ros campaign`, on real missions in a small room."""

import csv
import json
import re
import shutil
from urllib.parse import unquote

import pytest
from campaign_runs import ROOM, read_files, read_flight_files, run_campaign_command
from filelock import FileLock

from mint_ros.campaign import lockstep, store


@pytest.fixture(scope="module")
def reference_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    assert run_campaign_command(directory, "--seed=0-1") == 0
    return directory


@pytest.fixture
def completed_directory(reference_directory, tmp_path):
    return shutil.copytree(reference_directory, tmp_path / "flown")


def raise_at_seed(monkeypatch, seed, error):
    def run_or_raise(scenario, settings, original_function=lockstep.run_mission):
        if settings.seed == seed:
            raise error
        original_function(scenario, settings)

    monkeypatch.setattr(lockstep, "run_mission", run_or_raise)


@pytest.mark.slow
def test_sweep_writes_run_directories_and_tables(completed_directory, capsys):
    original_files = read_files(completed_directory / "small_room")
    assert run_campaign_command(completed_directory, "--seed=0,1", "--json") == 0
    (row,) = json.loads(capsys.readouterr().out)["rows"]
    assert (row["group"], row["missions"], row["success_rate"]["value"]) == ("mint, truthful", 2, 1)
    assert read_files(completed_directory / "small_room") == original_files
    assert original_files["seed=0/truth.csv"] != original_files["seed=1/truth.csv"]
    csv_rows = csv.DictReader((completed_directory / "missions.csv").read_text().splitlines())
    assert [(csv_row["seed"], csv_row["found"]) for csv_row in csv_rows] == [("0", "1"), ("1", "1")]


@pytest.mark.slow
def test_interrupted_campaign_resumes_to_the_same_result(reference_directory, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        raise_at_seed(patch, 1, KeyboardInterrupt)
        assert run_campaign_command(tmp_path, "--seed=0-1") == 130
    assert [path.name for path in (tmp_path / "small_room").iterdir()] == ["seed=0"]
    raise_at_seed(monkeypatch, 0, AssertionError("seed 0 ran twice"))
    assert run_campaign_command(tmp_path, "--seed=0-1") == 0
    assert read_flight_files(tmp_path) == read_flight_files(reference_directory)


@pytest.mark.slow
def test_mission_error_is_stored_as_a_failure_and_retried(completed_directory, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        raise_at_seed(patch, 2, ValueError("<b>broken</b>"))
        assert run_campaign_command(completed_directory, "--seed=2,0,1,3", "--json") == 1
    (row,) = json.loads(capsys.readouterr().out)["rows"]
    assert (row["missions"], row["errors"], row["success_rate"]["value"]) == (4, 1, 0.75)
    assert "&lt;b&gt;broken" in (completed_directory / "index.html").read_text()
    assert run_campaign_command(completed_directory, "--seed=0-3") == 0
    assert "broken" in next((completed_directory / ".errors").rglob("result.json")).read_text()


@pytest.mark.slow
def test_page_links_a_failure_to_its_images(tmp_path):
    low_battery_path = tmp_path / "flat.yaml"
    low_battery_path.write_text(re.sub(r"battery_s: *\d+", "battery_s: 2", ROOM.read_text()))
    assert run_campaign_command(tmp_path / "out", scenarios=[low_battery_path]) == 0
    page = (tmp_path / "out" / "index.html").read_text()
    assert re.findall(r'<img src="\./(.*?)"', page) == ["small_room/flight.png", "small_room/truth.png"]
    assert all((tmp_path / "out" / unquote(link)).exists() for link in re.findall(r'href="(.*?)"', page))


@pytest.mark.parametrize(
    ("options", "setting_name"),
    [
        (["--seed=0-1", "--operator=silent"], "operator"),
        (["--seed=0-1", "--strategy=mint,never"], "strategy"),
        (["--seed=1-2"], "seed"),
    ],
)
def test_resume_rejects_different_settings(completed_directory, options, setting_name, capsys):
    original_files = read_files(completed_directory)
    assert run_campaign_command(completed_directory, *options) == 2
    assert f"{setting_name}: was" in capsys.readouterr().err
    assert read_files(completed_directory) == original_files


@pytest.mark.slow
def test_resume_rejects_a_changed_scenario_or_changed_code(completed_directory, tmp_path, monkeypatch, capsys):
    (changed_path := tmp_path / "changed.yaml").write_text(
        re.sub(r"battery_s: *\d+", "battery_s: 999", ROOM.read_text())
    )
    assert run_campaign_command(completed_directory, "--seed=0-1", scenarios=[changed_path]) == 2
    assert "small_room has changed" in capsys.readouterr().err
    assert run_campaign_command(tmp_path / "both", scenarios=[ROOM, changed_path]) == 2
    assert "Scenario names must be unique" in capsys.readouterr().err
    monkeypatch.setattr(store, "compute_code_digest", lambda: "later")
    assert run_campaign_command(completed_directory, "--seed=0-2") == 2
    assert "mint_ros has changed" in capsys.readouterr().err
    assert run_campaign_command(completed_directory, "--seed=0-1") == 0  # a finished campaign still opens


def test_locked_or_non_empty_directory_is_rejected(completed_directory, tmp_path, capsys):
    with FileLock(completed_directory / store.LOCK_FILE):
        assert run_campaign_command(completed_directory, "--seed=0-1") == 2
    assert "another campaign" in capsys.readouterr().err
    assert run_campaign_command(tmp_path) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["flown"]


@pytest.mark.parametrize(
    "option",
    ["--operator=truthful,terminal", "--strategy=mint,nope", "--seed=3-1", "--seed=0-999999999", "--workers=0"],
)
def test_invalid_option_is_reported_before_anything_is_written(option, tmp_path, capsys):
    assert run_campaign_command(tmp_path / "out", option) == 2
    assert option[2:].partition("=")[0] in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
