"""Run the missions that have no stored result, then write the campaign's tables and page."""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from tqdm import tqdm

from mint_ros.campaign import store
from mint_ros.campaign.code_digest import compute_code_digest
from mint_ros.campaign.page import render_page
from mint_ros.campaign.result import Result
from mint_ros.campaign.summary import summarise_results
from mint_ros.campaign.sweep import ParameterSweep
from mint_ros.campaign.tables import format_missions_csv, format_summary_json
from mint_ros.campaign.worker import run_and_score_mission
from mint_ros.jobs import run_jobs


def run_campaign(
    sweep: ParameterSweep, directory: Path, *, workers: int | None = None, address: str | None = None
) -> list[Result]:
    """Return a result for each mission, in the order of `sweep`. Print progress to standard error."""
    missions = sweep.missions
    with store.lock_directory(directory, sweep) as results:
        pending_missions = [mission for mission in missions if mission.run_directory not in results]
        print(f"{directory}: {len(results)} missions already flown, {len(pending_missions)} to fly.", file=sys.stderr)
        job = partial(run_and_score_mission, expected_digest=compute_code_digest() if address else None)
        with closing(
            run_jobs(job, pending_missions, workers=workers, address=address, label="missions")
        ) as job_results:
            for job_result in job_results:
                mission = job_result.item
                result = (
                    store.store_run(directory, mission, job_result.value)
                    if job_result.value
                    else Result.from_mission(mission, error=job_result.error)
                )
                results[mission.run_directory] = result
                if result.failures:
                    tqdm.write(f"{mission.run_directory}: {'; '.join(result.failures)}", file=sys.stderr)
        ordered_results = [results[mission.run_directory] for mission in missions]
        rows = summarise_results(ordered_results)
        store.write_atomically(directory, store.SUMMARY_JSON, format_summary_json(rows, ordered_results))
        store.write_atomically(directory, store.MISSIONS_CSV, format_missions_csv(ordered_results))
        store.write_atomically(directory, store.PAGE_FILE, render_page(rows, ordered_results, directory))
    return ordered_results
