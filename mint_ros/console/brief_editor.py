"""The canvas on which a brief is drawn, with the home position at its origin."""

import math
from dataclasses import replace
from enum import Enum

from qtpy.QtCore import QPointF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QWheelEvent

from mint_ros.console.brief_draft import BriefDraft, Point2D
from mint_ros.console.canvas import OUTLINE_COLOUR, MapCanvas, compute_bounds
from mint_ros.console.widgets import draw_caption

SNAP_M = 0.5
DEFAULT_LAST_SEEN_RADIUS_M = 3.0  # for a click without a drag
HALF_WIDTH_LIMITS_M = (5.0, 400.0)
BLUE, TEAL = QColor(20, 110, 220), QColor("#0a7f8c")


class Tool(Enum):
    """The action of a drag. Each value is the button's label and its help text."""

    OUTLINE = ("Outline", "Drag a rectangle round the pad and the place to search, or tap its corners in turn.")
    ENTRANCE = ("Entrance", "Tap where rescuers walk in.")
    LAST_SEEN = ("Last seen", "Tap where someone was last seen, or drag outward from there.")
    AREA = ("Named area", "Type the name that the crew uses, then drag a rectangle over the area.")
    PLAN = ("Move plan", "Drag the floor plan until the take-off point is under the H.")
    PAN = ("Move view", "Drag the sheet. The wheel zooms.")


