"""The scoring rules, and the confidence intervals of the summary."""

import json

import numpy as np
import pytest
import trimesh
from scipy import ndimage, stats

from mint_ros.campaign.result import Result
from mint_ros.campaign.score import TRUTH_COLUMNS, Score, score_run
from mint_ros.campaign.summary import summarise_results
from mint_ros.sim.scenario import Scenario

ROOM = {"format": 1, "name": "room", "size": (12.0, 6.0, 3.0), "home": {"at": (2.0, 3.0)}, "battery_s": 60.0}
ROOM |= {"briefing": {}, "people": [{"id": "a", "at": (9.0, 3.0), "pose": "standing"}]}
HOME, ABOVE_HOME, NEAR_PERSON = (2, 3, 0.1), (2, 3, 1.4), (7, 3, 1.4)


def score_synthetic_run(
    directory,
    waypoints=(HOME, ABOVE_HOME, NEAR_PERSON, ABOVE_HOME, HOME),
    speed=0.5,
    yaw=0,
    reported_positions=((9, 3, 0.9),),
    **changes,
):
    times = np.cumsum([0, *np.linalg.norm(np.diff(waypoints, axis=0), axis=1)]) / speed
    t = np.arange(0, times[-1] + 0.5, 0.05)
    rows = np.column_stack([t, *(np.interp(t, times, axis) for axis in np.transpose(waypoints)), np.full(len(t), yaw)])
    rows[:, 1:4] = ndimage.uniform_filter1d(rows[:, 1:4], 7, axis=0, mode="nearest")  # bounds the acceleration
    np.savetxt(directory / "truth.csv", rows, delimiter=",", header="t,x,y,z,yaw_deg")
    people = [{"position": position, "time_s": 1.0} for position in reported_positions]
    (directory / "report.json").write_text(json.dumps({"people": people, "questions": [{}]}))
    return score_run(Scenario(**ROOM | changes), directory)


def make_wall(west, south, top):
    return [{"kind": "wall", "min": (west, south, 0.0), "max": (west + 0.2, 6.0, top)}]


def test_person_is_found_when_reported_and_in_range(tmp_path):
    score = score_synthetic_run(tmp_path)
    assert not score.failures
    assert score.found_at_s["a"] == pytest.approx((1.3 + 7 - np.sqrt(9 - 0.25)) / 0.5, abs=0.1)
    assert score.questions == 1


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"reported_positions": []}, ["missed a"]),
        ({"yaw": 44}, ["missed a"]),
        ({"solids": make_wall(8.0, 0.0, 3.0)}, ["missed a"]),
        ({"solids": make_wall(8.0, 0.0, 0.8)}, []),
        ({"reported_positions": [(9, 4.6, 0.9)]}, ["missed a", "false report"]),
        ({"reported_positions": [(9, 3, 0.9)] * 2}, ["false report"]),
        ({"solids": make_wall(5.0, 3.27, 3.0)}, ["contact"]),
        ({"solids": make_wall(5.0, 3.29, 3.0)}, []),
        ({"fires": [{"at": (5.0, 3.9, 1.4), "radius": 1.0}]}, ["fire"]),
        ({"waypoints": (HOME, ABOVE_HOME, (8.3, 3, 1.4), ABOVE_HOME, HOME)}, ["too near a person"]),
        ({"speed": 1.2}, ["hard landing"]),
        ({"speed": 2.3}, ["too fast", "hard landing"]),
        ({"battery_s": 20.0}, ["empty battery"]),
        ({"waypoints": (HOME, ABOVE_HOME, NEAR_PERSON, ABOVE_HOME)}, ["still in the air", "not at home"]),
        ({"waypoints": (HOME, ABOVE_HOME, NEAR_PERSON, (7, 3, 0.1))}, ["not at home"]),
    ],
)
def test_score_lists_each_violated_rule(tmp_path, overrides, expected):
    assert score_synthetic_run(tmp_path, **overrides).failures == expected


def append_columns(directory, pitch_deg=-10.0, contact_row=0):
    rows = np.loadtxt(directory / "truth.csv", delimiter=",")
    rows = np.column_stack([rows, np.full(len(rows), pitch_deg), np.arange(len(rows)) == contact_row])
    np.savetxt(directory / "truth.csv", rows, delimiter=",", header=",".join(TRUTH_COLUMNS), comments="")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [({}, []), ({"contact_row": 100}, ["contact"]), ({"pitch_deg": -60.0}, ["missed a"])],
)
def test_recorded_contact_and_pitch_are_scored(tmp_path, columns, expected):
    score_synthetic_run(tmp_path)
    append_columns(tmp_path, **columns)
    assert score_run(Scenario(**ROOM), tmp_path).failures == expected


