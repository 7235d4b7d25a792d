"""Save an image with its detections drawn on it."""

from itertools import count
from pathlib import Path

from PIL import Image, ImageDraw

from mint_ros.core.geometry import Array
from mint_ros.errors import InputError
from mint_ros.perception.image_file_detector import ImageDetections

MIN_SIDE_PX = 480  # of the longer side; a smaller image is enlarged, so that the labels fit


def save_annotated_image(image: Array, detections: ImageDetections, directory: Path, stem: str) -> None:
    """Write the (h, w, 3) RGB `image` to `directory` as `stem`.png, or as `stem`-2.png and so on if that exists."""
    scale = -(-MIN_SIDE_PX // max(image.shape[:2]))
    canvas = Image.fromarray(image.repeat(scale, axis=0).repeat(scale, axis=1))
    draw, line_px = ImageDraw.Draw(canvas), max(max(canvas.size) // 320, 1)
    for label, colour, boxes in (("person", "lime", detections.people), ("fire", "magenta", detections.fires)):
        for detection in boxes:
            box = [value * scale for value in detection.box]
            draw.rectangle(box, outline=colour, width=line_px)
            text, position = f"{label} {detection.confidence:.2f}", (box[0] + 2 * line_px, box[1] + line_px)
            draw.text(position, text, colour, font_size=6 + 4 * line_px, stroke_width=1, stroke_fill="black")
    candidates = (directory / (f"{stem}.png" if number == 1 else f"{stem}-{number}.png") for number in count(1))
    try:
        canvas.save(next(path for path in candidates if not path.exists()))
    except OSError as error:
        raise InputError(f"{directory}: cannot write {stem}.png ({error}). Choose another --out directory") from None
