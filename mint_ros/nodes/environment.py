"""The environment variables and the namespace that a mission's nodes run in."""

import os
import re

from mint_ros.core.share import get_share_directory
from mint_ros.errors import InputError

SUPERVISOR = "MINT_ROS_SUPERVISOR"
# Sourcing ROS 2 sets ROS_AUTOMATIC_DISCOVERY_RANGE to SUBNET, so that variable does not reflect the user's choice.
DISCOVERY_RANGE = "MINT_ROS_DISCOVERY_RANGE"
DDS_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
MAX_DOMAIN_ID = 232


def get_middleware_variables() -> dict[str, str]:
    """Return the DDS variables.

    Discovery defaults to localhost, since any participant can send answers and commands.
    """
    return {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": os.environ.get(DISCOVERY_RANGE, "LOCALHOST"),
        DDS_PROFILE: os.environ.get(DDS_PROFILE, str(get_share_directory() / "config" / "fastdds.xml")),
    }


def get_node_variables(thread_count: int) -> dict[str, str]:
    """Return a node's variables.

    They limit each library's thread pool, which would otherwise oversubscribe the cores.
    """
    limits = dict.fromkeys(THREAD_LIMITS, str(thread_count)) | {
        "OPENBLAS_NUM_THREADS": "1",
        "OPENCV_FOR_THREADS_NUM": "1",
    }
    return limits | {"PYTHONUNBUFFERED": "1"}


def check_domain_id() -> None:
    """Raise InputError if ROS_DOMAIN_ID is invalid, which would make every node fail."""
    domain_id = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not (domain_id.isdecimal() and int(domain_id) <= MAX_DOMAIN_ID):
        raise InputError(f"ROS_DOMAIN_ID is {domain_id!r}. Set it to a number from 0 to {MAX_DOMAIN_ID}, or unset it")


def normalize_namespace(namespace: str) -> str:
    """Return `namespace` in its absolute form, or raise InputError if it is invalid."""
    absolute_namespace = "/" + namespace.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_][A-Za-z0-9_]*)+", absolute_namespace):
        raise InputError(f"namespace is {namespace!r}. Use letters, digits and underscores, starting with a letter")
    return absolute_namespace