class BriefEditor(MapCanvas):
    """Edits a BriefDraft, with an undo history."""

    area_drawn = Signal(tuple)

    def __init__(self) -> None:
        super().__init__()
        self.extent = ((-30.0, -25.0), (30.0, 25.0))
        self.tool = Tool.OUTLINE
        self.yaw_deg = 0.0
        self.floor_plan, self.plan_width_m, self.plan_rotation_deg = QImage(), 30.0, 0.0
        self._plan_centre: Point2D = (0.0, 0.0)
        self._history = [BriefDraft()]

    @property
    def draft(self) -> BriefDraft:
        """The current draft."""
        return self._history[-1]

    def select_tool(self, tool: Tool) -> None:
        """Select the action of a drag."""
        self.tool = tool
        self.update()

    def set_heading(self, yaw_deg: float) -> None:
        """Set the drone's heading at take-off, anticlockwise from east."""
        self.yaw_deg = yaw_deg
        self.update()

    def set_floor_plan(self, image: QImage) -> None:
        """Set the background image."""
        self.floor_plan = image
        self.update()

    def set_plan_transform(self, width_m: float, rotation_deg: float) -> None:
        """Set the background image's width and its clockwise rotation."""
        self.plan_width_m, self.plan_rotation_deg = width_m, rotation_deg
        self.update()

    def push_draft(self, draft: BriefDraft) -> None:
        """Make `draft` the current draft, and add it to the undo history."""
        self._history.append(draft)
        self.update()

    def undo_edit(self) -> None:
        """Revert the last edit."""
        self._history = self._history[:-1] or [BriefDraft()]
        self.update()

    def zoom_view(self, factor: float) -> None:
        """Scale the visible extent by `factor`, unless that exceeds HALF_WIDTH_LIMITS_M."""
        (west, south), (east, north) = self.extent
        if HALF_WIDTH_LIMITS_M[0] <= factor * (east - west) / 2 <= HALF_WIDTH_LIMITS_M[1]:
            x, y = (factor - 1) * (east - west) / 2, (factor - 1) * (north - south) / 2
            self.extent = ((west - x, south - y), (east + x, north + y))
            self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_view(0.999 ** event.angleDelta().y())

    def handle_drag(self, start: Point2D, end: Point2D) -> None:
        draft, east, north = self.draft, end[0] - start[0], end[1] - start[1]
        start, end = _snap_to_grid(start), _snap_to_grid(end)
        low, high = compute_bounds(start, end)
        is_rectangle = low[0] < high[0] and low[1] < high[1]
        match self.tool:
            case Tool.OUTLINE if is_rectangle:
                self.push_draft(replace(draft, outline=(low, (high[0], low[1]), high, (low[0], high[1]))))
            case Tool.OUTLINE:
                self.push_draft(replace(draft, outline=(*draft.outline, end)))
            case Tool.ENTRANCE:
                self.push_draft(replace(draft, entrance=end))
            case Tool.LAST_SEEN:
                radius_m = round(math.dist(start, end), 1) or DEFAULT_LAST_SEEN_RADIUS_M
                self.push_draft(replace(draft, last_seen=(*draft.last_seen, (start, radius_m))))
            case Tool.AREA if is_rectangle:
                self.area_drawn.emit((low, high))
            case Tool.PLAN:
                self._plan_centre = (self._plan_centre[0] + east, self._plan_centre[1] + north)
            case Tool.PAN:
                low, high = ((x - east, y - north) for x, y in self.extent)
                self.extent = (low, high)

    def draw_content(self, painter: QPainter) -> None:
        painter.fillRect(self.rect(), QColor("#f4f4ef"))
        self._draw_floor_plan(painter)
        self._draw_grid(painter)
        draft = self.draft
        painter.setPen(QPen(BLUE, 3))
        painter.setBrush(QColor(20, 110, 220, 25))
        painter.drawPolygon(QPolygonF(self.world_to_screen_points(draft.outline)))
        for corner in self.world_to_screen_points(draft.outline):
            painter.drawEllipse(corner, 4.0, 4.0)
        for name, low, high in draft.areas:
            self.draw_area(painter, self.world_to_screen_rect(low, high), TEAL, name, alpha=40)
        for centre, radius_m in draft.last_seen:
            self.draw_last_seen(painter, centre, radius_m)
        if draft.entrance:
            self.draw_marker(painter, draft.entrance, QColor("white"), "E")
        yaw, arrow_offset_m = math.radians(self.yaw_deg), 1.3 * self.fontMetrics().height() / self.pixels_per_m
        self.draw_drone(painter, (arrow_offset_m * math.cos(yaw), arrow_offset_m * math.sin(yaw)), yaw, BLUE)
        self.draw_marker(painter, (0.0, 0.0), QColor("white"), "H")
        if self.active_drag:
            self._draw_drag_preview(painter, *self.active_drag)

    def _draw_floor_plan(self, painter: QPainter) -> None:
        if not self.floor_plan.isNull():
            x, y = self._plan_centre
            if self.active_drag and self.tool is Tool.PLAN:
                (x0, y0), (x1, y1) = self.active_drag
                x, y = x + x1 - x0, y + y1 - y0
            zoom = self.plan_width_m * self.pixels_per_m / self.floor_plan.width()
            painter.save()
            painter.translate(self.world_to_screen((x, y)))
            painter.rotate(self.plan_rotation_deg)
            painter.scale(zoom, zoom)
            painter.setRenderHint(QPainter.SmoothPixmapTransform)
            painter.drawImage(QPointF(-self.floor_plan.width() / 2, -self.floor_plan.height() / 2), self.floor_plan)
            painter.restore()

    def _draw_grid(self, painter: QPainter) -> None:
        step_m = next((step for step in (1, 5, 10, 25, 50) if step * self.pixels_per_m > 45), 100)
        (west, north), (east, south) = (
            self.screen_to_world(QPointF()),
            self.screen_to_world(QPointF(self.width(), self.height())),
        )
        grid_pen = QPen(QColor(0, 0, 0, 35), 1)
        for x in range(math.ceil(west / step_m) * step_m, math.ceil(east), step_m):
            self.draw_polyline(painter, [(x, south), (x, north)], grid_pen)
        for y in range(math.ceil(south / step_m) * step_m, math.ceil(north), step_m):
            self.draw_polyline(painter, [(west, y), (east, y)], grid_pen)
        draw_caption(painter, QPointF(), f"North is up. A square is {step_m} m. H is the take-off point.")

    def _draw_drag_preview(self, painter: QPainter, start: Point2D, end: Point2D) -> None:
        if self.tool in (Tool.OUTLINE, Tool.AREA):
            size_text = f"{abs(end[0] - start[0]):.0f} by {abs(end[1] - start[1]):.0f} m"
            self.draw_area(painter, self.world_to_screen_rect(start, end), BLUE, size_text, alpha=25)
        elif self.tool is Tool.LAST_SEEN:
            self.draw_last_seen(painter, start, math.dist(start, end))
        else:
            self.draw_polyline(painter, [start, end], QPen(OUTLINE_COLOUR, 2, Qt.DashLine))


def _snap_to_grid(position: Point2D) -> Point2D:
    return round(position[0] / SNAP_M) * SNAP_M, round(position[1] / SNAP_M) * SNAP_M
