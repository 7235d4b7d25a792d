"""Draw the sprites of GetOut and Loot."""

from PIL import Image, ImageDraw

SKY, GROUND = "#e8f1f8", "#7a6a55"
BLUE, RED = "#1f66d0", "#d03020"
# Shapes in a unit square, y downward: the ImageDraw method, the colour, and its corners.
Shape = tuple[str, str, tuple[float, ...]]


def _build_key_sprite(colour: str) -> list[Shape]:
    rectangles = (0.3, 0.45, 1, 0.58), (0.8, 0.5, 0.93, 0.8)
    return [("ellipse", colour, (0, 0.28, 0.48, 0.76)), *(("rectangle", colour, rectangle) for rectangle in rectangles)]


def _build_lock_sprite(colour: str) -> list[Shape]:
    shackle = [("ellipse", colour, (0.25, 0.05, 0.75, 0.7)), ("ellipse", SKY, (0.37, 0.18, 0.63, 0.6))]
    return [*shackle, ("rectangle", colour, (0.12, 0.42, 0.88, 0.95))]


SPRITES: dict[str, list[Shape]] = {
    "agent": [("ellipse", "#1c7c4c", (0.3, 0, 0.7, 0.4)), ("polygon", "#1c7c4c", (0.5, 0.25, 0.85, 1, 0.15, 1))],
    "enemy": [("polygon", "#6a2c91", (0, 1, 0.1, 0.3, 0.3, 0.65, 0.5, 0.2, 0.7, 0.65, 0.9, 0.3, 1, 1))],
    "coin": [("ellipse", "#e5a800", (0.2, 0.35, 0.8, 0.95))],
    "flag": [("rectangle", "#333333", (0.2, -0.3, 0.27, 1)), ("polygon", "#f07818", (0.27, -0.3, 1, 0, 0.27, 0.3))],
    "door": [("rectangle", "#8b4a1c", (0.05, -0.5, 0.95, 1)), ("ellipse", BLUE, (0.62, 0.2, 0.85, 0.43))],
    "key": _build_key_sprite(BLUE),
    "red_key": _build_key_sprite(RED),
    "lock": _build_lock_sprite(BLUE),
    "red_lock": _build_lock_sprite(RED),
}


class SpriteCanvas:
    """An image of `width` by `height` tiles, whose lowest `ground_rows` rows are ground."""

    def __init__(self, width: int, height: int, tile_px: int, ground_rows: int = 0) -> None:
        self.image = Image.new("RGB", (width * tile_px, height * tile_px), GROUND)
        self._drawer, self._tile_px, self._sky_rows = ImageDraw.Draw(self.image), tile_px, height - ground_rows
        self._drawer.rectangle((0, 0, self.image.width, self._sky_rows * tile_px), SKY)

    def draw_sprite(self, name: str, x: float, y: float, size: float = 1.0) -> None:
        """Draw the sprite `name` with its base on the tile (x, y), y upward."""
        top_left = x + 0.5 - size / 2, self._sky_rows - y - size
        for method, colour, coordinates in SPRITES[name]:
            points = [
                (top_left[index % 2] + size * coordinate) * self._tile_px
                for index, coordinate in enumerate(coordinates)
            ]
            getattr(self._drawer, method)(points, fill=colour)
