"""The job runner on this machine's cores."""

import os

import pytest

from mint_ros.errors import InputError
from mint_ros.jobs import run_jobs


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_failed_job_does_not_stop_other_jobs(workers, capsys):
    results = {
        result.index: result for result in run_jobs(lambda n: 12 // n, [1, 0, 3, 4], workers=workers, label="sums")
    }
    assert [(results[index].item, results[index].value) for index in range(4)] == [(1, 12), (0, None), (3, 4), (4, 3)]
    assert [index for index, result in results.items() if result.error] == [1]
    assert "ZeroDivisionError" in results[1].error
    captured = capsys.readouterr()
    assert "4/4" in captured.err and not captured.out


@pytest.mark.slow
def test_worker_crash_fails_only_its_job():
    def get_thread_limit_or_exit(item):
        return os._exit(1) if item == 1 else os.environ["OPENBLAS_NUM_THREADS"]

    results = sorted(run_jobs(get_thread_limit_or_exit, range(6), workers=2), key=lambda result: result.index)
    assert [result.value for result in results] == ["1", None, "1", "1", "1", "1"]
    assert "TerminatedWorkerError" in results[1].error


def test_single_worker_runs_in_process_and_yields_lazily():
    started_items = []
    assert next(run_jobs(started_items.append, "abc", workers=1)).error is None
    assert started_items == ["a"]


def test_zero_workers_raises_input_error():
    with pytest.raises(InputError, match="workers"):
        list(run_jobs(abs, [1], workers=0))
