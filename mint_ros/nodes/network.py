"""Restrict a mission's nodes to the loopback interface, unless the user sets a discovery range."""

import os
import subprocess
import sys

from mint_ros.core.share import get_share_directory
from mint_ros.errors import InputError
from mint_ros.nodes.environment import DDS_PROFILE, DISCOVERY_RANGE, get_middleware_variables

DISCOVERY_RANGES = ("LOCALHOST", "SUBNET", "SYSTEM_DEFAULT")
SECURITY = "ROS_SECURITY_ENABLE"
SECURITY_CHECK_SCRIPT = """
try:
    import rclpy
    rclpy.init()
    rclpy.create_node("security_check")
except Exception as error:
    print(str(error).split(", at /")[0])
"""


def check_network() -> None:
    """Raise InputError if the requested discovery range or DDS security would not take effect."""
    if (discovery_range := os.environ.get(DISCOVERY_RANGE, DISCOVERY_RANGES[0])) not in DISCOVERY_RANGES:
        raise InputError(
            f"{DISCOVERY_RANGE} is {discovery_range!r}. Set it to one of {', '.join(DISCOVERY_RANGES)}, or unset it"
        )
    if (security := os.environ.get(SECURITY) or "false") == "false":
        return
    # With any other spelling, or without Enforce and with a key missing, ROS 2 runs unprotected.
    if (security, os.environ.get("ROS_SECURITY_STRATEGY")) != ("true", "Enforce"):
        raise InputError(
            f"{SECURITY} is {security!r}. Set it to true and ROS_SECURITY_STRATEGY to Enforce, or unset it"
        )
    command = [sys.executable, "-P", "-c", SECURITY_CHECK_SCRIPT]
    result = subprocess.run(command, env=os.environ | get_middleware_variables(), capture_output=True, text=True)
    if error_message := " ".join(result.stdout.split()):
        raise InputError(f"{SECURITY}: ROS 2 cannot make a secure node ({error_message}). See docs/network.md")


def get_loopback_variables() -> dict[str, str]:
    """Return the variables that bind a node to 127.0.0.1, or none if the user set a range, a profile or a middleware.

    The range LOCALHOST is not enough: the node still listens on every interface, and answers unicast discovery from
    other hosts. Fast DDS adds that transport regardless of the profile, unless the range is SYSTEM_DEFAULT.
    """
    config_directory = get_share_directory() / "config"
    has_custom_profile = os.environ.get(DDS_PROFILE, str(config_directory / "fastdds.xml")) != str(
        config_directory / "fastdds.xml"
    )
    uses_fast_dds = "fastrtps" in (os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp")
    if os.environ.get(DISCOVERY_RANGE, "LOCALHOST") != "LOCALHOST" or has_custom_profile or not uses_fast_dds:
        return {}
    return {DISCOVERY_RANGE: "SYSTEM_DEFAULT", DDS_PROFILE: str(config_directory / "fastdds_loopback.xml")}
