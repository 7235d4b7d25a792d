"""The longest gap between setpoints in a real-time mission on two cores, with everything running.

python benchmarks/setpoint_gap.py OUT --llm-model local --llm-url http://127.0.0.1:8080/v1 [other options of fly]

Gaps are between the wall-clock stamps that DDS puts on `cmd_vel` as it is sent, while the drone is off the ground.
It also gives the processor time that each of the mission's processes, and the model's server, took meanwhile.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import domain_coordinator
import numpy as np
import psutil

from mint_ros.campaign.safety_faults import GROUND_M
from mint_ros.campaign.score import read_ground_truth
from mint_ros.core.share import get_share_directory
from mint_ros.nodes import environment, interfaces
from mint_ros.planning.planner_client import read_proposal_counts

MAX_GAP_S = 0.25


def read_cpu_times(mission: subprocess.Popen) -> dict[str, float]:
    """Return the cumulative CPU seconds of each node, of the splat node's worker, and of any llama.cpp server."""
    cpu_times = {}
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(mission.pid).children(recursive=True):
            if not (arguments := process.cmdline()):  # the process has just exited
                continue
            *_, module, name = arguments[:5]
            cpu_times["splat fitting" if module.endswith("worker") else name] = sum(process.cpu_times()[:2])
        servers = [candidate for candidate in psutil.process_iter(["name"]) if candidate.info["name"] == "llama-server"]
        cpu_times["llama-server"] = sum(sum(candidate.cpu_times()[:2]) for candidate in servers)
    return cpu_times


def record_setpoints(mission: subprocess.Popen) -> tuple[np.ndarray, list[tuple[float, dict[str, float]]]]:
    """Return the (n, 2) mission and wall-clock time in s of each setpoint, and `read_cpu_times` sampled each second."""
    import rclpy
    from geometry_msgs.msg import TwistStamped

    from mint_ros.nodes.message_conversion import to_seconds

    rclpy.init()
    node, stamps = rclpy.create_node("gap_listener"), []
    node.create_subscription(
        TwistStamped,
        "cmd_vel",
        lambda message, info: stamps.append((to_seconds(message.header.stamp), info["source_timestamp"] / 1e9)),
        1000,
    )
    usage, next_sample_s = [], 0.0
    while mission.poll() is None:
        rclpy.spin_once(node, timeout_sec=0.2)
        if stamps and time.monotonic() > next_sample_s:
            usage.append((stamps[-1][0], read_cpu_times(mission)))
            next_sample_s = time.monotonic() + 1.0
    return np.array(stamps), usage


def main() -> int:
    output_directory, options = Path(sys.argv[1]), sys.argv[2:]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    scenario_path, load_average = get_share_directory() / "config" / "warehouse.yaml", os.getloadavg()[0]
    with domain_coordinator.domain_id() as domain_id:
        os.environ["ROS_DOMAIN_ID"] = str(domain_id)
        command = [
            sys.executable,
            "-m",
            "mint_ros.cli",
            "fly",
            scenario_path,
            "--real-time",
            "--planner",
            "llm",
            "--out",
            output_directory,
        ]
        stamps, usage = record_setpoints(subprocess.Popen([*command, *options]))
    ground_truth = read_ground_truth(output_directory)
    airborne_times = ground_truth[ground_truth[:, 3] > GROUND_M, 0]
    gaps = np.diff(stamps[(airborne_times[0] <= stamps[:, 0]) & (stamps[:, 0] <= airborne_times[-1]), 1])
    median, p99, maximum = 1000 * np.quantile(gaps, (0.5, 0.99, 1))
    print(f"{len(gaps)} gaps in {gaps.sum():.0f} s: median {median:.0f} ms, 99% {p99:.0f} ms, most {maximum:.0f} ms")
    first, *_, last = (seconds for t, seconds in usage if airborne_times[0] <= t < airborne_times[-1] - 1)
    print("Processor seconds:", ", ".join(f"{name} {last[name] - first.get(name, 0):.1f}" for name in last))
    print(
        f"Flown meanwhile: {airborne_times[-1] - airborne_times[0]:.0f} s. Load average beforehand: {load_average:.1f}"
    )
    print(f"The model's replies: {dict(read_proposal_counts(output_directory))}")
    return int(gaps.max() >= MAX_GAP_S)


if __name__ == "__main__":
    sys.exit(main())
