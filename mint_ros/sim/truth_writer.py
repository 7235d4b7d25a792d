"""Writes `truth.csv`, the true trajectory from which a campaign scores a mission."""

import math
from pathlib import Path

from mint_ros.core.geometry import Array


class TruthWriter:
    """Creates `truth.csv` in `output_directory`. A simulated platform writes one row every 0.05 s."""

    def __init__(self, output_directory: Path) -> None:
        output_directory.mkdir(parents=True, exist_ok=True)
        self._file = (output_directory / "truth.csv").open("w", encoding="utf-8")
        self._file.write("t,x,y,z,yaw_deg,camera_pitch_deg,contact\n")

    def write_row(self, t: float, position: Array, yaw: float, camera_pitch: float, has_contact: bool = False) -> None:
        """Append the (3,) `position` (m, map frame), `yaw` and `camera_pitch` (rad, up is positive) at `t` (s)."""
        x, y, z = position.tolist()
        angles = f"{math.degrees(yaw):.2f},{math.degrees(camera_pitch):.2f}"
        self._file.write(f"{t:.2f},{x:.4f},{y:.4f},{z:.4f},{angles},{has_contact:d}\n")

    def flush(self) -> None:
        """Make the rows visible to other processes."""
        self._file.flush()

    def close(self) -> None:
        """Flush and close the file."""
        self._file.close()
