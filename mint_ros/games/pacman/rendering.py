"""Render Pacman for human operators."""

import io
import textwrap

from PIL import Image, ImageDraw, ImageFont

from mint_ros.games.pacman.env import REWARD_SCALE, PacmanEnv
from mint_ros.llm.operator import describe_objects

SCREEN_PX = (320, 210)  # the maze and the score, in the proportions of a television
CAPTION_PX = 66


def render_screen(env: PacmanEnv, caption: str) -> Image.Image:
    """Render the current screen above `caption`."""
    image = Image.new("RGB", (SCREEN_PX[0], SCREEN_PX[1] + CAPTION_PX))
    image.paste(Image.fromarray(env.render()[16:226]).resize(SCREEN_PX, Image.Resampling.NEAREST))
    text = "\n".join(line for part in caption.splitlines() for line in textwrap.wrap(part, 52))
    ImageDraw.Draw(image).multiline_text((4, SCREEN_PX[1] + 2), text, font=ImageFont.load_default(12), spacing=2)
    return image


def render_query_jpeg(env: PacmanEnv) -> bytes:
    """Render the JPEG for the operator.

    Its caption gives the true descriptor, which the operator is assumed to know.
    """
    (fact,) = describe_objects(("",), env.ground_truth, REWARD_SCALE).values()
    jpeg = io.BytesIO()
    render_screen(env, f"You know that the white rectangle is {fact}.").save(jpeg, "JPEG", quality=90)
    return jpeg.getvalue()
