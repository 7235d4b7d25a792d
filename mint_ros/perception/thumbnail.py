"""The thumbnail of a detection, for the operator and the rescue team."""

import cv2
import numpy as np

from mint_ros.messages import Frame
from mint_ros.perception.projection import Rect, compute_rect_slices

WIDTH_PX = 480
OUTLINE_BGR = (0, 255, 0)


def encode_thumbnail(frame: Frame, rect: Rect) -> bytes:
    """Return a JPEG of `frame` with `rect` outlined: in colour if available, otherwise in false-colour thermal."""
    source = frame.colour or frame.thermal
    assert source is not None
    if source is frame.colour:
        image = cv2.cvtColor(source.pixels, cv2.COLOR_RGB2BGR)
    else:
        grey = np.interp(np.nan_to_num(source.pixels), (12, 40), (0, 255)).astype(np.uint8)
        image = cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO)
    scale = WIDTH_PX / source.camera.width
    image = cv2.resize(image, None, fx=scale, fy=scale)
    rows, columns = compute_rect_slices(source.camera, rect)
    top_left = round(columns.start * scale) - 4, round(rows.start * scale) - 4
    cv2.rectangle(image, top_left, (round(columns.stop * scale) + 4, round(rows.stop * scale) + 4), OUTLINE_BGR, 2)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
