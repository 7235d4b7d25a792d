"""Runs one function over many items, on this machine's cores or on a Ray cluster."""

import logging
import os
import socket
import sys
import traceback
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import loky
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mint_ros.errors import InputError

Result = tuple[Any, str | None]  # (value, None) on success, or (None, error text)
Results = Generator[tuple[int, Result], None, None]  # each with the index of its item

# The workers already use all cores, and a floating-point sum can vary in its last digit with the thread count.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
RAY_RETRIES = 3  # of a job whose worker or node is lost


@dataclass(frozen=True)
class Finished[Item, Value]:
    """The result of one job: a `value`, or an `error` with its traceback."""

    index: int  # of the item, in input order
    item: Item
    value: Value | None
    error: str | None


def run_jobs[Item, Value](
    function: Callable[[Item], Value],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    address: str | None = None,
    label: str = "jobs",
    progress: bool = True,
) -> Generator[Finished[Item, Value], None, None]:
    """Yield `function(item)` for each item as it finishes. A job that fails does not stop the others.

    `workers` is the maximum number of concurrent jobs, by default one per core. A single worker runs in this process.
    With the `address` of a Ray cluster the jobs run there, so items and values must contain their data, not paths.
    """
    check_workers(workers)
    queue = list(items)
    if not queue:
        return
    if address:
        results = _run_on_ray(function, queue, workers, address)
    elif (worker_count := min(workers or loky.cpu_count(), len(queue))) > 1:
        results = _run_in_subprocesses(function, queue, worker_count)
    else:
        results = _run_in_process(function, queue)
    # Ray reports lost workers on standard output, where a command may be writing JSON.
    stdout_redirect = redirect_stdout(sys.stderr if address else sys.stdout)
    with (
        stdout_redirect,
        closing(results),
        tqdm(total=len(queue), desc=label, unit="", disable=not progress) as progress_bar,
    ):
        for index, (value, error) in results:
            progress_bar.update()
            yield Finished(index, queue[index], value, error)


def check_workers(workers: int | None) -> None:
    """Raise InputError unless `workers` is None or at least 1."""
    if workers is not None and workers < 1:
        raise InputError(f"workers: is {workers}. Give 1 or more")


def _run_job(function: Callable, item: object) -> Result:
    try:
        return function(item), None
    except (Exception, SystemExit):
        return None, traceback.format_exc()


def _run_in_process(function: Callable, queue: list) -> Results:
    for index, item in enumerate(queue):
        with threadpool_limits(1):
            result = _run_job(function, item)
        yield index, result


def _run_in_subprocesses(function: Callable, queue: list, worker_count: int) -> Results:
    """Run the jobs with one pool per worker, because a worker that dies fails all jobs of its pool."""
    pending = enumerate(queue)
    running: dict[Future, tuple[int, loky.ProcessPoolExecutor]] = {}
    pools = []

    def submit_job(index: int, item: object, pool: loky.ProcessPoolExecutor | None = None) -> None:
        if pool is None:
            # With the timeout, a worker does not outlive a parent that was killed.
            pools.append(pool := loky.ProcessPoolExecutor(1, timeout=10, env=SINGLE_THREAD_ENVIRONMENT))
        running[pool.submit(_run_job, function, item)] = index, pool

    try:
        for job in islice(pending, worker_count):
            submit_job(*job)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, pool = running.pop(future)
                worker_error = future.exception()
                for job in islice(pending, 1):
                    submit_job(*job, None if worker_error else pool)
                yield (
                    index,
                    (None, f"{type(worker_error).__name__}: {worker_error}") if worker_error else future.result(),
                )
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _run_on_ray(function: Callable, queue: list, workers: int | None, address: str) -> Results:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("address: a cluster needs Ray. Run `pip install 'mint_ros[ray]'`") from None
    try:
        if address != "auto":  # Ray itself would retry a mistyped address for minutes
            head = urlsplit("//" + address.removeprefix("ray://"))
            if not (head.hostname and head.port):
                raise ValueError("it is neither auto nor a host with a port")
            socket.create_connection((head.hostname, head.port), timeout=10).close()
        ray.init(
            address,
            log_to_driver=False,
            logging_level=logging.ERROR,
            runtime_env={"env_vars": SINGLE_THREAD_ENVIRONMENT},
        )
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"address: cannot join Ray at {address} ({error}). Check its HOST:PORT") from None
    try:
        remote_job = ray.remote(num_cpus=1, max_retries=RAY_RETRIES)(_run_job)
        function_ref = ray.put(function)
        pending = enumerate(queue)
        running: dict[Any, int] = {}
        while True:
            # Two jobs per core keep a cluster busy, and expose the demand to an autoscaler.
            max_running = workers or 2 * int(ray.cluster_resources().get("CPU", 1))
            for index, item in islice(pending, max(max_running - len(running), 0)):
                running[remote_job.remote(function_ref, item)] = index
            if not running:
                return
            (ready_ref,), _ = ray.wait(list(running))
            try:
                result = ray.get(ready_ref)
            except ray.exceptions.RayError as worker_error:
                result = None, f"{type(worker_error).__name__}: {worker_error}"
            yield running.pop(ready_ref), result
    finally:
        ray.shutdown()
