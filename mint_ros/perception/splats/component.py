"""The splat node's component: turns frames and odometry into `splats.ply`, and renders views on request."""

import contextlib
import logging
import math
import os
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from multiprocessing import Pipe
from pathlib import Path

from filelock import FileLock

from mint_ros.component import Component
from mint_ros.core.brief import Brief
from mint_ros.messages import Frame, GimbalState, Odometry
from mint_ros.perception.pose_buffer import PoseBuffer
from mint_ros.perception.splats import files
from mint_ros.perception.splats.keyframes import KeyframeBuffer
from mint_ros.perception.splats.messages import PlaceRequest, PoseRequest, SplatView, WorkerJob
from mint_ros.settings import Settings

WIDTH_PX = 320
SPACING_M = 0.6
SPLAT_BYTES, KEYFRAME_BYTES = 200e6, 120e6  # both processes hold the keyframes
SAVE_PERIOD_S = 15.0
KEYFRAMES_PER_JOB = 8  # so that a request never waits behind many
MAX_PENDING_REQUESTS = 16
FINAL_SAVE_TIMEOUT_S = 1.0  # wall-clock time for which `close` waits for the worker
LOCK_FILE = ".splats.lock"  # held while a mapper may still save; released if its process is killed

log = logging.getLogger(__name__)


class SplatMapper(Component):
    """Selects keyframes and sends them to a worker process at idle priority. `step` never blocks on the worker."""

    listens = (Frame, GimbalState, Odometry, PoseRequest, PlaceRequest)
    says = (SplatView,)
    period_s = 0.1
    requires_colour = True

    def __init__(self, brief: Brief, settings: Settings) -> None:
        self._output_directory = settings.out
        self._output_directory.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._output_directory / LOCK_FILE)
        self._lock.acquire()
        self._pose_buffer = PoseBuffer(settings, max_pending_frames=20)
        self._keyframes = KeyframeBuffer(WIDTH_PX, SPACING_M, KEYFRAME_BYTES)
        self._requests: dict[str, PoseRequest | PlaceRequest] = {}
        self._sent_t = self._saved_t = -math.inf  # of the newest keyframe sent, and saved
        self._save_due_s = -math.inf
        self._connection, worker_connection = Pipe()
        with worker_connection:
            command = [sys.executable, "-P", "-m", "mint_ros.perception.splats.worker", str(worker_connection.fileno())]
            self._worker = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[worker_connection.fileno()], start_new_session=True
            )
        _set_idle_priority(self._worker.pid)
        self._connection.send((self._output_directory, SPLAT_BYTES))
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._job: Future[tuple[SplatView, ...]] | None = None
        self._worker_lost = False

    def receive(self, message: object) -> None:
        if isinstance(message, PoseRequest | PlaceRequest):
            self._requests[message.id] = message
            if len(self._requests) > MAX_PENDING_REQUESTS:
                del self._requests[next(iter(self._requests))]
        elif not isinstance(message, Frame) or message.colour is not None:
            self._pose_buffer.add_message(message)

    def step(self, now: float) -> Iterable[object]:
        for view in self._pose_buffer.pop_views():
            self._keyframes.add_view(view)
        if self._worker_lost or (self._job and not self._job.done()):
            return ()
        if self._job and self._job.exception():
            log.error("The splat process has stopped. There are no more live views; splats.ply is written at the end")
            self._worker_lost = True
            return ()
        replies = self._job.result() if self._job else ()
        save = now >= self._save_due_s and self._newest_t > self._saved_t
        if save:
            self._save_due_s = now + SAVE_PERIOD_S
        self._job = self._submit_job(save) if save or self._requests or self._newest_t > self._sent_t else None
        return replies

    def close(self) -> None:
        """Let the worker save within FINAL_SAVE_TIMEOUT_S, then add the unsaved keyframes in this process."""
        for view in self._pose_buffer.pop_views():
            self._keyframes.add_view(view)
        self._requests.clear()
        if self._keyframes.items:
            wait([self._submit_job(save=True)], FINAL_SAVE_TIMEOUT_S)
        self._worker.kill()
        self._worker.wait()
        self._executor.shutdown()
        self._connection.close()
        files.remove_temporary_files(self._output_directory)
        if self._newest_t > self._saved_t:
            from mint_ros.perception.splats.worker import add_unsaved_keyframes  # loads numba

            add_unsaved_keyframes(self._output_directory, SPLAT_BYTES, self._keyframes.items, self._saved_t)
        self._lock.release()

    @property
    def _newest_t(self) -> float:
        return self._keyframes.items[-1].t if self._keyframes.items else -math.inf

    def _submit_job(self, save: bool) -> Future[tuple[SplatView, ...]]:
        new_keyframes = tuple(keyframe for keyframe in self._keyframes.items if keyframe.t > self._sent_t)[
            :KEYFRAMES_PER_JOB
        ]
        self._sent_t = new_keyframes[-1].t if new_keyframes else self._sent_t
        job = WorkerJob(
            new_keyframes,
            frozenset(keyframe.t for keyframe in self._keyframes.items),
            tuple(self._requests.values()),
            save,
        )
        self._requests.clear()
        return self._executor.submit(self._run_job, job, self._sent_t)

    def _run_job(self, job: WorkerJob, newest_t: float) -> tuple[SplatView, ...]:
        self._connection.send(job)
        replies = self._connection.recv()
        if job.save:
            self._saved_t = newest_t
        return replies


def wait_for_last_save(output_directory: Path, timeout_s: float) -> None:
    """Block until no mapper holds the lock on `output_directory`, or for at most `timeout_s`."""
    # A timeout is an OSError
    with contextlib.suppress(OSError), FileLock(output_directory / LOCK_FILE, timeout=timeout_s):
        pass


def _set_idle_priority(pid: int) -> None:
    """Give `pid` the lowest priority. Linux schedules sessions first and then their processes, so lower both."""
    os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
    with contextlib.suppress(OSError):  # a kernel that does not group by session
        Path(f"/proc/{pid}/autogroup").write_text("19")
