"""Render a question's image: its regions, highlighted on the decision's map."""

import cv2
import numpy as np

from mint_ros.elicit.messages import Decision, Proposition

SIDE_PX = 480
HIGHLIGHT_COLOUR = np.array([255, 200, 0])  # RGB


def render_question_image(decision: Decision, proposition: Proposition) -> bytes:
    """Return the proposition's own JPEG, or else its regions drawn on the map; empty if there is neither."""
    if proposition.picture or decision.map is None:
        return proposition.picture
    extent_east_m, extent_north_m = decision.map_extent
    scale = SIDE_PX / max(extent_east_m, extent_north_m)
    image = cv2.resize(
        decision.map, (round(extent_east_m * scale), round(extent_north_m * scale)), interpolation=cv2.INTER_NEAREST
    )

    def to_pixel(point: tuple[float, ...]) -> tuple[int, int]:
        return round(point[0] * scale), round((extent_north_m - point[1]) * scale)

    highlight_mask = np.zeros(image.shape[:2], np.uint8)
    for box in proposition.regions:
        cv2.rectangle(highlight_mask, to_pixel(box.min), to_pixel(box.max), (1,), cv2.FILLED)
    image[highlight_mask > 0] = 0.6 * image[highlight_mask > 0] + 0.4 * HIGHLIGHT_COLOUR
    cv2.drawContours(
        image,
        cv2.findContours(highlight_mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0],
        -1,
        HIGHLIGHT_COLOUR.tolist(),
        2,
    )
    for start, end in zip(proposition.points, proposition.points[1:], strict=False):
        cv2.arrowedLine(image, to_pixel(start), to_pixel(end), (0, 0, 0), 2, cv2.LINE_AA)
    cv2.putText(image, "N", (image.shape[1] // 2 - 6, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 2, cv2.LINE_AA)
    return cv2.imencode(".jpg", image[..., ::-1])[1].tobytes()
