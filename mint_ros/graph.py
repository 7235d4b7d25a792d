"""The nodes of a mission. `ros2 launch`, `mint-ros fly` and lockstep runs all read this one list."""

import pkgutil
from dataclasses import dataclass, replace
from typing import Any

from mint_ros.component import Component
from mint_ros.core import node_names
from mint_ros.core.plugins import PluginRole
from mint_ros.elicit.operators import OPERATOR_PROFILES
from mint_ros.messages import Frame
from mint_ros.mission.operator_plugin import Operator, OperatorComponent
from mint_ros.platforms.factory import load_vehicle_class
from mint_ros.settings import HUMAN_OPERATORS, Settings

OPERATOR_ROLE = PluginRole(
    "operator",
    "mint_ros.operators",
    Operator,
    ("brief", "settings"),
    built_ins=dict.fromkeys(OPERATOR_PROFILES, "mint_ros.sim.operators:ScriptedOperator"),
    reserved_names=HUMAN_OPERATORS,
)


@dataclass(frozen=True)
class NodeSpec:
    """One node, and the component that it runs."""

    name: str
    component: str  # module:Class or module:function, imported only by the process that runs it
    uses_ground_truth: bool = False  # it is built from the scenario; other nodes get only the brief
    max_lag_s: float = 0.5  # maximum time that the simulator may advance past this node's due step
    essential: bool = False  # the mission ends when it exits; other nodes are restarted
    threads: int = 1  # for BLAS, OpenMP, OpenCV and numba

    def build_component(self, source: Any, settings: Settings, *, restore_state: bool = True) -> Component:
        """Construct the component. `source` is the Scenario if `uses_ground_truth`, and otherwise the Brief.

        With `settings.resume` and `restore_state`, the previous flight's messages are replayed to the component.
        """
        component = pkgutil.resolve_name(self.component)(source, settings)
        if restore_state and settings.resume and not self.uses_ground_truth:
            from mint_ros.nodes.mission_log.replay import resume_component  # needs mint_msgs

            resume_component(component, source, settings)
        return component


SIMULATOR = NodeSpec(
    node_names.SIMULATOR, "mint_ros.sim.factory:create_simulator", uses_ground_truth=True, essential=True
)
CAMERA = NodeSpec(node_names.CAMERA, "mint_ros.nodes.onboard.camera_downsampler:CameraDownsampler")
VEHICLE = NodeSpec(node_names.VEHICLE, "mint_ros.platforms.factory:create_vehicle", max_lag_s=0.0, essential=True)
VIDEO = NodeSpec(node_names.VIDEO, "mint_ros.nodes.onboard.video:VideoEncoder")
PERCEPTION = NodeSpec(
    node_names.PERCEPTION, "mint_ros.mission.perception_component:Perception", max_lag_s=0.2, threads=2
)
PLANNER = NodeSpec(node_names.PLANNER, "mint_ros.mission.executive:MissionExecutive")
MINT = NodeSpec(node_names.MINT, "mint_ros.mission.elicitation_component:ElicitationComponent")
OPERATOR = NodeSpec(node_names.OPERATOR, "mint_ros.graph:create_operator")
FLIGHT = NodeSpec(node_names.FLIGHT, "mint_ros.flight.controller:FlightController", max_lag_s=0.0)
RECORDER = NodeSpec(node_names.RECORDER, "mint_ros.mission.recorder:Recorder")
SPLATS = NodeSpec(node_names.SPLATS, "mint_ros.perception.splats.component:SplatMapper", max_lag_s=1.0)
# In data flow order
NODE_SPECS = (SIMULATOR, CAMERA, VEHICLE, VIDEO, PERCEPTION, PLANNER, MINT, OPERATOR, FLIGHT, RECORDER, SPLATS)

# Also writes mission.mcap and report.html
MISSION_LOG_RECORDER = replace(RECORDER, component="mint_ros.nodes.mission_log.log_recorder:MissionLogRecorder")
TERMINAL_OPERATOR = replace(OPERATOR, component="mint_ros.graph:create_terminal_operator")
CONSOLE = replace(OPERATOR, component="")  # a program of its own, since Qt needs the main thread


def get_node_specs(settings: Settings) -> tuple[NodeSpec, ...]:
    """Return the specs of a mission's nodes, in data flow order."""
    is_real = settings.sim == "none"
    is_enabled = {
        SIMULATOR: not is_real,
        CAMERA: is_real and Frame not in load_vehicle_class(settings).says,
        VEHICLE: is_real or settings.autopilot != "none",
        VIDEO: settings.video_kbps > 0,
        SPLATS: settings.splats,
    }
    return tuple(get_node_spec(spec.name, settings) for spec in NODE_SPECS if is_enabled.get(spec, True))


def get_node_spec(name: str, settings: Settings) -> NodeSpec:
    """Return the spec of the node `name`. It imports no other node's plugin, and hence no ground truth."""
    if name == RECORDER.name and (settings.journal or settings.resume):
        return MISSION_LOG_RECORDER
    if name == OPERATOR.name and settings.has_human_operator:
        return CONSOLE if settings.operator == "console" else TERMINAL_OPERATOR
    if name == OPERATOR.name:
        return replace(OPERATOR, uses_ground_truth=OPERATOR_ROLE.load_class(settings.operator).uses_ground_truth)
    return next(spec for spec in NODE_SPECS if spec.name == name)


def create_terminal_operator(_: object, settings: Settings) -> Component:
    """Return the operator at the terminal, which saves each query's image in the run directory."""
    return pkgutil.resolve_name("mint_ros.elicit.terminal:TerminalOperator")(settings.out)


def create_operator(source: Any, settings: Settings) -> Component:
    """Create the operator node's component, from the Scenario or the Brief as the plugin declares."""
    return OperatorComponent(OPERATOR_ROLE.load_class(settings.operator)(source, settings))


def check_plugins(settings: Settings) -> None:
    """Raise InputError if the strategy, detector, planner, operator or platform is unknown or incomplete."""
    # Imported late, since every node's process imports this module.
    from mint_ros.elicit.strategies import load_strategy
    from mint_ros.perception.detectors import check_detector
    from mint_ros.planning.planners import check_planner
    from mint_ros.platforms.plugin import check_platform

    load_strategy(settings.strategy)
    check_detector(settings)
    check_planner(settings)
    if not settings.has_human_operator:
        OPERATOR_ROLE.load_class(settings.operator)
    check_platform(settings)
