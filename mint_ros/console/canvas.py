"""A top-down view with north up, whose drawing methods take positions in metres."""

import math
from collections.abc import Iterable, Sequence

from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QSizePolicy, QWidget

from mint_ros.console import style
from mint_ros.console.widgets import draw_caption

Point2D = tuple[float, float]  # m east and north
MIN_DRAG_PX = 8  # a shorter drag is a click
OUTLINE_COLOUR = QColor("#10131a")


class MapCanvas(QWidget):
    """Subclasses set `extent`, and override `draw_content` and `handle_drag`."""

    def __init__(self) -> None:
        super().__init__()
        self.extent: tuple[Point2D, Point2D] = ((0.0, 0.0), (1.0, 1.0))  # the south-west and north-east corners in view
        self.active_drag: tuple[Point2D, Point2D] | None = None  # start and end, while the mouse button is pressed
        self.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Expanding)

    def draw_content(self, painter: QPainter) -> None:
        """Paint the view."""

    def handle_drag(self, start: Point2D, end: Point2D) -> None:
        """Handle a completed drag, or a click if `start` equals `end`."""

    @property
    def pixels_per_m(self) -> float:
        """The scale of the view."""
        (west, south), (east, north) = self.extent
        return max(min(self.width() / (east - west), self.height() / (north - south)), 1e-6)

    def world_to_screen(self, position: Sequence[float]) -> QPointF:
        """Return the widget pixel of a `position` in m."""
        return self.world_to_screen_points([position])[0]

    def world_to_screen_points(self, positions: Iterable[Sequence[float]]) -> list[QPointF]:
        """Return the widget pixels of `positions` in m."""
        (x, y), scale, centre_x_px, centre_y_px = (
            self._view_centre,
            self.pixels_per_m,
            self.width() / 2,
            self.height() / 2,
        )
        return [
            QPointF(centre_x_px + (position[0] - x) * scale, centre_y_px - (position[1] - y) * scale)
            for position in positions
        ]

    def screen_to_world(self, pixel: QPointF) -> Point2D:
        """Return the position in m of a widget `pixel`."""
        x, y = self._view_centre
        return x + (pixel.x() - self.width() / 2) / self.pixels_per_m, y - (
            pixel.y() - self.height() / 2
        ) / self.pixels_per_m

    def world_to_screen_rect(self, corner: Sequence[float], opposite_corner: Sequence[float]) -> QRectF:
        """Return the rectangle in widget pixels that has these opposite corners in m."""
        return QRectF(*self.world_to_screen_points([corner, opposite_corner])).normalized()

    def draw_area(self, painter: QPainter, rect: QRectF, colour: QColor, name: str = "", alpha: int = 70) -> None:
        """Draw a translucent rectangle, labelled with `name`."""
        painter.setPen(QPen(colour, 3))
        painter.setBrush(QColor(colour.red(), colour.green(), colour.blue(), alpha))
        painter.drawRect(rect)
        if name:
            draw_caption(painter, rect.topLeft(), name, colour)

    def draw_polyline(self, painter: QPainter, positions: Iterable[Sequence[float]], pen: QPen) -> None:
        """Draw a polyline through `positions` in m."""
        painter.setPen(pen)
        points = self.world_to_screen_points(positions)
        # Qt draws a wide, self-intersecting polyline far more slowly than its separate segments.
        for start, end in zip(points, points[1:], strict=False):  # noqa: RUF007
            painter.drawLine(start, end)

    def draw_marker(self, painter: QPainter, position: Sequence[float], colour: QColor, text: str) -> None:
        """Draw a disc labelled with `text`."""
        centre, radius = self.world_to_screen(position), 0.65 * self.fontMetrics().height()
        painter.setPen(QPen(OUTLINE_COLOUR, 1.5))
        painter.setBrush(colour)
        painter.drawEllipse(centre, radius, radius)
        painter.setPen(OUTLINE_COLOUR if colour.lightness() > 110 else QColor("white"))
        painter.drawText(QRectF(centre.x() - 50, centre.y() - 50, 100, 100), int(Qt.AlignCenter), text)

    def draw_last_seen(self, painter: QPainter, position: Point2D, radius_m: float) -> None:
        """Draw a last-seen region as a dashed circle."""
        centre, radius = self.world_to_screen(position), radius_m * self.pixels_per_m
        painter.setPen(QPen(QColor("#8a2be2"), 2, Qt.DashLine))
        painter.setBrush(Qt.NoBrush)
        painter.drawEllipse(centre, radius, radius)
        painter.drawText(QRectF(centre.x() - 100, centre.y() - radius - 40, 200, 40), _ALIGN_BOTTOM_CENTRE, "last seen")

    def draw_drone(self, painter: QPainter, position: Sequence[float], yaw: float, colour: QColor) -> None:
        """Draw an arrowhead that points along `yaw`, in radians."""
        size, centre = self.fontMetrics().height(), self.world_to_screen(position)
        vertices = [
            centre + QPointF(math.cos(yaw + angle), -math.sin(yaw + angle)) * (radius * size)
            for angle, radius in ((0, 1), (2.5, 0.8), (math.pi, 0.25), (-2.5, 0.8))
        ]
        painter.setPen(QPen(QColor("white"), 2))
        painter.setBrush(colour)
        painter.drawPolygon(QPolygonF(vertices))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(style.PANEL))
            painter.setRenderHint(QPainter.Antialiasing)
            self.draw_content(painter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.LeftButton:
            self.active_drag = (self.screen_to_world(event.position()),) * 2

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.active_drag:
            self.active_drag = (self.active_drag[0], self.screen_to_world(event.position()))
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.active_drag:
            start, end, self.active_drag = self.active_drag[0], self.screen_to_world(event.position()), None
            self.handle_drag(start, end if math.dist(start, end) * self.pixels_per_m >= MIN_DRAG_PX else start)
            self.update()

    @property
    def _view_centre(self) -> Point2D:
        (west, south), (east, north) = self.extent
        return (west + east) / 2, (south + north) / 2


_ALIGN_BOTTOM_CENTRE = int(Qt.AlignHCenter) | int(Qt.AlignBottom)


def compute_bounds(corner: Point2D, opposite_corner: Point2D) -> tuple[Point2D, Point2D]:
    """Return the south-west and north-east corners of the rectangle with these opposite corners."""
    return (min(corner[0], opposite_corner[0]), min(corner[1], opposite_corner[1])), (
        max(corner[0], opposite_corner[0]),
        max(corner[1], opposite_corner[1]),
    )
