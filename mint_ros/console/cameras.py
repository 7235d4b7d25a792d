"""Live video, and a view of the 3D map that the operator can move."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from qtpy.QtCore import QPointF
from qtpy.QtGui import QImage, QMouseEvent, QWheelEvent
from qtpy.QtWidgets import QWidget

from mint_ros.console.mission_model import MissionViewModel
from mint_ros.console.widgets import ImageView, create_button, create_column, create_row, to_image
from mint_ros.core.geometry import Array
from mint_ros.nodes.console_interface import VideoFrame
from mint_ros.perception.splats.messages import PoseRequest, SplatView

# A fixed range, so that a person has the same colour with or without a fire in view.
THERMAL_RANGE_C = (12.0, 38.0)
STALE_IMAGE_AGE_S = 2.0
STEP_M = 0.75
REQUEST_PERIOD_S = 1.0  # the 3D map grows, so an unchanged pose is requested again
MAX_PITCH_RAD = 1.4


def apply_thermal_colormap(celsius: Array) -> Array:
    """Return (h, w, 3) uint8 RGB for (h, w) temperatures in °C."""
    fraction = (np.nan_to_num(celsius) - THERMAL_RANGE_C[0]) / (THERMAL_RANGE_C[1] - THERMAL_RANGE_C[0])
    return cv2.applyColorMap((255 * fraction.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]


class VideoView(ImageView):
    """The video of one camera. The caption of a stale image shows its age."""

    def __init__(self, camera: str) -> None:
        super().__init__(f"No {camera} video")
        self._camera = camera
        self._displayed_video: VideoFrame | None = None

    def refresh_view(self, model: MissionViewModel, wall_time_s: float) -> None:
        """Show the latest image."""
        if self._camera in model.videos:
            video, arrival_wall_s = model.videos[self._camera]
            caption = self._camera.capitalize() + (
                f", {wall_time_s - arrival_wall_s:.0f} s old"
                if wall_time_s - arrival_wall_s > STALE_IMAGE_AGE_S
                else ""
            )
            if video is not self._displayed_video:
                self._displayed_video = video
                self.show_image(
                    to_image(video.pixels if video.pixels.ndim == 3 else apply_thermal_colormap(video.pixels)), caption
                )
            elif caption != self.caption:
                self.show_image(self.image, caption)


class SplatViewport(QWidget):
    """A view of the splat map that follows the drone until the operator moves it.

    Dragging rotates the camera; the wheel and the buttons move it.
    """

    def __init__(self, request_id: str, send_request: Callable[[PoseRequest], bool]) -> None:
        super().__init__()
        self.image_view = ImageView("Waiting for the 3D map")
        self.pose = PoseRequest(request_id, (0.0, 0.0, 0.0), 0.0, 0.0)
        self._send_request = send_request
        self._last_request: tuple[PoseRequest | None, float] = (None, -math.inf)
        self._drag_position = QPointF()
        self.follow_button = create_button("Follow the drone", lambda: None, checkable=True)
        self.follow_button.setChecked(True)
        self.buttons = {
            "Left": create_button("Left", lambda: self._move_camera(yaw_delta=0.5)),
            "Forward": create_button("Forward", lambda: self._move_camera(forward_m=STEP_M)),
            "Back": create_button("Back", lambda: self._move_camera(forward_m=-STEP_M)),
            "Right": create_button("Right", lambda: self._move_camera(yaw_delta=-0.5)),
        }
        self.setLayout(create_column((self.image_view, 1), create_row(*self.buttons.values(), self.follow_button)))

    def refresh_view(self, model: MissionViewModel, wall_time_s: float) -> None:
        """Request a rendered image if one is due. Nothing is requested while the view is hidden."""
        is_following = self.follow_button.isChecked()
        if is_following and (odometry := model.odometry):
            self.pose = replace(self.pose, position=tuple(odometry.position.tolist()), yaw=odometry.yaw, pitch=-0.15)
        requested_pose, request_wall_s = self._last_request
        if self.isVisible() and (
            wall_time_s - request_wall_s > REQUEST_PERIOD_S or (not is_following and self.pose != requested_pose)
        ):
            self._last_request = (self.pose, wall_time_s)
            if not self._send_request(self.pose):
                self.image_view.show_image(QImage(), "No 3D mapper is running")

    def show_view(self, view: SplatView) -> None:
        """Show the mapper's reply."""
        x, y, z = view.position
        caption = f"From ({x:.1f}, {y:.1f}), {z:.1f} m up. Drag to look round" if view.picture else "Not seen yet"
        self.image_view.show_image(QImage.fromData(view.picture), caption)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_position = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        drag_delta, self._drag_position = (
            (event.position() - self._drag_position) * (2 / self.width()),
            event.position(),
        )
        self._move_camera(yaw_delta=drag_delta.x(), pitch_delta=drag_delta.y())

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._move_camera(forward_m=STEP_M * event.angleDelta().y() / 120)

    def _move_camera(self, forward_m: float = 0.0, yaw_delta: float = 0.0, pitch_delta: float = 0.0) -> None:
        self.follow_button.setChecked(False)
        yaw, pitch = self.pose.yaw + yaw_delta, min(max(self.pose.pitch + pitch_delta, -MAX_PITCH_RAD), MAX_PITCH_RAD)
        x, y, z = self.pose.position
        position = (x + forward_m * math.cos(yaw), y + forward_m * math.sin(yaw), z)
        self.pose = replace(self.pose, position=position, yaw=yaw, pitch=pitch)
