"""Run slow jobs on a worker thread, one at a time."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Background[Result]:
    """A single-job worker thread. In real time, `collect` never blocks, and returns the result once it is ready.

    On a simulated clock it returns the result after `latency_s`, blocking if necessary, so that runs are reproducible.
    """

    def __init__(self, *, real_time: bool) -> None:
        self._real_time = real_time
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._future: Future[Result] | None = None
        self._due_s = 0.0

    @property
    def busy(self) -> bool:
        """Whether a job was started and its result has not been collected."""
        return self._future is not None

    def start(self, function: Callable[[], Result], *, now: float, latency_s: float) -> None:
        """Submit `function` at mission time `now` (s). On a simulated clock its result is due `latency_s` later."""
        if self.busy:
            raise RuntimeError("collect the last job's result before starting another")
        self._future, self._due_s = self._executor.submit(function), now + latency_s

    def collect(self, now: float) -> Result | None:
        """Return the job's result once, or None until it is due. Re-raise any exception from the job."""
        if self._future is None or not (self._future.done() if self._real_time else now >= self._due_s - 1e-6):
            return None
        future, self._future = self._future, None
        return future.result()

    def close(self) -> None:
        """Wait for a running job to finish, and discard its result."""
        self._executor.shutdown(cancel_futures=True)
        self._future = None
