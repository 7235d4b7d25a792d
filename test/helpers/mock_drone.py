"""Mocks the real hardware: python mock_drone.py AUTOPILOT OUTPUT_DIRECTORY

It flies in real time, and publishes as the drivers of config/vehicles/d455.yaml do: best-effort, with depth in
millimetres, stamped with the system time. It has no /clock. It writes truth.csv and vehicle.yaml to OUTPUT_DIRECTORY.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image

from mint_ros.core.share import get_share_directory
from mint_ros.core.vehicle import ThermalCamera, load_vehicle
from mint_ros.core.yaml_file import write_yaml
from mint_ros.messages import Frame, Picture, VisualOdometry
from mint_ros.nodes import interfaces
from mint_ros.settings import Settings
from mint_ros.sim.firmware.simulator import FirmwareSimulator
from mint_ros.sim.scenario import load_scenario

interfaces.load_messages()
from mint_ros.nodes import (  # noqa: E402
    cameras,
    standard_conversions,
)

SMALL_ROOM = get_share_directory() / "config" / "small_room.yaml"
D455 = get_share_directory() / "config" / "vehicles" / "d455.yaml"
THERMAL = ThermalCamera(image="/thermal/image", info="/thermal/camera_info")
MAX_DURATION_S = 300

autopilot, output_directory = sys.argv[1], Path(sys.argv[2])
settings = Settings(out=output_directory, autopilot=autopilot, vehicle=D455, operator="terminal")
simulator, vehicle = FirmwareSimulator(load_scenario(SMALL_ROOM), settings), load_vehicle(D455)
simulator.step(0.0)  # loads the kernels
camera_topics = vehicle.cameras.model_copy(update={"thermal": THERMAL, "colour": None})
connection = f"udpout:127.0.0.1:{simulator.firmware.connection.udp_port}"
write_yaml(output_directory / "draft", vehicle.model_copy(update={"connection": connection, "cameras": camera_topics}))
(output_directory / "draft").rename(output_directory / "vehicle.yaml")

rclpy.init()
node = rclpy.create_node("drivers")
vio = node.create_publisher(Odometry, vehicle.vio_topic, qos_profile_sensor_data)
depth_stream_mm = replace(cameras.DEPTH, encoding="16UC1")
publishers = {
    stream: [node.create_publisher(message_type, name, qos_profile_sensor_data) for message_type, name in pairs]
    for stream, topics in ((cameras.THERMAL, THERMAL), (depth_stream_mm, camera_topics.depth))
    for pairs in [((CameraInfo, topics.info), (Image, topics.image))]
}
start = time.time()
while rclpy.ok() and (now := (int((time.time() - start) / 0.05) + 1) * 0.05) < MAX_DURATION_S:
    time.sleep(max(start + now - time.time(), 0))
    for message in simulator.step(now):
        if isinstance(message, VisualOdometry):
            vio.publish(standard_conversions.encode_odometry(replace(message, t=start + now)))
        elif isinstance(message, Frame):
            depth = np.nan_to_num(message.depth.pixels * 1000, posinf=0, neginf=0)
            frame = replace(message, t=start + now, depth=Picture(depth, message.depth.camera))
            for stream, (info, image) in publishers.items():
                info.publish(stream.encode_camera_info(frame))
                image.publish(stream.encode_image(frame))
