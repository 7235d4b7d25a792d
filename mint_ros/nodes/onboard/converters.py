"""Converters for visual odometry and compressed video."""

from nav_msgs import msg as nav_msgs
from sensor_msgs.msg import CompressedImage

from mint_ros.messages import ColourVideo, ThermalVideo, VisualOdometry
from mint_ros.nodes import standard_conversions
from mint_ros.nodes.cameras import OPTICAL_FRAME
from mint_ros.nodes.message_conversion import make_header, to_seconds, to_uint8_array

# As image_transport writes them, so that its plugins can read the topics.
FORMATS = {ColourVideo: "rgb8; jpeg compressed bgr8", ThermalVideo: "mono16; png compressed "}


def decode_visual_odometry(message: nav_msgs.Odometry) -> VisualOdometry:
    return VisualOdometry(**vars(standard_conversions.decode_odometry(message)))


def encode_video(video: ColourVideo | ThermalVideo) -> CompressedImage:
    return CompressedImage(
        header=make_header(video.t, OPTICAL_FRAME), format=FORMATS[type(video)], data=to_uint8_array(video.data)
    )


def decode_video(video_type: type[ColourVideo | ThermalVideo], message: CompressedImage) -> ColourVideo | ThermalVideo:
    return video_type(to_seconds(message.header.stamp), bytes(message.data))
