"""Run and score one mission, on a machine that may share no file system with the campaign's."""

import io
import tempfile
import time
import traceback
from contextlib import redirect_stdout
from pathlib import Path

from mint_ros.campaign import lockstep
from mint_ros.campaign.code_digest import compute_code_digest
from mint_ros.campaign.result import RESULT_FILE, Result
from mint_ros.campaign.score import read_building_trajectory, score_run
from mint_ros.campaign.sweep import MissionSpec
from mint_ros.sim.buildings.scenario_plot import draw_scenario
from mint_ros.sim.scenario import save_scenario


def run_and_score_mission(mission: MissionSpec, expected_digest: str | None = None) -> dict[str, bytes]:
    """Return the run directory's files, keyed by relative path. This machine's code must have `expected_digest`."""
    if expected_digest not in (None, compute_code_digest()):
        raise RuntimeError(
            f"code digest is {compute_code_digest()}, expected {expected_digest}. "
            f"Install the same mint_ros on every node"
        )
    with tempfile.TemporaryDirectory(prefix="mint-mission-") as temporary_name:
        directory, log = Path(temporary_name), io.StringIO()
        try:
            with redirect_stdout(log):
                start_cpu_s = time.process_time()
                lockstep.run_mission(mission.scenario, mission.settings.model_copy(update={"out": directory}))
                cpu_s = round(time.process_time() - start_cpu_s, 3)
            score = score_run(mission.scenario, directory, mission.settings.radius_m)
            result = Result.from_mission(mission, score=score, cpu_s=cpu_s)
        except Exception:  # the mission's partial output is returned too, for debugging
            result = Result.from_mission(mission, error=traceback.format_exc())
        if result.failures:
            save_scenario(mission.scenario, directory / "scenario.yaml")
            trajectory = read_building_trajectory(mission.scenario, directory)[:, 1:] if result.score else None
            draw_scenario(mission.scenario, directory / "truth.png", trajectory)
        (directory / "log.txt").write_text(log.getvalue().replace(f"{directory}/", ""), encoding="utf-8")
        (directory / RESULT_FILE).write_text(result.model_dump_json(indent=2), encoding="utf-8")
        return {
            path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
        }
