"""Landmark discovery, on runs whose landmarks are known by construction."""

import json

import numpy as np
import pytest
from scipy import stats

from mint_ros.cli import main
from mint_ros.playbook.landmarks import compute_fisher_p_value, find_landmarks
from mint_ros.playbook.paper_method import detect_candidate_states, search_atom_subsets
from mint_ros.playbook.traces import Run, Traces

SUBTASKS = ["have(coin)", "have(flag)", "have(key)", "open(door)"]


def make_run(rng, order, success, *, persistent=True, noise=False):
    """Build one run. A failure stops early and so is shorter, which makes any time-dependent atom
    resemble a landmark.
    """
    states, true_atoms = [{"alive"}], {"alive"}
    for atom in [*order[: len(order) if success else rng.integers(len(order))], None]:
        states += [set(true_atoms) for _ in range(rng.integers(2, 12))]
        if atom:
            states.append(true_atoms | {atom})
            true_atoms |= {atom} if persistent else set()
    if noise:
        alarm_step = rng.integers(1, 25)
        for step, state in enumerate(states):
            state |= {f"blink({rate})" for rate in (0.02, 0.1, 0.2, 0.5) if rng.random() < rate}
            state |= {"alarm"} if step >= alarm_step else set()
    return Run(success=success, states=[sorted(state) for state in states])


def make_runs(seed, sample_order=lambda rng: SUBTASKS, **options):
    rng = np.random.default_rng(seed)
    return [make_run(rng, sample_order(rng), index < 50, **options) for index in range(550)]


def find_landmark_names(runs):
    return [", ".join(landmark.atoms) for landmark in find_landmarks(Traces.from_runs(runs))]


