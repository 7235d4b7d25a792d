"""Planner plugins: the check before take-off, the validation of proposals, and failures in flight."""

import json
import threading
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from lockstep_missions import SMALL_ROOM, run_mission
from map_builders import build_true_grid, make_navigator, make_planner_state, make_scenario
from message_builders import make_floor_map

from mint_ros import graph
from mint_ros.errors import InputError
from mint_ros.messages import Floor
from mint_ros.planning.belief import Evidence
from mint_ros.planning.planner_client import LOG_FILE, PlannerClient, PlanningContext, read_proposal_counts
from mint_ros.planning.planners import PathProposal, Planner, PlannerUnavailableError
from mint_ros.settings import Settings

START, BEHIND_WALL = (4.0, 1.5, 1.4), (8.0, 1.5)


class ScriptedPlanner(Planner):
    """Records and overwrites its request, then returns or raises `result`."""

    result = RuntimeError("no solver")

    def __init__(self, brief=None, settings=None):
        self.requests = []

    def propose_path(self, request):
        self.requests.append(request)
        request.floor_map.floor[:], request.start[:] = Floor.SEEN, -1
        if isinstance(self.result, BaseException):
            raise self.result
        return self.result


class IncompletePlanner(Planner):
    def __init__(self, brief, settings): ...


PLANNER_NAME = f"{__name__}:ScriptedPlanner"


@cache
def make_context():
    """Return the context in an unsearched 12 by 8 m hall, with a wall at x = 6 m that is open north of y = 6 m."""
    scenario = make_scenario((12, 8, 3), ((5.9, 0, 0), (6.1, 6, 3)))
    navigator = make_navigator(scenario, build_true_grid(scenario), START)
    navigator.target_map.refresh_patches()
    patches = navigator.target_map.get_patches(np.flatnonzero(navigator.target_map.kinds))
    floor_map = make_floor_map(np.full((60, 40), Floor.UNSEEN, np.uint8))
    return PlanningContext(make_planner_state(navigator, START), floor_map, patches, Evidence(), ())


def collect_path(output_directory, result, times_s=(0.0,)):
    """Request a path at each of `times_s`. Return the last validated path and the planner's requests."""
    planner = ScriptedPlanner()
    planner.result = result
    client = PlannerClient(planner, Settings(out=output_directory))
    for now in times_s:
        context = replace(make_context(), planner_state=replace(make_context().planner_state, now=now))
        client.request_path(context, context.planner_state.position)
        path = client.collect_path(context)
    client.close()
    return path, planner.requests


def test_incomplete_or_unknown_planner_is_rejected_before_take_off(monkeypatch):
    monkeypatch.setattr(ScriptedPlanner, "latency_s", "fast")
    for name, expected_message in {
        f"{__name__}:IncompletePlanner": r"has no method propose_path\(request\)",
        PLANNER_NAME: "latency_s = 'fast'",
        "frontier": "Use geometric, llm",
    }.items():
        with pytest.raises(InputError, match=f"^planner: .*{expected_message}"):
            graph.check_plugins(Settings(planner=name))


def test_request_has_frontiers_with_travel_times_round_walls_and_is_a_copy(tmp_path):
    _, (request,) = collect_path(tmp_path, None)
    assert sum(frontier.area_m2 for frontier in request.frontiers) == pytest.approx(make_context().patches.areas.sum())
    assert min(request.frontiers, key=lambda frontier: frontier.travel_time_s).centre[0] < 6
    assert max(request.frontiers, key=lambda frontier: frontier.travel_time_s).centre[0] > 6
    assert (make_context().floor_map.floor == Floor.UNSEEN).all()
    assert tuple(make_context().planner_state.position) == START


def test_goal_behind_wall_is_accepted_only_with_allows_detours(tmp_path):
    assert collect_path(tmp_path, PathProposal([BEHIND_WALL]))[0] is None
    path, _ = collect_path(tmp_path, PathProposal([BEHIND_WALL], "East\nroom", np.int64(7), allows_detours=True))
    assert (tuple(path.waypoints[0, :2]), path.reason, path.finding_id) == (BEHIND_WALL, "East room", None)
    assert read_proposal_counts(tmp_path) == {"rejected": 1, "accepted": 1}


@pytest.mark.parametrize(
    "result, expected_status, expected_explanation",
    [
        (RuntimeError("no solver"), "rejected", "RuntimeError: no solver"),
        (SystemExit(1), "rejected", "SystemExit"),
        (PlannerUnavailableError("timeout"), "unanswered", "timeout"),
        ([(2, 2)], "rejected", "returned a list"),
        (PathProposal([]), "rejected", "shape"),
        (PathProposal([(2, 2, 1)]), "rejected", "shape (1, 3)"),
        (PathProposal([(2, 2)] * 1000), "rejected", "shape (1000, 2)"),
        (PathProposal([(2, np.nan)]), "rejected", "NaN"),
        (PathProposal("north"), "rejected", "ValueError"),
        (PathProposal([(2, 2)], reason=None), "rejected", "TypeError"),
        (PathProposal([(2, 2)], finding_id="first"), "rejected", "TypeError"),
        (PathProposal([(50, 2)], allows_detours=True), "rejected", "outside the search area"),
    ],
)
def test_failure_or_invalid_proposal_is_logged_and_not_flown(tmp_path, result, expected_status, expected_explanation):
    assert collect_path(tmp_path, result)[0] is None
    entry = json.loads((tmp_path / LOG_FILE).read_text())
    assert entry["verdict"] == expected_status
    assert expected_explanation in entry["why"]


def test_empty_proposal_is_retried_periodically_and_rejection_with_backoff(tmp_path):
    times_s = np.arange(0, 5, 0.5)
    assert [request.now for request in collect_path(tmp_path, None, times_s)[1]] == [0, 1, 2, 3, 4]
    assert not read_proposal_counts(tmp_path)
    _, requests = collect_path(tmp_path, PathProposal([(50, 2)]), times_s)
    assert [request.now for request in requests] == [0, 1, 4]
    assert (requests[1].last_path.waypoints, requests[1].last_path.status) == ([[50, 2]], "rejected")


def test_blocked_planner_does_not_block_caller_in_real_time(tmp_path):
    planner, release_event = ScriptedPlanner(), threading.Event()
    planner.propose_path = lambda request: release_event.wait(10)
    client, context = PlannerClient(planner, Settings(out=tmp_path, real_time=True)), make_context()
    for _ in range(3):
        client.request_path(context, context.planner_state.position)
        assert client.collect_path(context) is None
    release_event.set()
    client.close()
    assert not client.counts


@pytest.mark.slow
def test_mission_with_failing_planner_has_geometric_trajectory(tmp_path):
    failing, geometric = (
        run_mission(tmp_path / directory_name, SMALL_ROOM, planner=planner, strategy="never", stop_at_count=True)
        for directory_name, planner in (("failing", PLANNER_NAME), ("geometric", "geometric"))
    )
    assert failing.report["proposals"]["rejected"] > 0
    np.testing.assert_array_equal(failing.ground_truth, geometric.ground_truth)
