"""A real drone, with no simulator: ros2 launch mint_ros vehicle.launch.py autopilot:=px4 vehicle:=... brief:=...

It takes the other arguments of warehouse_rescue.launch.py too. Nothing arms until the operator says so.
"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription

MISSION_LAUNCH_FILE = Path(__file__).with_name("warehouse_rescue.launch.py")


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments. The first three have no default, since a wrong default is unsafe on a real drone."""
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "autopilot",
                description="its firmware, or none with a platform plugin",
                choices=["px4", "ardupilot", "none"],
            ),
            DeclareLaunchArgument("vehicle", description="a vehicle file, like config/vehicles/d455.yaml"),
            DeclareLaunchArgument("brief", description="a mission file, like config/vehicles/mission.yaml"),
            DeclareLaunchArgument("operator", default_value="terminal", description="terminal, or console on board"),
            DeclareLaunchArgument("video_kbps", default_value="400", description="compressed video for the ground"),
            IncludeLaunchDescription(str(MISSION_LAUNCH_FILE), launch_arguments=[("sim", "none")]),
        ]
    )
