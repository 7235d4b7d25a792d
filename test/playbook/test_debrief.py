"""`mint-ros debrief`, and flying by a playbook."""

import json
import subprocess
import sys

import numpy as np
import pytest

from mint_ros.cli import main
from mint_ros.core.brief import Brief
from mint_ros.core.share import get_share_directory
from mint_ros.mission.brief import save_brief
from mint_ros.planning.site_prioritizer import load_site_prioritizer
from mint_ros.playbook.site_prioritizer import MIN_PRIORITY_FACTOR

HEADER = "format: 1\ndomain: drone\n"
NEAR_PAD, FAR_WALL, FAR_OPEN = (3.0, 3.0), (29.0, 10.0), (22.0, 12.0)


def make_brief(name="hall"):
    return Brief(format=1, name=name, size=(30, 20, 4), home={"at": (2, 2)}, battery_s=300, briefing={"missing": 2})


def write_run_directory(run_directory, found_count, outcome):
    run_directory.mkdir(parents=True)
    save_brief(make_brief(run_directory.name), run_directory / "brief.yaml")
    people = [{"position": [*FAR_WALL, 0.2], "time_s": 40.0 * (index + 1)} for index in range(found_count)]
    (run_directory / "report.json").write_text(
        json.dumps({"format": 1, "outcome": outcome, "people": people, "questions": []})
    )


@pytest.fixture
def runs_directory(tmp_path):
    for index in range(8):
        write_run_directory(tmp_path / "runs" / f"good{index}", 2, "found_everyone")
    write_run_directory(tmp_path / "runs" / "none", 0, "low_battery")
    write_run_directory(tmp_path / "runs" / "one", 1, "searched_all_it_could")
    return tmp_path / "runs"


def test_debrief_reports_missed_landmarks_and_prioritizes_detection_regions(runs_directory, tmp_path, capsys):
    assert main(["debrief", str(runs_directory), str(runs_directory / "one"), f"--out={tmp_path / 'book'}"]) == 0
    text = capsys.readouterr().out
    assert "10 missions: 8 succeeded and 2 failed" in text
    assert "1. They found someone (8 of 8 successes, 1 of 2 failures; too few to be sure)" in text
    assert "none: never found someone. Ended: low battery" in text
    assert "one: found someone at 40 s, but never found as many people as were missing" in text
    wall_priority, other_priorities = np.split(
        load_site_prioritizer(tmp_path / "book", make_brief()).compute_priorities(
            np.array([FAR_WALL, NEAR_PAD, FAR_OPEN]), 0, []
        ),
        [1],
    )
    assert (wall_priority > 2 * other_priorities).all()
    assert main(["debrief", str(runs_directory), f"--out={tmp_path / 'book'}"]) == 2


def test_landmarks_command_reads_run_directories(runs_directory, capsys):
    assert main(["landmarks", str(runs_directory), "--json"]) == 0
    assert [landmark["atoms"] for landmark in json.loads(capsys.readouterr().out)["landmarks"]][:2] == [
        ["found(someone)"],
        ["found(everyone)"],
    ]


def test_debrief_reports_absent_failures_and_corrupt_report_path(runs_directory, tmp_path, capsys):
    assert main(["debrief", str(runs_directory / "good0"), f"--out={tmp_path / 'book'}"]) == 0
    assert "there are no failures" in capsys.readouterr().out
    (runs_directory / "one" / "report.json").write_text('{"format": 1, "outc')
    assert main(["debrief", str(runs_directory), f"--out={tmp_path / 'other'}"]) == 2
    assert "one/report.json: Invalid JSON" in capsys.readouterr().err


def test_prioritizer_advances_stages_and_keeps_minimum_priority(tmp_path):
    (path := tmp_path / "book").write_text(
        HEADER + "until found(someone):\nsearch :- near(pad).\nalways:\nsearch :- far(pad)."
    )
    prioritizer, sites = load_site_prioritizer(path, make_brief()), np.array([NEAR_PAD, FAR_OPEN])
    assert prioritizer.compute_priorities(sites, 0, []) == pytest.approx([2, MIN_PRIORITY_FACTOR])
    assert prioritizer.compute_priorities(sites, 1, []) == pytest.approx([MIN_PRIORITY_FACTOR, 2])
    assert prioritizer.compute_priorities(sites[:1], 1, []) == [1]


@pytest.mark.parametrize("verb", ["fly", "campaign"])
def test_invalid_playbook_is_rejected_before_launch(verb, tmp_path, capsys):
    (path := tmp_path / "book").write_text(HEADER + "always:\nland :- near(wall).")
    assert main([verb, f"--playbook={path}", "--detector=thermal", f"--out={tmp_path / 'run'}"]) == 2
    assert "line 4: 'land' is no action" in capsys.readouterr().err and not (tmp_path / "run").exists()


@pytest.mark.slow
def test_adverse_playbook_changes_trajectory_without_faults_or_torch_import(tmp_path, capsys):
    scenario_path, output_directory = get_share_directory() / "config" / "small_room.yaml", tmp_path / "runs"
    for name, condition in {"near": "near(pad)", "far": "not near(pad)"}.items():
        (tmp_path / name).write_text(f"{HEADER}always:\nsearch :- {condition}.")
    command = [
        "campaign",
        str(scenario_path),
        "--playbook=near,far",
        "--detector=thermal",
        "--workers=1",
        f"--out={output_directory}",
    ]
    script = f"import sys; from mint_ros.cli import main; assert not main({command}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert len({file.read_bytes() for file in output_directory.rglob("truth.csv")}) == 2
    for file in output_directory.rglob("truth.csv"):
        file.unlink()
    assert (
        main(["debrief", str(output_directory), "--scenarios", str(scenario_path), f"--out={tmp_path / 'book'}"]) == 0
    )
    assert "2 succeeded and 0 failed" in capsys.readouterr().out
