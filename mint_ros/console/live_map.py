"""One storey of the map, with the drone, its planned path, the people, and the regions of the open query."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QPointF, QRectF, QSize, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPainterPath, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from mint_ros.console import style
from mint_ros.console.canvas import OUTLINE_COLOUR, MapCanvas, Point2D, compute_bounds
from mint_ros.console.mission_model import MissionViewModel
from mint_ros.console.widgets import draw_caption, to_image
from mint_ros.core.geometry import Array, Box
from mint_ros.elicit.messages import Query
from mint_ros.messages import Command, CommandType
from mint_ros.reporting import map_image, storeys

COLOURS = {name: QColor(*rgb) for name, rgb in map_image.COLOURS.items()}
AREA_STYLES = {
    CommandType.SEARCH_HERE: ("search here", QColor("#0a7f8c")),
    CommandType.KEEP_OUT: ("keep out", QColor(style.ERROR)),
}
DIMMING_COLOUR = QColor(0, 0, 0, 65)
LEGEND_COLUMN_COUNT = 4  # the first row has the states of the search
LEGEND_ROWS = list(itertools.batched(COLOURS, LEGEND_COLUMN_COUNT))
CLICK_AREA_HALF_SIZE_M = 1.5  # of the square that a click marks


class LiveMap(MapCanvas):
    """While `area_command_type` is set, a drag or a click sends that command for the marked area."""

    def __init__(self, model: MissionViewModel, send_command: Callable[[Command], object]) -> None:
        super().__init__()
        self.area_command_type: CommandType | None = None
        self.storey_index = 0  # of the storey that is shown
        self._model, self._send_command = model, send_command
        self._query: Query | None = None
        self._floor_image = QImage()
        self._rendered_inputs: tuple[object, ...] = (None, None, None)
        self._rendered_storey_index = 0

    def refresh_view(self, query: Query | None, storey_index: int) -> None:
        """Show one storey, with the regions of `query` highlighted. The storey does not change during a drag."""
        model, floor_map, status = self._model, self._model.floor_map, self._model.status
        storey_count = len(storeys.get_storey_heights(floor_map))
        self.storey_index = min(self.storey_index if self.active_drag else storey_index, storey_count - 1)
        inputs = (floor_map, model.dialogue.latest_query, status.outcome if status else None)
        is_current = (
            inputs[0] is self._rendered_inputs[0]
            and inputs[1] is self._rendered_inputs[1]
            and inputs[2] == self._rendered_inputs[2]
        )
        if floor_map and not (is_current and self.storey_index == self._rendered_storey_index):
            self._rendered_inputs, self._rendered_storey_index = inputs, self.storey_index
            queries, possible_people = model.dialogue.queries.values(), status.possible_people if status else ()
            trajectory = np.reshape(model.trajectory, (-1, 3))
            pixels = map_image.render_floor_map(
                floor_map, queries, possible_people, self.storey_index, status=status, trajectory=trajectory
            )
            self._floor_image = to_image(pixels)
            east, north = (cells * floor_map.resolution for cells in floor_map.floor.shape[1:])
            self.extent = ((0.0, 0.0), (east, north))
        self._query = query
        self.update()

    def set_area_command(self, command_type: CommandType | None) -> None:
        """Select the command that a drag or a click sends; None disables both."""
        self.area_command_type = command_type

    def handle_drag(self, start: Point2D, end: Point2D) -> None:
        if self.area_command_type and self._model.floor_map:
            low, high = compute_bounds(start, end)
            spans = [
                (a, b) if b - a >= 0.5 else (a - CLICK_AREA_HALF_SIZE_M, b + CLICK_AREA_HALF_SIZE_M)
                for a, b in zip(low, high, strict=True)
            ]
            (west, east), (south, north) = spans
            min_z, max_z = storeys.get_storey_span(self._model.floor_map, self.storey_index)
            self._send_command(Command(self.area_command_type, Box((west, south, min_z), (east, north, max_z))))

    def draw_content(self, painter: QPainter) -> None:
        if self._model.floor_map is None:
            painter.setPen(QColor(style.DIM))
            painter.drawText(QRectF(self.rect()), int(Qt.AlignCenter), "No map yet")
            return
        map_rect = self.world_to_screen_rect(*self.extent)
        painter.drawImage(map_rect, self._floor_image)
        painter.setClipRect(map_rect)
        self._draw_question(painter)
        self._draw_brief(painter)
        self._draw_flight(painter)
        self._draw_status(painter)
        if self.area_command_type and self.active_drag:
            name, colour = AREA_STYLES[self.area_command_type]
            self.draw_area(painter, self.world_to_screen_rect(*self.active_drag), colour, name)
        size_text = f"{self.extent[1][0]:.0f} by {self.extent[1][1]:.0f} m, north up"
        draw_caption(
            painter, map_rect.topRight() - QPointF(self.fontMetrics().horizontalAdvance(size_text) + 8, 0), size_text
        )

    def _draw_brief(self, painter: QPainter) -> None:
        if brief := self._model.brief:
            for area in storeys.list_storey_areas(brief, self._model.floor_map, self.storey_index):
                box = self.world_to_screen_rect(area.min, area.max)
                painter.setPen(QPen(OUTLINE_COLOUR, 1, Qt.DotLine))
                painter.setBrush(Qt.NoBrush)
                painter.drawRect(box)
                painter.drawText(box.adjusted(4, 2, -2, -2), int(Qt.AlignBottom) | int(Qt.TextWordWrap), area.name)
            for circle in brief.briefing.last_seen:
                self.draw_last_seen(painter, circle.at, circle.radius)
            if self.storey_index > 0:
                return
            if brief.entrance:
                self.draw_marker(painter, brief.entrance, QColor("white"), "E")
            self.draw_marker(painter, brief.home.at, QColor("white"), "H")

    def _draw_question(self, painter: QPainter) -> None:
        """Highlight the query's regions by dimming the rest, since a tint could be mistaken for a map colour."""
        if self._query and self._query.proposition.regions:
            highlight, widget_path = QPainterPath(), QPainterPath()
            highlight.setFillRule(Qt.WindingFill)
            for region in filter(self._is_box_shown, self._query.proposition.regions):
                highlight.addRect(
                    self.world_to_screen_rect(region.min, region.max).adjusted(-2, -2, 2, 2)
                    & self.world_to_screen_rect(*self.extent)
                )
            widget_path.addRect(QRectF(self.rect()))
            highlight = highlight.simplified()
            painter.fillPath(widget_path.subtracted(highlight), DIMMING_COLOUR)
            painter.strokePath(highlight, QPen(QColor(style.HIGHLIGHT), 6))
            self._draw_path(
                painter, np.reshape(self._query.proposition.points, (-1, 3)), QPen(OUTLINE_COLOUR, 3, Qt.DotLine)
            )

    def _draw_flight(self, painter: QPainter) -> None:
        model, colour = self._model, COLOURS["flight"]
        self._draw_path(painter, np.reshape(model.trajectory, (-1, 3)), QPen(colour, 1))
        if model.route and not model.landed:
            self._draw_path(painter, model.route.points, QPen(colour, 4, Qt.SolidLine, Qt.RoundCap))
        if model.odometry and self._mask_shown(model.odometry.position)[0]:
            self.draw_drone(painter, model.odometry.position.tolist(), model.odometry.yaw, colour)

    def _draw_status(self, painter: QPainter) -> None:
        if status := self._model.status:
            for command_type, boxes in (
                (CommandType.SEARCH_HERE, status.search_here),
                (CommandType.KEEP_OUT, status.keep_out),
            ):
                name, colour = AREA_STYLES[command_type]
                for box in filter(self._is_box_shown, boxes):
                    self.draw_area(painter, self.world_to_screen_rect(box.min, box.max), colour, name)
            for opening in status.openings:
                if self._mask_shown(opening.position)[0]:
                    self.draw_marker(painter, opening.position, COLOURS["not passed"], "X")
            for category, findings in (("doubtful", status.possible_people), ("person", status.people)):
                for finding in findings:
                    if storeys.get_point_storey(self._model.floor_map, finding.position) == self.storey_index:
                        self.draw_marker(painter, finding.position, COLOURS[category], str(finding.id))

    def _draw_path(self, painter: QPainter, points: Array, pen: QPen) -> None:
        """Draw the parts of a path through (n, 3) `points` (m, map frame) that are on the displayed storey."""
        samples = zip(self._mask_shown(points).tolist(), points.tolist(), strict=True)
        for is_shown, segment in itertools.groupby(samples, key=lambda sample: sample[0]):
            if is_shown:
                self.draw_polyline(painter, [point for _, point in segment], pen)

    def _mask_shown(self, positions: ArrayLike) -> Array:
        return storeys.get_airborne_storeys(self._model.floor_map, positions) == self.storey_index

    def _is_box_shown(self, box: Box) -> bool:
        return storeys.covers_storey(self._model.floor_map, box, self.storey_index)


class Legend(QWidget):
    """The legend of the map's colours."""

    def sizeHint(self) -> QSize:
        return QSize(0, len(LEGEND_ROWS) * self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        font, line_height = self.font(), self.height() / len(LEGEND_ROWS)
        font.setPixelSize(round(0.85 * self.fontInfo().pixelSize()))
        with QPainter(self) as painter:
            painter.setFont(font)
            painter.setPen(QColor(style.DIM))
            for row_index, names in enumerate(LEGEND_ROWS):
                x, y = 1.0, row_index * line_height
                for name in names:
                    width = painter.fontMetrics().horizontalAdvance(name) + 1.4 * line_height
                    painter.setBrush(COLOURS[name])
                    painter.drawRect(QRectF(x, y + 0.15 * line_height, 0.7 * line_height, 0.7 * line_height))
                    painter.drawText(QRectF(x + 0.9 * line_height, y, width, line_height), int(Qt.AlignVCenter), name)
                    x += width
