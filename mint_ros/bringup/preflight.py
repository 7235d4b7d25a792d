"""Launch preparation: validate all input, create the output directory and write the nodes' parameters."""

import itertools
import json
import os
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mint_ros import graph
from mint_ros.bringup.display import check_display
from mint_ros.bringup.hardware_validation import check_hardware
from mint_ros.core.share import get_share_directory
from mint_ros.core.vehicle import load_vehicle
from mint_ros.errors import InputError
from mint_ros.llm.settings import read_api_key
from mint_ros.mission.brief import BRIEF_FILE, load_brief, save_brief
from mint_ros.nodes import environment, interfaces, network
from mint_ros.planning.site_prioritizer import load_site_prioritizer
from mint_ros.settings import Settings
from mint_ros.sim.scenario import load_scenario

PARAMETER_FILE = "parameters.yaml"
NO_THERMAL_WARNING = (
    "Heat is not sensed on this flight. Only flames that show in colour are kept away from, not hidden fire or hot "
    "air. Dense smoke is entered only on the order enter_smoke (in `mint-ros console`), and people are found by "
    "picture alone, from 4 m."
)
RUNS_DIRECTORY = Path("runs")
MIN_FREE_BYTES = 200e6  # for the mission log, the splats and the node logs
# A simulation that runs this long past the battery's end has lost a required node.
TIME_LIMIT_MARGIN_S = 60.0


@dataclass(frozen=True)
class LaunchConfig:
    """A validated mission configuration, whose nodes are ready to start."""

    settings: Settings
    nodes: tuple[graph.NodeSpec, ...]
    namespace: str
    console_module: str | None = None

    def build_command(self, node: graph.NodeSpec) -> list[str]:
        """Return the node's command line. The caller adds ROS arguments for name, namespace and `parameter_file`."""
        # -P keeps the working directory off the import path.
        module = self.console_module if node is graph.CONSOLE else "mint_ros.bringup"
        assert module
        return [sys.executable, "-P", "-m", module, node.name]

    @property
    def parameter_file(self) -> Path:
        """The ROS parameters of all nodes."""
        return self.settings.out / PARAMETER_FILE

    def build_environment(self, node: graph.NodeSpec) -> dict[str, str]:
        """Return the variables to add to the node's environment. The node stops when the calling process exits."""
        supervisor_variables = {environment.SUPERVISOR: str(os.getpid())}
        return environment.get_node_variables(node.threads) | network.get_loopback_variables() | supervisor_variables


def prepare_launch(
    scenario_file: Path | None,
    settings: Settings,
    namespace: str = "",
    *,
    has_stdin: bool = True,
    brief_file: Path | None = None,
    console_module: str | None = None,
) -> LaunchConfig:
    """Validate all input, then create the output directory and write the parameter file and the brief.

    `brief_file` replaces the scenario's brief. `console_module` is the executable module of the `console` operator,
    which is in a higher layer. Invalid input raises InputError before anything is written.
    """
    graph.check_plugins(settings)
    check_hardware(settings, brief_file)
    scenario_file = scenario_file or get_share_directory() / "config" / "warehouse.yaml"
    scenario = load_scenario(scenario_file)
    brief = load_brief(brief_file) if brief_file else scenario.brief
    if settings.llm_model:
        read_api_key(settings)
    load_site_prioritizer(settings.playbook, brief)
    if graph.CONSOLE in graph.get_node_specs(settings):
        check_display()
    namespace = environment.normalize_namespace(namespace)
    environment.check_domain_id()
    interfaces.load_messages()
    resumed_log = None
    if settings.resume:
        from mint_ros.nodes.mission_log.replay import ResumedLog  # needs mint_msgs

        resumed_log = ResumedLog(settings.resume, brief, settings.radius_m)
    check_disk_space(settings.out)

    output_directory = (
        create_output_directory(settings.out)
        if "out" in settings.model_fields_set
        else create_dated_directory(brief.name)
    )
    real_time = settings.real_time or settings.has_human_operator
    settings = settings.model_copy(update={"out": output_directory.resolve(), "real_time": real_time})
    if settings.vehicle:
        has_thermal = settings.thermal and (
            settings.sim != "none" or bool(load_vehicle(settings.vehicle).cameras.thermal)
        )
        settings = settings.model_copy(update={"vehicle": settings.vehicle.resolve(), "thermal": has_thermal})
    if not settings.thermal:
        print(NO_THERMAL_WARNING, file=sys.stderr, flush=True)
    nodes = tuple(node for node in graph.get_node_specs(settings) if has_stdin or node is not graph.TERMINAL_OPERATOR)
    launch_config = LaunchConfig(settings, nodes, namespace, console_module)
    parameters = _build_parameters(nodes, settings, scenario_file.resolve(), brief.battery_s + TIME_LIMIT_MARGIN_S)
    try:
        # Exclusive creation: of two missions started with the same empty directory, only one succeeds.
        with launch_config.parameter_file.open("x", encoding="utf-8") as file:
            json.dump(parameters, file, indent=2, ensure_ascii=False)  # JSON is YAML with every string quoted
        save_brief(brief, settings.out / BRIEF_FILE)
        if resumed_log:
            resumed_log.write_log(settings.out)
    except OSError as error:
        raise InputError(
            f"{output_directory}: cannot write ({error.strerror}). Set `out` to another directory"
        ) from None
    return launch_config


