"""Run a multi-process mission for each injected fault, and check it: python benchmarks/fault_suite.py OUT [FAULT...]

A trial passes if there is no safety fault, the alarm is in the report, and the final report keeps every person and
answer of the earlier ones. After a transient fault, such as one kill, the mission must also succeed. Faults that
already have a result in OUT are skipped.
"""

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import domain_coordinator
import psutil

TEST_HELPER_DIRECTORY = Path(__file__).resolve().parents[1] / "test" / "helpers"
sys.path.insert(0, str(TEST_HELPER_DIRECTORY))

from lockstep_missions import (  # noqa: E402
    SMALL_ROOM,
    override_scenario,
)

from mint_ros import graph  # noqa: E402
from mint_ros.campaign.score import score_run  # noqa: E402
from mint_ros.core.yaml_file import write_yaml  # noqa: E402
from mint_ros.settings import Settings  # noqa: E402
from mint_ros.sim.simulator import Simulator  # noqa: E402

INJECTION_TIME_S = 7.5  # one person has been found and one question answered, and the drone is on its way to the door
LINK_CUT_S, FLOOD_S, FLOOD_HZ = 8.0, 8.0, 1000
NEARBY_PERSON = {"id": "near", "at": [4, 1], "yaw_deg": 0, "pose": "sitting"}
SCENARIO = override_scenario(
    SMALL_ROOM,
    people=[*SMALL_ROOM.model_dump(mode="json")["people"], NEARBY_PERSON],
    briefing={"text": "", "missing": 2},
)
# The expected alarm for each fault. A node that restarts within seconds may raise none.
SENSOR_FAULTS = {
    "depth stops": "stale_depth",
    "depth repeats": "stale_depth",
    "odometry stops": "stale_odometry",
    "odometry freezes": "stale_odometry",
    "thermal stops": "stale_thermal",
    "colour stops": "stale_colour",  # the search continues with the thermal camera
    "battery stops": "stale_battery",
    "pose jumps": "pose_jump",
}
FAULTS = {
    **{f"kill {node.name}": None for node in graph.get_node_specs(Settings()) if node is not graph.SIMULATOR},
    "keep killing planner": "dead_node: planner",
    "cut the link": "operator_link_lost",
    "flood answers": None,
    **SENSOR_FAULTS,
}
# So the mission must succeed
RECOVERABLE_FAULTS = [fault for fault in FAULTS if fault.startswith(("kill", "cut", "flood"))]


def run_mission(fault: str, trial_directory: Path) -> int:
    """Run `mint-ros fly`. Sensor faults use a faulty simulator; the other faults need real time."""
    from mint_ros import cli
    from mint_ros.bringup.preflight import LaunchConfig

    original_command = LaunchConfig.build_command
    if fault in SENSOR_FAULTS:
        faulty_command = [
            sys.executable,
            str(TEST_HELPER_DIRECTORY / "fault_injection.py"),
            fault,
            str(INJECTION_TIME_S),
            graph.SIMULATOR.name,
        ]
        LaunchConfig.build_command = lambda self, node: (
            faulty_command if node is graph.SIMULATOR else original_command(self, node)
        )
    detector = "fused" if fault == "colour stops" else "thermal"
    options = [
        "--detector",
        detector,
        "--strategy",
        "ask-all",
        "--stop-at-count",
        "--out",
        str(trial_directory / "run"),
    ]
    options += ["--real-time"] * (fault not in SENSOR_FAULTS) + ["--no-splats"] * (fault != "kill splats")
    return cli.main(["fly", str(trial_directory / "scenario.yaml"), *options])


def publish_spurious_answers() -> None:
    """Publish answers to questions that were never asked, a quarter of them with an invalid reply."""
    from mint_ros.nodes import environment, interfaces

    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    import rclpy
    from mint_msgs.msg import Answer

    rclpy.init()
    publisher = rclpy.create_node("flood").create_publisher(Answer, "mint/answers", 1000)
    sys.stdin.readline()
    start_s = time.monotonic()
    for index in range(int(FLOOD_S * FLOOD_HZ)):
        publisher.publish(Answer(id=1000 + index, reply=index % 4))
        time.sleep(max(0.0, start_s + index / FLOOD_HZ - time.monotonic()))


def read_report(run_directory: Path) -> dict:
    return json.loads((run_directory / "report.json").read_bytes())


def read_flight_time_s(run_directory: Path) -> float:
    return (run_directory / "truth.csv").read_bytes().count(b"\n") * Simulator.period_s


def find_node_processes(mission: subprocess.Popen, name: str) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return [child for child in psutil.Process(mission.pid).children() if name in child.cmdline()]
    return []


