"""Validate the network settings, and the compatibility of simulator, autopilot and vehicle file, before launch."""

import importlib.util
from pathlib import Path

from mint_ros import graph
from mint_ros.core.vehicle import load_vehicle
from mint_ros.errors import InputError
from mint_ros.nodes.network import check_network
from mint_ros.perception.detectors import get_required_camera
from mint_ros.settings import AUTO_PLATFORM, HUMAN_OPERATORS, Settings


def check_hardware(settings: Settings, brief_file: Path | None) -> None:
    """Raise InputError if the network, `sim`, `autopilot`, `vehicle` or `brief_file` is invalid or incompatible."""
    check_network()
    vehicle = load_vehicle(settings.vehicle) if settings.vehicle else None
    if settings.autopilot != "none" and not importlib.util.find_spec("pymavlink"):
        raise InputError("autopilot: pymavlink is missing. Install mint_ros with the pip extra `vehicle`")
    if settings.sim == "isaac":
        if settings.autopilot != "none":
            raise InputError("autopilot: only MuJoCo has a MAVLink endpoint. Leave it out, or set `sim` to mujoco")
        from mint_ros.sim.isaac_process import check_installation

        check_installation()
    if settings.sim != "none":
        return
    if brief_file is None:
        raise InputError("brief: a real drone needs one. Run `mint-ros incident`, or edit config/vehicles/mission.yaml")
    if settings.autopilot == "none" and settings.platform == AUTO_PLATFORM:
        raise InputError("autopilot: a real drone needs one. Set it to px4 or ardupilot")
    if vehicle is None:
        raise InputError("vehicle: a real drone needs a vehicle file. Copy and edit config/vehicles/d455.yaml")
    if graph.get_node_spec(graph.OPERATOR.name, settings).uses_ground_truth:
        raise InputError(f"operator: a real drone needs a person. Set it to {' or '.join(HUMAN_OPERATORS)}")
    required_camera = get_required_camera(settings.detector)
    if getattr(vehicle.cameras, required_camera) is None:
        raise InputError(
            f"{settings.vehicle}: cameras.{required_camera}: the {settings.detector} detector needs it; add it"
        )
