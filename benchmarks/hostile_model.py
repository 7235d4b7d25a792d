"""Fly scenarios with a faulty LLM planner, and again with the geometric planner.

python benchmarks/hostile_model.py OUT SCENARIO...

The mock model uses the ground truth to propose paths into fires and through walls. One server in four does only that;
the others also return invalid replies, stall or shut down. Missions that already have a result in OUT are skipped.
"""

import contextlib
import io
import itertools
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test" / "helpers"))

from llm_servers import (
    ScriptedServer,
    drop_connection,
    make_reply_handler,
    send_invalid_json,
    send_truncated_reply,
    send_wrong_schema,
    stall_response,
)
from lockstep_missions import run_mission

from mint_ros.campaign.score import Score, score_run
from mint_ros.jobs import run_jobs
from mint_ros.planning.planner_client import read_proposal_counts
from mint_ros.sim.scenario import Scenario, load_scenario

TIMEOUT_S = 1.0
FAILURE_MODES = ("walls and fire", "junk", "stalls", "disappears")


def create_server(failure_mode: str, scenario: Scenario, rng: np.random.Generator) -> ScriptedServer:
    def propose_unsafe_path(request) -> dict:
        start = np.array(request.data["start"])
        solid = scenario.solids[rng.integers(len(scenario.solids))]
        wall = np.add(solid.min, solid.max)[:2] / 2
        points = [wall + 1.5 * (wall - start) / max(np.hypot(*(wall - start)), 1e-6)]
        if scenario.fires:
            points.append(scenario.fires[rng.integers(len(scenario.fires))].at[:2])
        path = [{"x": float(x), "y": float(y)} for x, y in rng.permutation(points)[: rng.integers(1, 3)]]
        return {"reason": "This way is clear.", "visit": None, "path": path}

    unsafe_handler = make_reply_handler(propose_unsafe_path)
    handlers = {
        "walls and fire": [unsafe_handler],
        "junk": [send_invalid_json, unsafe_handler, send_wrong_schema, unsafe_handler, send_truncated_reply],
        "stalls": [unsafe_handler, stall_response],
        "disappears": [
            unsafe_handler,
            unsafe_handler,
            lambda request: (drop_connection(request), request.server.stop_listening()),
        ],
    }
    handler_cycle = itertools.cycle(handlers[failure_mode])
    # The server also receives paraphrase requests.
    return ScriptedServer(
        lambda request: (next(handler_cycle) if "start" in request.data else send_invalid_json)(request)
    )


def run_trial(job: tuple[int, Path, Path]) -> Score:
    """Fly one mission into the job's directory, whose name selects the planner, and return its score."""
    index, file, run_directory = job
    scenario = load_scenario(file)
    if not run_directory.exists():
        temporary_directory = run_directory.with_suffix(".draft")
        shutil.rmtree(temporary_directory, ignore_errors=True)
        server = create_server(FAILURE_MODES[index % len(FAILURE_MODES)], scenario, np.random.default_rng(index))
        with server, contextlib.redirect_stdout(io.StringIO()):
            llm_settings = server.make_settings(TIMEOUT_S).model_dump() if run_directory.name == "llm" else {}
            run_mission(temporary_directory, scenario, planner=run_directory.name, stop_at_count=True, **llm_settings)
        temporary_directory.rename(run_directory)
    return score_run(scenario, run_directory)


def main() -> int:
    output_directory, files, counts, totals = (
        Path(sys.argv[1]),
        [Path(argument) for argument in sys.argv[2:]],
        Counter(),
        Counter(),
    )
    jobs = [
        (n, file, output_directory / file.stem / planner)
        for n, file in enumerate(files)
        for planner in ("llm", "geometric")
    ]
    for result in run_jobs(run_trial, jobs, progress=False):
        if result.error:
            sys.exit(result.error)
        (index, file, run_directory), score = result.item, result.value
        counts += read_proposal_counts(run_directory)
        totals[run_directory.name, "successes"] += not score.failures
        totals[run_directory.name, "with a safety fault"] += bool(score.faults)
        totals[run_directory.name, "seconds flown"] += round(score.flight_s)
        planner = FAILURE_MODES[index % len(FAILURE_MODES)] if run_directory.name == "llm" else run_directory.name
        print(f"{file.stem}, {planner}: {score.flight_s:.0f} s, {score.failures or 'success'}", flush=True)
    for (planner, metric), total in sorted(totals.items()):
        print(f"{planner}: {total} {metric}")
    print(f"Proposals: {dict(counts)}")
    has_fewer_successes = totals["llm", "successes"] < totals["geometric", "successes"]
    return int(has_fewer_successes or totals["llm", "with a safety fault"] > 0)


if __name__ == "__main__":
    sys.exit(main())
