"""Scenario and brief files: valid ones load exactly, and invalid ones raise one error that names the cause."""

import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mint_ros.core.brief import Brief
from mint_ros.errors import InputError
from mint_ros.mission.brief import load_brief, save_brief
from mint_ros.sim.scenario import load_scenario

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"
VALID_YAML = (CONFIG_DIRECTORY / "small_room.yaml").read_text()
ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(40))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(40))


def replace_in_yaml(old, new):
    assert old in VALID_YAML
    return VALID_YAML.replace(old, new, 1)


INVALID_CASES = {
    "missing key": (replace_in_yaml("battery_s: 120\n", ""), "battery_s: is missing"),
    "misspelt key": (replace_in_yaml("battery_s", "batery_s"), "'batery_s'; did you mean 'battery_s'"),
    "misspelt inner key": (replace_in_yaml("pose:", "poze:"), "people[0]: unknown key 'poze'; did you mean 'pose'"),
    "duplicate key": (VALID_YAML + "battery_s: 5\n", 'duplicate key "battery_s"; keep one'),
    "nan": (replace_in_yaml("[1.5, 2.0]", "[.nan, 2.0]"), "home.at[0]: is nan"),
    "infinity": (replace_in_yaml("battery_s: 120", "battery_s: .inf"), "battery_s: is inf"),
    "boolean": (replace_in_yaml("battery_s: 120", "battery_s: true"), "battery_s: is True, but should be a number"),
    "unit": (replace_in_yaml("battery_s: 120", "battery_s: 2 min"), "without quotes or a unit"),
    "short list": (replace_in_yaml("[10.0, 8.0, 3.0]", "[10.0, 8.0]"), "size[2]: is missing"),
    "decimal comma": (
        replace_in_yaml("[1.5, 2.0]", "[1,5, 2,0]"),
        "home.at: is [1, 5, 2, 0], but should have at most 2",
    ),
    "unknown kind": (replace_in_yaml("kind: rack", "kind: shelf"), "solids[3].kind: is 'shelf', but should be 'wall'"),
    "inverted box": (replace_in_yaml("min: [4.9, 0.0", "min: [5.9, 0.0"), "solids[0]: min x (5.9) is not below"),
    "home in a wall": (replace_in_yaml("[1.5, 2.0]", "[5.0, 2.0]"), "home.at: is in or near solids[0] (a wall)"),
    "home near a wall": (replace_in_yaml("[1.5, 2.0]", "[4.3, 2.0]"), "at least 0.75 m clear"),
    "home outside": (replace_in_yaml("[1.5, 2.0]", "[0.2, 2.0]"), "home.at: is outside or too near an outer wall"),
    "home near a fire": (VALID_YAML + "fires: [{at: [3, 2, 1], radius: 1}]", "home.at: is too near fires[0]"),
    "home on a person": (replace_in_yaml("[8.0, 2.0]", "[2.0, 2.0]"), "home.at: is too near people[0]"),
    "person outside": (replace_in_yaml("[8.0, 2.0]", "[18.0, 2.0]"), "people[0].at: is outside"),
    "person in a wall": (replace_in_yaml("[8.0, 2.0]", "[5.0, 2.0]"), "people[0].at: is inside solids[0]"),
    "same id": (
        replace_in_yaml("people:", "people:\n- {id: worker, at: [7, 6]}"),
        "people[1].id: 'worker' is used twice",
    ),
    "solid outside": (VALID_YAML + "- {kind: wall, min: [11, 0, 0], max: [12, 1, 1]}", "solids[5]: is outside"),
    "hint outside": (replace_in_yaml("missing: 1", "last_seen: [{at: [50, 1], radius: 2}]"), "last_seen[0].at"),
    "absurd side": (replace_in_yaml("[10.0, 8.0, 3.0]", "[1e9, 8.0, 3.0]"), "size[0]"),
    "absurd area": (replace_in_yaml("[10.0, 8.0, 3.0]", "[290, 290, 3.0]"), "size: the floor is over"),
    "absurd count": (replace_in_yaml("missing: 1", "missing: 1000000"), "briefing.missing"),
    "too many fires": (VALID_YAML + "fires: [&f {at: [9, 5, 1], radius: 1}" + ", *f" * 200 + "]", "at most 100"),
    "path as name": (replace_in_yaml("name: small_room", "name: ../up"), "name: must be a directory name"),
    "newer format": (replace_in_yaml("format: 1", "format: 3\nwind: 3"), "format: is 3, but this version reads 1"),
    "huge": (VALID_YAML + "#" * 2_000_000, "larger than"),
    "alias bomb": (ALIAS_BOMB, "aliases expand"),
    "merge bomb": (MERGE_BOMB, "aliases expand"),
    "alias loop": ("a: &a [*a]", "aliases expand"),
    "deep nesting": ("a: " + "[" * 100_000, "nested more than"),
    "python tag": ("a: !!python/name:os.getcwd", "line 1"),
    "impossible date": (replace_in_yaml("name: small_room", "name: 2020-13-45"), "month"),
    "tab": (replace_in_yaml("  missing", "\tmissing"), "tabs"),
    "empty": ("", "holds no keys"),
    "binary": ("\0\1\2", "UTF-8"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case_name", INVALID_CASES)
def test_invalid_file_fails_fast_with_one_line_error(case_name, tmp_path):
    text, expected = INVALID_CASES[case_name]
    path = tmp_path / "bad.yaml"
    path.write_text(text)
    start = time.process_time()
    with pytest.raises(InputError) as error_info:
        load_scenario(path)
    assert time.process_time() - start < 2
    message = str(error_info.value)
    assert message.startswith(f"{path}: ") and expected in message
    assert "\n" not in message and len(message) < len(str(path)) + 250


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_non_file_path_is_rejected(name, tmp_path):
    with pytest.raises(InputError, match="give the path of a readable YAML file"):
        load_scenario(tmp_path / name)


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(0, len(VALID_YAML)), st.integers(0, 12), st.text("[]{}:,-&*!?|#'\"\n .09ex~<", max_size=4))
def test_random_edit_loads_or_raises_one_line_error(tmp_path_factory, index, deleted_count, inserted_text):
    path = tmp_path_factory.getbasetemp() / "typo.yaml"
    path.write_text(VALID_YAML[:index] + inserted_text + VALID_YAML[index + deleted_count :])
    try:
        assert load_scenario(path).format == 1
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_endings_are_accepted(encoding, tmp_path):
    (tmp_path / "windows.yaml").write_text(VALID_YAML, encoding=encoding, newline="\r\n")
    assert load_scenario(tmp_path / "windows.yaml") == load_scenario(CONFIG_DIRECTORY / "small_room.yaml")


def test_name_with_decomposed_accents_is_normalised(tmp_path):
    (tmp_path / "mac.yaml").write_text(replace_in_yaml("name: small_room", "name: Bu\u0308ro"), encoding="utf-8")
    assert load_scenario(tmp_path / "mac.yaml").name == "B\u00fcro"


def test_large_building_and_absent_hints_are_valid(tmp_path):
    (tmp_path / "big.yaml").write_text(
        replace_in_yaml("[10.0, 8.0, 3.0]", "[120, 90, 8]").replace("missing: 1", "last_seen:")
    )
    scenario = load_scenario(tmp_path / "big.yaml")
    assert (scenario.size, scenario.briefing.missing, scenario.briefing.last_seen) == ((120, 90, 8), None, ())


def test_brief_excludes_ground_truth_and_round_trips(tmp_path):
    brief = load_scenario(CONFIG_DIRECTORY / "warehouse.yaml").brief
    assert type(brief) is Brief
    assert set(brief.model_dump()) == {
        "format",
        "name",
        "size",
        "home",
        "battery_s",
        "briefing",
        "outline",
        "entrance",
        "areas",
    }
    save_brief(brief, tmp_path / "brief.yaml")
    assert load_brief(tmp_path / "brief.yaml") == brief