def check_disk_space(output_directory: Path) -> None:
    """Raise InputError if the file system of `output_directory`, which may not exist yet, is nearly full."""
    existing_path = next(
        path for path in (output_directory, *output_directory.absolute().parents) if os.path.exists(path)
    )
    if (free_bytes := shutil.disk_usage(existing_path).free) < MIN_FREE_BYTES:
        raise InputError(
            f"{existing_path}: its disk has {free_bytes / 1e6:.0f} MB free, "
            f"and a mission needs {MIN_FREE_BYTES / 1e6:.0f} MB. "
            "Free disk space, or set `out` to another directory"
        )


def create_output_directory(output_directory: Path) -> Path:
    """Create `output_directory`, or accept an empty one. An existing run is never overwritten."""
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        if any(output_directory.iterdir()):
            raise InputError(
                f"{output_directory}: is not empty, and is never overwritten. Set `out` to a new directory"
            )
    except OSError as error:
        raise InputError(
            f"{output_directory}: cannot create it ({error.strerror}). Set `out` to another directory"
        ) from None
    return output_directory


def create_dated_directory(name: str) -> Path:
    """Create a new timestamped directory under runs/."""
    stem = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{name}"
    names = itertools.chain([stem], (f"{stem}_{suffix}" for suffix in itertools.count(2)))
    return create_output_directory(
        next(RUNS_DIRECTORY / name for name in names if not (RUNS_DIRECTORY / name).exists())
    )


def _build_parameters(
    nodes: Sequence[graph.NodeSpec], settings: Settings, scenario_file: Path, time_limit_s: float
) -> dict[str, object]:
    """Return the contents of a ROS parameter file. Only nodes that use ground truth get the scenario's path."""
    shared_parameters = settings.model_dump(mode="json", exclude_none=True)
    shared_parameters |= {"brief": str(settings.out / BRIEF_FILE), "use_sim_time": True, "reliable_sensors": True}
    sections = {"/**": shared_parameters} | {
        f"/**/{node.name}": {"scenario": str(scenario_file)} for node in nodes if node.uses_ground_truth
    }
    if settings.sim == "none":
        wall_clock_parameters = {"use_sim_time": False, "started_s": time.monotonic()}
        sections |= {f"/**/{node.name}": wall_clock_parameters for node in (graph.VEHICLE, graph.CAMERA)}
    else:
        sections[f"/**/{graph.SIMULATOR.name}"] |= {
            "use_sim_time": False,
            "time_limit_s": time_limit_s,
            "max_lag_s": {node.name: node.max_lag_s for node in nodes if node is not graph.SIMULATOR},
        }
    return {pattern: {"ros__parameters": values} for pattern, values in sections.items()}