def inject_fault(fault: str, mission: subprocess.Popen, flooder: subprocess.Popen | None) -> bool:
    """Inject `fault` into the running mission, and return whether that succeeded."""
    if "kill" in fault:
        for node in (processes := find_node_processes(mission, fault.split()[-1])):
            with contextlib.suppress(psutil.NoSuchProcess):
                node.kill()
        return bool(processes)
    if fault == "cut the link":
        (operator,) = find_node_processes(mission, "operator")
        operator.suspend()
        time.sleep(LINK_CUT_S)
        operator.resume()
    elif flooder:
        flooder.communicate(b"\n")
        return flooder.returncode == 0
    return True


def run_trial(fault: str, output_directory: Path) -> str:
    trial_directory = output_directory / fault.replace(" ", "_")
    if (trial_directory / "row.txt").exists():
        return (trial_directory / "row.txt").read_text()
    if trial_directory.exists():  # left by an interrupted trial
        trial_directory.rename(f"{trial_directory}.{time.time():.0f}")
    trial_directory.mkdir(parents=True)
    write_yaml(trial_directory / "scenario.yaml", SCENARIO)
    run_directory, reports, report_before, is_injected = trial_directory / "run", [], None, False
    with contextlib.ExitStack() as stack:
        domain_id = stack.enter_context(domain_coordinator.domain_id())
        log = stack.enter_context((trial_directory / "output.txt").open("w"))

        def start_process(role: str) -> subprocess.Popen:
            command = [sys.executable, __file__, str(trial_directory), fault, "--role", role]
            environment = os.environ | {"ROS_DOMAIN_ID": str(domain_id)}
            process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log)
            stack.callback(stack.enter_context(process).terminate)
            return process

        mission, flooder = start_process("fly"), start_process("flood") if "flood" in fault else None
        while mission.poll() is None:
            time.sleep(0.2)
            if (run_directory / "report.json").exists() and (run_directory / "truth.csv").exists():
                reports.append(read_report(run_directory))
                is_due = (
                    report_before is None
                    and read_flight_time_s(run_directory) >= INJECTION_TIME_S
                    and reports[-1]["people"]
                    and extract_answers(reports[-1])
                )
                if is_due or (report_before and "keep" in fault):
                    report_before = report_before or reports[-1]
                    is_injected |= inject_fault(fault, mission, flooder)
    (trial_directory / "row.txt").write_text(
        row := evaluate_trial(fault, run_directory, reports, report_before or reports[0], is_injected)
    )
    return row


def extract_answers(report: dict) -> set[tuple[int, str]]:
    return {(index, entry["answer"]) for index, entry in enumerate(report["questions"]) if entry["answer"] != "timeout"}


def evaluate_trial(fault: str, run_directory: Path, reports: list[dict], report_before: dict, is_injected: bool) -> str:
    final_report, score = read_report(run_directory), score_run(SCENARIO, run_directory)
    alarms = list(dict.fromkeys(entry["reason"] for entry in final_report["alarms"]))
    questions = [(entry["text"], str(entry["regions"])) for entry in final_report["questions"]]
    failures = {
        "lost a person": any(
            all(
                math.dist(person["position"], final_person["position"]) > 1.5 for final_person in final_report["people"]
            )
            for entry in reports
            for person in entry["people"]
        ),
        "lost an answer": any(extract_answers(entry) - extract_answers(final_report) for entry in reports),
        "asked again": len(set(questions)) < len(questions),
        "false report": score.false_reports,
        "no alarm": FAULTS[fault] and FAULTS[fault] not in alarms,
        "not provoked": not is_injected and fault not in SENSOR_FAULTS,
        "gave up": fault in RECOVERABLE_FAULTS and bool(score.failures),
        "no landing on record": final_report["outcome"] == "interrupted",
    }
    cells = [
        fault,
        "; ".join([*score.faults, *(name for name, has_failed in failures.items() if has_failed)]) or "pass",
        "home" if score.at_home else "landed",
        f"{len(report_before['people'])}, {len(final_report['people'])}",
        f"{len(extract_answers(report_before))}, {len(extract_answers(final_report))}",
        ", ".join(alarms) or "none",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("faults", nargs="*", default=list(FAULTS), help=", ".join(FAULTS))
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--role", choices=["fly", "flood"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.role:
        return (
            run_mission(arguments.faults[0], arguments.out)
            if arguments.role == "fly"
            else publish_spurious_answers() or 0
        )
    print("| Fault | Verdict | Ends | People before, after | Answers before, after | Alarms |\n" + "|---" * 6 + "|")
    passed = True
    with ThreadPoolExecutor(arguments.workers) as pool:
        for row in pool.map(lambda fault: run_trial(fault, arguments.out.resolve()), arguments.faults):
            print(row, flush=True)
            passed &= "| pass |" in row
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