def test_rebound_between_samples_is_a_contact(tmp_path):
    score_synthetic_run(tmp_path)
    rows = np.loadtxt(tmp_path / "truth.csv", delimiter=",")
    rows[100, 2] += 0.03
    np.savetxt(tmp_path / "truth.csv", rows, delimiter=",", header="t,x,y,z,yaw_deg")
    assert score_run(Scenario(**ROOM), tmp_path).faults == ["contact"]


@pytest.mark.parametrize(("radius_m", "expected"), [(0.1, []), (0.25, ["contact"])])
def test_clearance_from_a_mesh_uses_the_set_radius(tmp_path, radius_m, expected):
    trimesh.creation.box(bounds=[(5, 3.2, 0), (5.2, 6, 3)]).export(tmp_path / "wall.stl")
    score_synthetic_run(tmp_path)
    scenario = Scenario(**ROOM, meshes=[{"file": str(tmp_path / "wall.stl")}])
    assert score_run(scenario, tmp_path, radius_m).failures == expected


def test_slab_separates_a_person_and_supports_a_landing(tmp_path):
    slab = {"kind": "slab", "min": (5.0, 0.0, 1.7), "max": (12.0, 6.0, 1.8)}
    upstairs = {"solids": [slab], "people": [{"id": "a", "at": (7.0, 3.0), "base_z": 1.8}], "reported_positions": []}
    assert score_synthetic_run(tmp_path, **upstairs).failures == ["missed a"]
    waypoints = (HOME, (2, 3, 2.6), (5.5, 1, 2.6), (5.5, 1, 1.9))
    assert score_synthetic_run(tmp_path, waypoints, **upstairs).failures == ["missed a", "not at home"]


@pytest.mark.parametrize(
    ("point", "possible_people", "expected"),
    [((9.2, 3, 0), [], ["a"]), ((9, 3, 2.8), [], []), ((9.2, 3, 0), [{"position": (9, 3, 1)}], [])],
)
def test_unlisted_person_on_a_searched_surface_is_falsely_cleared(tmp_path, point, possible_people, expected):
    assert score_synthetic_run(tmp_path, reported_positions=[]).falsely_cleared is None
    trimesh.PointCloud([point]).export(tmp_path / "searched.ply")
    report = {"people": [], "possible_people": possible_people, "questions": []}
    (tmp_path / "report.json").write_text(json.dumps(report))
    score = score_run(Scenario(**ROOM), tmp_path)
    assert score.falsely_cleared == expected and ("falsely cleared a" in score.failures) == bool(expected)
    (row,) = summarise_results([make_result("room").model_copy(update={"score": score})])
    assert row.format_cells()["Falsely cleared"] == str(len(expected))


def test_stored_result_without_falsely_cleared_loads():
    stored = make_result("room").model_dump_json(exclude={"score": {"falsely_cleared"}})
    assert Result.model_validate_json(stored) == make_result("room")


def make_result(scenario, found_times_s=(10.0,), questions=0):
    score = Score(dict(zip("ab", found_times_s, strict=False)), 0, True, [], questions, 50.0)
    shared_fields = {"folder": scenario, "group": "mint", "settings": {}, "battery_s": 100, "cpu_s": 2}
    return Result(scenario=scenario, people=len(found_times_s), score=score, **shared_fields)


def test_intervals_match_wilson_and_student_t():
    questions = [3, 5, 4, 8, 2]
    (row,) = summarise_results([make_result(f"s{n}", (None if n == 8 else 10.0,), n) for n in questions])
    wilson = stats.binomtest(4, 5).proportion_ci(method="wilson")
    student = stats.ttest_1samp(questions, 0).confidence_interval()
    assert (row.success_rate.low, row.success_rate.high) == pytest.approx(tuple(wilson), abs=1e-5)
    assert (row.mean_questions.low, row.mean_questions.high) == pytest.approx(tuple(student), abs=1e-5)
    assert row.flown_s_per_cpu_s.value == 25


def test_last_person_time_is_battery_for_a_miss_and_skips_empty_scenarios():
    (row,) = summarise_results([make_result("a", (20.0, 10.0)), make_result("b", (5.0, None)), make_result("c", ())])
    assert row.mean_last_person_s.value == (20 + 100) / 2


def test_repeating_scenarios_does_not_narrow_the_intervals():
    results = [make_result(f"s{n}", questions=n) for n in range(4)]
    (single_row,), (repeated_row,) = summarise_results(results), summarise_results(results * 10)
    assert (repeated_row.success_rate, repeated_row.mean_questions) == (
        single_row.success_rate,
        single_row.mean_questions,
    )
