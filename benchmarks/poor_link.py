"""Flies a mission between two network namespaces, over a slow, lossy link. See docs/network.md.

It needs root, and Debian's iproute2, vde-switch and vde-wirefilter. The ground side is the console's own ROS link,
without its window: it arms the drone, and says "can't tell" to each question.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mint_ros.nodes import environment, interfaces

MINT_ROS = [sys.executable, "-m", "mint_ros.cli"]
ADDRESSES = {"drone": "192.0.2.1", "ground": "192.0.2.2"}
TIMEOUT_S = 240


@contextlib.contextmanager
def start_process(*command: object, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([str(argument) for argument in command], stdin=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def create_network_namespaces(
    socket_directory: Path, kbps: int, delay_ms: int, loss_percent: float
) -> Iterator[dict[str, list[str]]]:
    """Yield each side's command prefix for its namespace. The sides share no memory and have no other network."""
    namespaces = {side: f"mint_{side}_{os.getpid()}" for side in ADDRESSES}

    def run_ip_command(line: str) -> None:
        subprocess.run(["ip", *line.split()], check=True)

    with contextlib.ExitStack() as stack:
        for namespace in namespaces.values():
            run_ip_command(f"netns add {namespace}")
            stack.callback(run_ip_command, f"netns delete {namespace}")
        exec_prefix, quiet_options = ["ip", "netns", "exec", namespaces["drone"]], {"stdout": subprocess.DEVNULL}
        stack.enter_context(
            start_process(
                *exec_prefix,
                "vde_switch",
                "--hub",
                "--tap",
                "drone",
                "--sock",
                socket_directory / "hub",
                **quiet_options,
            )
        )
        time.sleep(2)
        impairment_flags = ["-d", f"{delay_ms}+{delay_ms // 4}", "-l", loss_percent]
        stack.enter_context(
            start_process(
                *exec_prefix,
                "wirefilter",
                "-v",
                f"{socket_directory / 'hub'}:tap://ground",
                *impairment_flags,
                **quiet_options,
            )
        )
        time.sleep(2)
        run_ip_command(f"-n {namespaces['drone']} link set ground netns {namespaces['ground']}")
        for side, namespace in namespaces.items():
            for line in ("link set lo up", f"address add {ADDRESSES[side]}/30 dev {side}", f"link set {side} up"):
                run_ip_command(f"-n {namespace} {line}")
            run_ip_command(
                f"netns exec {namespace} tc qdisc add dev {side} root tbf rate {kbps}kbit burst 32kb latency 200ms"
            )
        private_shm_prefix = ["sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
        yield {side: ["ip", "netns", "exec", namespace, *private_shm_prefix] for side, namespace in namespaces.items()}


def run_ground_station() -> None:
    os.environ.update(environment.get_middleware_variables())
    interfaces.load_messages()
    from mint_ros.elicit.messages import Answer, Query, QueryState, Reply
    from mint_ros.messages import Phase, Status
    from mint_ros.nodes.console_interface import VideoFrame
    from mint_ros.nodes.console_link import ConsoleLink
    from mint_ros.nodes.ground_station import decompress_streams

    def read_received_bytes() -> int:
        return int(Path("/sys/class/net/ground/statistics/rx_bytes").read_text())

    deadline, counts, answered_at, round_trips, expired_count, status = (
        time.monotonic() + TIMEOUT_S,
        Counter(),
        {},
        [],
        0,
        None,
    )
    with decompress_streams("/") as arguments, contextlib.closing(ConsoleLink(arguments)) as link:
        link.start_receiving(lambda: None)
        while subprocess.run([*MINT_ROS, "arm"]).returncode and time.monotonic() < deadline:
            pass
        start_s = last_received_s = now = time.monotonic()
        bytes_before = read_received_bytes()
        while not (status and status.phase is Phase.LANDED) and (now := time.monotonic()) < min(
            deadline, last_received_s + 15
        ):
            time.sleep(0.02)
            for message in link.drain_messages():
                last_received_s = now
                counts[message.camera if isinstance(message, VideoFrame) else type(message).__name__] += 1
                status = message if isinstance(message, Status) else status
                if isinstance(message, Query) and message.state is QueryState.OPEN and message.id not in answered_at:
                    answered_at[message.id] = now
                    link.send_message(Answer(message.id, Reply.UNSURE))
                elif isinstance(message, Query) and message.state is QueryState.ANSWERED:
                    round_trips.append(now - answered_at.get(message.id, now))
                elif isinstance(message, Query) and message.state is QueryState.EXPIRED:
                    expired_count += 1
    duration_s = max(last_received_s - start_s, 1e-9)
    result = {
        "seconds": round(duration_s),
        "last_phase": status and status.phase.value,
        "people": status and len(status.people),
        "kbps": round((read_received_bytes() - bytes_before) / 125 / duration_s),
        "per_second": {name: round(count / duration_s, 2) for name, count in counts.items()},
        "questions": {"shown": len(answered_at), "answered": len(round_trips), "expired": expired_count},
        "answer_round_trip_s": round_trips
        and [round(statistic(round_trips), 2) for statistic in (statistics.median, max)],
    }
    print(json.dumps(result, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="config/warehouse.yaml")
    parser.add_argument("--kbps", type=int, default=4000)
    parser.add_argument("--delay-ms", type=int, default=40, help="each way")
    parser.add_argument("--loss-percent", type=float, default=2.0, help="each way")
    parser.add_argument("--ground", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.ground:
        return run_ground_station()
    os.environ |= {"ROS_DOMAIN_ID": "7", environment.DISCOVERY_RANGE: "SUBNET"}
    with (
        tempfile.TemporaryDirectory() as socket_directory,
        create_network_namespaces(
            Path(socket_directory), options.kbps, options.delay_ms, options.loss_percent
        ) as command_prefixes,
    ):
        flags = [
            "--operator=terminal",
            "--autopilot=px4",
            "--detector=thermal",
            "--strategy=ask-all",
            "--video-kbps=400",
            "--stop-at-count",
            "--no-splats",
        ]
        with start_process(
            *command_prefixes["drone"],
            *MINT_ROS,
            "fly",
            options.scenario,
            *flags,
            f"--out={socket_directory}/run",
            stdout=sys.stderr,
        ):
            subprocess.run([*command_prefixes["ground"], sys.executable, __file__, "--ground"], check=True)


if __name__ == "__main__":
    main()