def save_runs(path, runs):
    Traces.from_runs(runs).write(path)
    return str(path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("persistent", [True, False])
def test_discovery_tolerates_noise_and_mislabelled_runs(seed, persistent):
    runs = make_runs(seed, persistent=persistent, noise=True)
    runs[:3] = [Run(success=True, states=run.states) for run in runs[-3:]]
    assert find_landmark_names(runs) == SUBTASKS


def test_discovery_finds_unordered_subtasks():
    landmark_names = find_landmark_names(
        make_runs(0, lambda rng: [*map(str, rng.permutation(SUBTASKS[:3])), SUBTASKS[3]])
    )
    assert sorted(landmark_names[:3]) == SUBTASKS[:3] and landmark_names[3:] == SUBTASKS[3:]


def test_discovery_finds_interleaved_sequences():
    def sample_order(rng):
        sequences = [iter(["key(a)", "lock(a)"]), iter(["key(b)", "lock(b)"])]
        return [next(sequences[sequence_index]) for sequence_index in rng.permutation([0, 0, 1, 1])]

    assert sorted(find_landmark_names(make_runs(1, sample_order))) == ["key(a)", "key(b)", "lock(a)", "lock(b)"]


def test_discovery_rejects_atom_missing_from_some_successes():
    runs = make_runs(2)
    for run in runs[:47]:
        run.states[2].append("waved")
    assert find_landmark_names(runs) == SUBTASKS


def test_discovery_rejects_precursors_and_merges_simultaneous_atoms():
    runs = make_runs(3)
    for run in runs:
        for previous_state, state in zip(run.states, run.states[1:], strict=False):
            previous_state += ["near(key)"] * ("have(key)" in state and "have(key)" not in previous_state)
            state += ["bright"] * ("open(door)" in state)
    assert find_landmark_names(runs) == [*SUBTASKS[:3], "bright, open(door)"]


@pytest.mark.parametrize(("visit_count", "expected_prefix"), [(2, []), (1, ["at(shelf)"])])
def test_discovery_rejects_transient_atoms_but_keeps_events_and_persistent_atoms(visit_count, expected_prefix):
    shelf, key, idle = [["at(shelf)"]], [["have(key)"]] * 5, [[]] * 5
    successful_run = Run(success=True, states=idle + shelf + key + [["open(door)"]])
    failure_traces = [idle, idle + (shelf + idle) * visit_count, idle + shelf + key + key]
    failed_runs = [Run(success=False, states=states) for states in failure_traces]
    assert find_landmark_names([successful_run, *failed_runs] * 20) == [*expected_prefix, "have(key)", "open(door)"]


def test_discovery_orders_recurrent_goal_atom_last():
    runs = make_runs(4, lambda rng: ["have(key)", "have(flag)"])
    for run in runs:
        run.states.insert(1, ["alive", "at(door)"])
        run.states[-1] += ["at(door)"] * run.success
    assert find_landmark_names(runs) == ["have(key)", "have(flag)", "at(door)"]


def test_discovery_tolerates_sensor_dropout():
    runs, rng = make_runs(5), np.random.default_rng(0)
    for run in runs:
        run.states[:] = [[atom for atom in state if atom == "alive" or rng.random() > 0.05] for state in run.states]
    assert find_landmark_names(runs) == SUBTASKS


def test_discovery_negates_atom_that_becomes_false():
    runs = [Run(success=won, states=[["visible(key)"], [] if won else ["visible(key)"]]) for won in (True, False)]
    assert find_landmark_names(runs) == ["not visible(key)"]


@pytest.mark.parametrize("states", [[[]], [["a"]], [[], ["a"]]])
def test_identical_runs_have_no_landmarks(states):
    assert find_landmark_names([Run(success=won, states=states) for won in (True, False)]) == []


def test_p_value_matches_scipy_fisher_exact():
    reached, success = np.arange(30) < 17, np.arange(30) % 25 < 9
    table = [
        [(label_mask & reached_mask).sum() for reached_mask in (reached, ~reached)]
        for label_mask in (success, ~success)
    ]
    assert compute_fisher_p_value(reached, success) == pytest.approx(stats.fisher_exact(table, "greater").pvalue)


@pytest.mark.slow
def test_paper_method_finds_only_terminal_state():
    traces = Traces.from_runs(make_runs(0))
    candidates = detect_candidate_states(traces)
    final_rows = traces.starts[1:] - 1
    assert candidates[final_rows][traces.success].all() and not candidates[traces.starts[:-1]].any()
    final_state_mask = np.zeros_like(candidates)
    final_state_mask[final_rows[traces.success]] = True
    assert [set(landmark.atoms) for landmark in search_atom_subsets(traces, final_state_mask)] == [{"alive", *SUBTASKS}]


def test_landmarks_command_accepts_bom_and_crlf(tmp_path, capsys):
    save_runs(path := tmp_path / "runs.jsonl", make_runs(0))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert main(["landmarks", str(path), "--json"]) == 0
    assert [entry["atoms"] for entry in json.loads(capsys.readouterr().out)["landmarks"]] == [
        [entry] for entry in SUBTASKS
    ]


VALID_LINE = '{"success": true, "states": [["a"]]}\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID_LINE + '{"success": true, "states": [["a"]\n', "line 2: Invalid JSON"),
        (VALID_LINE + '\n{"states": [["a"]]}', "line 3: success: Field required"),
        ('{"success": "maybe", "states": [["a"]]}', "line 1: success: Input should be a valid boolean"),
        ('{"success": true, "states": [["a"], "b"]}', "line 1: states[1]: Input should be a valid array"),
        ('{"success": true, "states": []}', "line 1: states: List should have at least 1"),
        ("[" * 100_000, "line 1: Invalid JSON"),
        (VALID_LINE, "no failures among the 1 runs"),
        (VALID_LINE.replace("true", "false"), "no successes among the 1 runs"),
        ("", "there are no runs"),
    ],
    ids=lambda value: value[:30],
)
def test_landmarks_command_reports_invalid_run_files(tmp_path, capsys, text, message):
    (path := tmp_path / "runs.jsonl").write_text(text)
    assert main(["landmarks", str(path), "--json"]) == 2
    out, error = capsys.readouterr()
    assert not out and message in error and str(path) in error
