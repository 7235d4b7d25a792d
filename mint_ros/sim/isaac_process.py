"""Isaac Sim as a child process. It has its own Python interpreter, so the two processes exchange only bytes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

from mint_ros.core.share import get_share_directory
from mint_ros.errors import InputError
from mint_ros.sim.usd_export import check_usd_installed

PYTHON_ENV_VAR = "ISAACSIM_PYTHON"
LOG_FILE = "isaac.log"
CONNECT_TIMEOUT_S, REPLY_TIMEOUT_S, CLOSE_TIMEOUT_S = 60.0, 900.0, 20.0  # the first start compiles shaders for minutes
# Inheriting these would load this interpreter's packages and ROS's libraries.
EXCLUDED_ENV_VARS = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "OMP_NUM_THREADS")


def check_installation() -> None:
    """Raise InputError, listing every missing requirement of Isaac Sim."""
    check_usd_installed()
    problems = []
    if not shutil.which(python := os.environ.get(PYTHON_ENV_VAR, "")):
        variable_state = f"is {python!r}, which is not an executable" if python else "is not set"
        problems.append(
            f"{PYTHON_ENV_VAR} {variable_state}: point it at python.sh of Isaac Sim 6, "
            f"or at a Python that has `isaacsim`"
        )
    if not shutil.which("nvidia-smi"):
        problems.append("there is no NVIDIA driver (nvidia-smi): Isaac Sim needs an RTX GPU")
    if problems:
        raise InputError(f"sim: Isaac Sim cannot run, because {'; and '.join(problems)}. Or leave `sim` at mujoco")


class IsaacProcess:
    """A process that runs isaac_scenes/runner.py for one scene."""

    def __init__(self, scene_path: Path) -> None:
        check_installation()
        self._log_path = scene_path.with_name(LOG_FILE)
        runner_path = get_share_directory() / "isaac_scenes" / "runner.py"
        # A named socket, since python.sh may not pass on file descriptors. The directory is private to this user.
        with (
            tempfile.TemporaryDirectory() as socket_directory,
            socket.socket(socket.AF_UNIX) as server_socket,
            self._log_path.open("w") as log_file,
        ):
            server_socket.bind(f"{socket_directory}/isaac")
            server_socket.listen()
            server_socket.settimeout(0.2)
            self._process = subprocess.Popen(
                [os.environ[PYTHON_ENV_VAR], runner_path, scene_path, server_socket.getsockname()],
                env={name: value for name, value in os.environ.items() if name not in EXCLUDED_ENV_VARS},
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
            self._connection = self._accept_connection(server_socket)

    def send_request(self, *request: object) -> bytes:
        """Send one request as JSON and return the reply. Raises InputError if the process exits or times out."""
        try:
            self._connection.send_bytes(json.dumps(request).encode())
            if self._connection.poll(REPLY_TIMEOUT_S):
                return self._connection.recv_bytes()
        except (EOFError, OSError):
            pass
        self.close()
        raise self._build_exit_error()

    def close(self) -> None:
        self._connection.close()
        self._wait_or_kill(CLOSE_TIMEOUT_S)

    def _accept_connection(self, server_socket: socket.socket) -> Connection:
        for _ in range(round(CONNECT_TIMEOUT_S / 0.2)):
            try:
                return Connection(server_socket.accept()[0].detach())
            except TimeoutError:
                if self._process.poll() is not None:
                    break
        self._wait_or_kill(0.0)
        raise self._build_exit_error()

    def _wait_or_kill(self, timeout_s: float) -> None:
        try:
            self._process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _build_exit_error(self) -> InputError:
        last_log_line = (self._log_path.read_text(errors="replace").strip().splitlines() or ["nothing"])[-1][:200]
        return InputError(
            f"sim: Isaac Sim has stopped, with last log line {last_log_line!r}. See {self._log_path}, "
            f"and check {PYTHON_ENV_VAR}"
        )
