"""The console's basic widgets and layouts. None of them interprets text as markup."""

from collections.abc import Callable

import numpy as np
from qtpy.QtCore import QPointF, QRectF, QSize, QSizeF, Qt
from qtpy.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPaintEvent
from qtpy.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from mint_ros.console import style
from mint_ros.core.geometry import Array

MAX_TEXT_LENGTH = 2000  # characters; laying out more would block the event loop
MIN_FONT_PX = 9

type LayoutItem = QWidget | QLayout


def create_label(text: str = "", object_name: str = "", *, wrap: bool = False) -> QLabel:
    """Create a plain-text label. `object_name` selects its style."""
    widget = QLabel(objectName=object_name, wordWrap=wrap)
    widget.setTextFormat(Qt.PlainText)
    widget.setText(text)
    if wrap:
        widget.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Preferred)
    return widget


def create_button(
    text: str, action: Callable[[], object], object_name: str = "", *, checkable: bool = False
) -> QPushButton:
    """Create a button that never takes the keyboard focus."""
    widget = QPushButton(text, objectName=object_name, checkable=checkable)
    widget.setFocusPolicy(Qt.NoFocus)
    widget.clicked.connect(lambda *_: action())
    return widget


def create_row(*items: LayoutItem | tuple[LayoutItem, int]) -> QBoxLayout:
    """Create a horizontal layout. An item may be paired with its stretch factor."""
    return _fill_layout(QHBoxLayout(), items)


def create_column(*items: LayoutItem | tuple[LayoutItem, int]) -> QBoxLayout:
    """Create a vertical layout. An item may be paired with its stretch factor."""
    return _fill_layout(QVBoxLayout(), items)


def create_panel(layout: QLayout, object_name: str = "") -> QWidget:
    """Create a widget that contains `layout`."""
    widget = QWidget(objectName=object_name)
    widget.setLayout(layout)
    return widget


def _fill_layout(layout: QBoxLayout, items: tuple[LayoutItem | tuple[LayoutItem, int], ...]) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    for entry in items:
        item, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        (layout.addLayout if isinstance(item, QLayout) else layout.addWidget)(item, stretch)
    return layout


def set_state(widget: QWidget, state: str) -> None:
    """Set the `state` property that the stylesheet selects on, and restyle `widget`."""
    if widget.property("state") != state:
        widget.setProperty("state", state)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()


def to_image(pixels: Array) -> QImage:
    """Copy (h, w, 3) uint8 RGB `pixels` into a QImage."""
    height, width, _ = pixels.shape
    data = np.ascontiguousarray(pixels).tobytes()
    return QImage(data, width, height, 3 * width, QImage.Format_RGB888).convertToFormat(QImage.Format_RGB32)


def format_duration(seconds: float) -> str:
    """Format `seconds` as minutes and seconds, such as 3:07."""
    return "{}:{:02}".format(*divmod(max(round(seconds), 0), 60))


class FittedText(QWidget):
    """Text at up to `scale` times the default font size, shrunk to fit. It never changes the layout."""

    def __init__(self, scale: float, *, bold: bool = False) -> None:
        super().__init__()
        self.text = ""
        self._scale, self._bold = scale, bold
        self.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Preferred)

    def show_text(self, text: str) -> None:
        """Replace the text."""
        if text[:MAX_TEXT_LENGTH] != self.text:
            self.text = text[:MAX_TEXT_LENGTH]
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        rect, font = QRectF(self.rect()), QFont(self.font())
        flags = int(Qt.AlignVCenter) | int(Qt.TextWordWrap)
        font.setBold(self._bold)
        size = max(self.fontInfo().pixelSize() * self._scale, MIN_FONT_PX)
        while size >= MIN_FONT_PX:
            font.setPixelSize(round(size))
            text_rect = QFontMetricsF(font).boundingRect(rect, flags, self.text)
            if text_rect.height() <= rect.height() and text_rect.width() <= rect.width():
                break
            size *= 0.92
        with QPainter(self) as painter:
            painter.setFont(font)
            painter.setPen(QColor(style.TEXT))
            painter.drawText(rect, flags, self.text)


class ImageView(QWidget):
    """An image scaled to fit, with a caption in its top left corner."""

    def __init__(self, placeholder_text: str = "") -> None:
        super().__init__()
        self.image = QImage()
        self.caption = ""
        self._placeholder_text = placeholder_text
        self.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(80, 60)

    def show_image(self, image: QImage, caption: str = "") -> None:
        """Replace the image and its caption."""
        self.image, self.caption = image, caption
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        rect = QRectF(self.rect())
        with QPainter(self) as painter:
            painter.fillRect(rect, QColor(style.PANEL))
            if self.image.isNull():
                painter.setPen(QColor(style.DIM))
                painter.drawText(
                    rect, int(Qt.AlignCenter) | int(Qt.TextWordWrap), self.caption or self._placeholder_text
                )
                return
            target = QRectF(QPointF(), QSizeF(self.image.size()).scaled(rect.size(), Qt.KeepAspectRatio))
            target.moveCenter(rect.center())
            painter.setRenderHint(QPainter.SmoothPixmapTransform)
            painter.drawImage(target, self.image)
            if self.caption:
                draw_caption(painter, target.topLeft(), self.caption)


def draw_caption(painter: QPainter, corner: QPointF, text: str, colour: QColor | None = None) -> None:
    """Draw `text` on a filled background, so that it is legible over any image."""
    metrics = painter.fontMetrics()
    rect = QRectF(corner, QSizeF(metrics.horizontalAdvance(text) + 8, metrics.height()))
    painter.fillRect(rect, colour or QColor(0, 0, 0, 170))
    painter.setPen(QColor(style.TEXT))
    painter.drawText(rect, int(Qt.AlignCenter), text)
