"""A simulated search-and-rescue mission: ros2 launch mint_ros warehouse_rescue.launch.py operator:=terminal"""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node

from mint_ros import console, graph
from mint_ros.bringup.display import has_display
from mint_ros.bringup.preflight import LaunchConfig, prepare_launch
from mint_ros.bringup.supervisor import ExitAction, RestartPolicy
from mint_ros.core.options import describe_field
from mint_ros.nodes.shutdown_signal import SHUTDOWN_GRACE_S
from mint_ros.settings import Settings, parse_settings


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments. An empty argument takes the default stated in its description."""
    arguments = {
        "scenario": "a scenario file (default: the paper's warehouse)",
        "brief": "a file from `mint-ros incident` (default: the scenario's own brief)",
        "namespace": "the ROS namespace of the nodes",
        **{name: describe_field(field) for name, field in Settings.model_fields.items()},
    }
    arguments["operator"] += "; where there is a display, the default is console"
    declarations = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in arguments.items()]
    return LaunchDescription([*declarations, OpaqueFunction(function=start_mission)])


def start_mission(context: LaunchContext) -> list[Action]:
    """Validate the arguments, create the output directory and start the nodes."""
    launch_arguments = context.launch_configurations
    defaults = {"operator": "console"} if has_display() else {}
    values = defaults | {name: launch_arguments[name] for name in Settings.model_fields if launch_arguments[name]}
    settings = parse_settings(values, "the launch arguments")
    scenario, brief = (
        Path(launch_arguments[name]) if launch_arguments[name] else None for name in ("scenario", "brief")
    )
    launch_config = prepare_launch(
        scenario,
        settings,
        launch_arguments["namespace"],
        has_stdin=False,
        brief_file=brief,
        console_module=console.__name__,
    )
    actions: list[Action] = [LogInfo(msg=f"Run directory: {launch_config.settings.out}")]
    if settings.operator == "terminal":
        actions.append(
            LogInfo(msg=f"To answer, run in another terminal: mint-ros answer --namespace {launch_config.namespace}")
        )
    restart_policy = RestartPolicy()
    return actions + [make_node_action(launch_config, node, restart_policy) for node in launch_config.nodes]


def make_node_action(launch_config: LaunchConfig, node: graph.NodeSpec, restart_policy: RestartPolicy) -> Node:
    """Return the launch action that runs one node, and applies `restart_policy` when it exits."""

    def handle_exit(event: ProcessExited, context: LaunchContext) -> Action | None:
        exit_action = (
            ExitAction.CONTINUE if context.is_shutdown else restart_policy.select_action(node, event.returncode)
        )
        if exit_action is ExitAction.END_MISSION:
            return Shutdown(reason=f"the {node.name} node has exited")
        return make_node_action(launch_config, node, restart_policy) if exit_action is ExitAction.RESTART else None

    executable, *arguments = launch_config.build_command(node)
    return Node(
        executable=executable,
        arguments=arguments,
        exec_name=node.name,
        name=node.name,
        namespace=launch_config.namespace,
        parameters=[launch_config.parameter_file],
        additional_env=launch_config.build_environment(node),
        output="screen",
        sigterm_timeout=str(SHUTDOWN_GRACE_S),
        on_exit=handle_exit,
    )
