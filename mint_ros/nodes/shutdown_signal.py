"""Convert Ctrl-C, SIGTERM and the exit of the parent process into one graceful shutdown request."""

import ctypes
import os
import signal
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SHUTDOWN_GRACE_S = 30  # for a process to exit after a shutdown request
BAD_INPUT = 2
FAILED_TO_START = 3
INTERRUPTED = 130
PR_SET_PDEATHSIG = 1


class ShutdownSignal:
    """A callable that returns whether a signal has arrived. Further signals are ignored, so cleanup is not aborted."""

    def __init__(self) -> None:
        self._immediate_exit_code: int | None = None  # set while there is nothing to close
        self._is_requested = False
        for signal_number in SIGNALS:
            signal.signal(signal_number, self._handle_signal)

    def __call__(self) -> bool:
        return self._is_requested

    def enable_immediate_exit(self, exit_code: int) -> None:
        """Exit with `exit_code` on a signal, including one that has already arrived. For use with nothing to close."""
        self._immediate_exit_code = exit_code
        if self._is_requested:
            os._exit(exit_code)

    def disable_immediate_exit(self) -> None:
        """Treat a signal as a request again, which the caller polls."""
        self._immediate_exit_code = None

    def watch_parent(self, parent_pid: int) -> None:
        """Request shutdown when the parent process `parent_pid` exits, even if it is killed."""
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
        try:
            os.kill(parent_pid, 0)
        except ProcessLookupError:
            signal.raise_signal(signal.SIGTERM)

    def ignore_signals(self) -> None:
        """Ignore the signals. Python removes its handlers at exit, so a late signal would look like a crash."""
        for signal_number in SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)

    def _handle_signal(self, signal_number: int, frame: FrameType | None) -> None:
        if self._immediate_exit_code is not None:
            os._exit(self._immediate_exit_code)
        if not self._is_requested:
            self._is_requested = True
            signal.alarm(2 * SHUTDOWN_GRACE_S)  # kills a process that hangs with no parent left to do it
