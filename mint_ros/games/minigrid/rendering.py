"""Render the maze: the image attached to a query, a live window, and a GIF animation."""

import functools
import io
import textwrap
import time
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from mint_ros.elicit.claims import Claim
from mint_ros.elicit.consultant import Question
from mint_ros.elicit.messages import Reply
from mint_ros.errors import InputError
from mint_ros.games.minigrid.env import UnknownObjectsEnv
from mint_ros.games.minigrid.layout import Layout
from mint_ros.games.minigrid.rules import MazeState
from mint_ros.llm.operator import describe_objects

MIN_WIDTH_PX = 480  # a large maze is wider
CAPTION_PX = 108
HIGHLIGHT_COLOUR = (255, 200, 0)
STEP_DURATION_S, QUERY_DURATION_S, END_DURATION_S = 0.3, 2.5, 1.2
MAX_ANIMATION_FRAMES = 500  # the frames are held in memory


def render_maze(maze: MazeState, direction: int, caption: str, claim: Claim | None = None) -> Image.Image:
    """Render the maze above `caption`, with the objects that `claim` refers to outlined."""
    layout = maze.layout
    tile_px = max(10, min(64, MIN_WIDTH_PX // max(layout.symbols.shape)))
    grid = Image.fromarray(_get_cached_env(layout).grid.render(tile_px, maze.cell[::-1], direction))
    image = Image.new("RGB", (max(grid.width, MIN_WIDTH_PX), grid.height + CAPTION_PX))
    image.paste(grid)
    drawer, highlighted = ImageDraw.Draw(image), {fact.gap for fact in claim.facts} if claim else set()
    for index, (row, column) in enumerate(layout.objects):
        x, y = column * tile_px, row * tile_px
        drawer.text((x + tile_px / 2, y + tile_px / 2), layout.digits[index], anchor="mm", font_size=tile_px * 0.7)
        if index in highlighted:
            drawer.rectangle((x, y, x + tile_px, y + tile_px), outline=HIGHLIGHT_COLOUR, width=max(2, tile_px // 12))
    lines = [line for part in caption.splitlines() for line in textwrap.wrap(part, 66)]
    drawer.multiline_text((8, grid.height + 4), "\n".join(lines), font=ImageFont.load_default(14), spacing=3)
    return image


def render_query_jpeg(maze: MazeState, direction: int, claim: Claim) -> bytes:
    """Render the JPEG for the operator.

    Its caption gives the true descriptors, which the operator is assumed to know.
    """
    facts = list(describe_objects(maze.layout.names, maze.ground_truth).items())
    sentences = ("You know that {} is {}.".format(*facts[fact.gap]) for fact in claim.facts)
    jpeg = io.BytesIO()
    render_maze(maze, direction, "\n".join(sentences), claim).save(jpeg, "JPEG", quality=90)
    return jpeg.getvalue()


@functools.lru_cache(1)
def _get_cached_env(layout: Layout) -> UnknownObjectsEnv:
    return UnknownObjectsEnv(layout)


class FrameRecorder:
    """An `agent.EpisodeObserver` that buffers frames for `save`, and displays them live if `show_window` is set."""

    def __init__(self, *, show_window: bool = False) -> None:
        self._frames: list[tuple[Image.Image, float]] = []
        self._show_window = show_window

    def on_step(self, maze: MazeState, direction: int) -> None:
        """Record a frame of the current maze state."""
        self._scene = maze, direction
        facts = "; ".join(
            f"{name} was {fact}" for name, fact in describe_objects(maze.layout.names, maze.ground_truth).items()
        )
        caption = f"Move {maze.step_count}" + (f": {facts}" if maze.done and facts else "")
        self._add_frame(render_maze(maze, direction, caption), END_DURATION_S if maze.done else STEP_DURATION_S)

    def on_query(self, question: Question, reply: Reply | None) -> None:
        """Record a frame with a query and its reply."""
        caption = f"{question.claim.text}\nAnswer: {reply.value if reply else 'none'}"
        self._add_frame(render_maze(*self._scene, caption, question.claim), QUERY_DURATION_S)

    def save(self, path: Path) -> None:
        """Write the first MAX_ANIMATION_FRAMES frames to a new GIF file."""
        images, durations_s = zip(*self._frames, strict=True)
        with path.open("xb") as file:
            images[0].save(
                file,
                "GIF",
                append_images=images[1:],
                duration=[duration_s * 1000 for duration_s in durations_s],
                loop=0,
            )

    def _add_frame(self, image: Image.Image, duration_s: float) -> None:
        if len(self._frames) < MAX_ANIMATION_FRAMES:
            self._frames.append((image, duration_s))
        if self._show_window:
            self._display_frame(image)
            time.sleep(duration_s if self._show_window else 0)

    def _display_frame(self, image: Image.Image) -> None:
        import pygame

        try:
            screen = pygame.display.set_mode(image.size)
            if pygame.display.get_driver() == "offscreen":  # SDL's silent fallback when there is no display
                raise pygame.error("there is no display")
        except pygame.error as error:
            raise InputError(f"watch: cannot open a window ({error}). Use --animation FILE.gif instead") from None
        screen.blit(pygame.image.frombytes(image.tobytes(), image.size, "RGB"))
        pygame.display.flip()
        if pygame.event.get(pygame.QUIT):
            self._show_window = False
            pygame.display.quit()
