"""`flight.png`: each storey of the final map, with the trajectory and the findings."""

import itertools
import math
import textwrap

from PIL import Image, ImageDraw, ImageFont

from mint_ros.reporting.formatting import format_opening, format_outcome
from mint_ros.reporting.map_image import COLOURS
from mint_ros.reporting.record import MissionRecord
from mint_ros.reporting.storeys import format_storey_name, get_airborne_storeys, get_point_storey, get_storey_heights

FLIGHT_PLOT_FILE = "flight.png"
SUPERSAMPLING = 2  # PIL does not antialias lines; the sizes below include this factor
MAP_PX = 760 * SUPERSAMPLING  # the longer side
MIN_WIDTH_PX, MIN_HEIGHT_PX = 640 * SUPERSAMPLING, 360 * SUPERSAMPLING  # for the headline and the legend
MARGIN_PX, TITLE_PX, LEGEND_PX, ROW_PX = (size * SUPERSAMPLING for size in (16, 48, 200, 24))
FONT_PX, TITLE_FONT_PX = 14 * SUPERSAMPLING, 17 * SUPERSAMPLING
CAPTION_COLUMNS = 110
TEXT_COLOUR = COLOURS["wall or obstacle"]


def draw_flight(record: MissionRecord) -> Image.Image:
    """Return the image: the storeys from the ground up, north up, then the openings. Without a map it is blank."""
    plans = [_draw_storey(record, index) for index in range(len(get_storey_heights(record.map)))]
    label_px = ROW_PX if len(plans) > 1 else 0
    plan_width, row_height = plans[0].width, label_px + plans[0].height + MARGIN_PX
    captions = [part for line in _list_opening_lines(record) for part in textwrap.wrap(line, CAPTION_COLUMNS)]
    captions_top = TITLE_PX + max(len(plans) * row_height, MIN_HEIGHT_PX)
    size = max(plan_width, MIN_WIDTH_PX) + LEGEND_PX + MARGIN_PX, captions_top + len(captions) * ROW_PX
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(FONT_PX)
    draw.text(
        (MARGIN_PX, TITLE_PX / 2), format_headline(record), TEXT_COLOUR, ImageFont.load_default(TITLE_FONT_PX), "lm"
    )
    for index, plan in enumerate(plans):
        top = TITLE_PX + index * row_height
        if label_px:
            draw.text((MARGIN_PX, top), format_storey_name(record.map, index).capitalize(), TEXT_COLOUR, font)
        image.paste(plan, (MARGIN_PX, top + label_px))
    for index, caption in enumerate(captions):
        draw.text((MARGIN_PX, captions_top + index * ROW_PX), caption, TEXT_COLOUR, font)

    left = plan_width + 2 * MARGIN_PX
    for index, (name, colour) in enumerate(COLOURS.items()):
        y = TITLE_PX + index * ROW_PX
        draw.rectangle((left, y, left + MARGIN_PX, y + MARGIN_PX), colour, TEXT_COLOUR)
        draw.text((left + ROW_PX, y + MARGIN_PX / 2), name, TEXT_COLOUR, font, "lm")
    east, north = record.brief.size[:2]
    draw.text(
        (left, TITLE_PX + (len(COLOURS) + 0.5) * ROW_PX), f"{east:.0f} by {north:.0f} m\nnorth is up", TEXT_COLOUR, font
    )
    return image.reduce(SUPERSAMPLING)


def format_headline(record: MissionRecord) -> str:
    """Return a one-line summary of the mission."""
    report, missing_count = record.build_report(), record.brief.briefing.missing
    found_text = f"{len(report['people'])}{f' of {missing_count}' if missing_count else ''} found"
    question_text = f"{len(record.queries)} question{'' if len(record.queries) == 1 else 's'}"
    outcome = format_outcome(record.outcome, record.status).capitalize()
    return f"{outcome}: {found_text}, {question_text}, {report['duration_s']:.0f} s"


def format_summary(record: MissionRecord) -> str:
    """Return the headline, and a line for each opening that the drone could not pass."""
    return "\n".join([f"{format_headline(record)}.", *_list_opening_lines(record)])


def _list_opening_lines(record: MissionRecord) -> list[str]:
    return [
        f"Not passed, X{number}. {format_opening(opening, record.places, record.map)}."
        for number, opening in enumerate(record.status.openings, 1)
    ]


def _draw_storey(record: MissionRecord, storey_index: int) -> Image.Image:
    east, north = record.brief.size[:2]
    scale, floor_map, status = MAP_PX / max(east, north), record.map, record.status
    size = math.ceil(east * scale), math.ceil(north * scale)
    image = Image.new("RGB", size, COLOURS["not reached"])
    if floor_map is not None:
        cells = Image.fromarray(record.render_storey(storey_index))
        top, right = max(0, cells.height - north / floor_map.resolution), min(cells.width, east / floor_map.resolution)
        image = cells.resize(size, Image.Resampling.NEAREST, (0, top, right, cells.height))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(FONT_PX)

    def to_pixel(point: tuple[float, ...]) -> tuple[float, float]:
        return point[0] * scale, (north - point[1]) * scale

    def draw_marker(point: tuple[float, ...], colour_name: str, label: str) -> None:
        x, y = to_pixel(point)
        draw.circle((x, y), 7 * SUPERSAMPLING, COLOURS[colour_name], "white", SUPERSAMPLING)
        side, anchor = (1, "lm") if point[0] < east / 2 else (-1, "rm")
        draw.text(
            (x + side * 11 * SUPERSAMPLING, y), label, TEXT_COLOUR, font, anchor, stroke_width=4, stroke_fill="white"
        )

    trajectory = record.get_trajectory()
    samples = zip(get_airborne_storeys(floor_map, trajectory), trajectory, strict=True)
    for index, segment in itertools.groupby(samples, key=lambda sample: sample[0]):
        if index == storey_index:
            draw.line([to_pixel(position) for _, position in segment], COLOURS["flight"], 2 * SUPERSAMPLING, "curve")
    if storey_index == 0:
        draw_marker(record.brief.home.at, "flight", "home")
    for number, opening in enumerate(status.openings, 1):
        if get_airborne_storeys(floor_map, opening.position)[0] == storey_index:
            draw_marker(opening.position, "not passed", f"X{number}")
    for finding in status.possible_people:
        if get_point_storey(floor_map, finding.position) == storey_index:
            draw_marker(finding.position, "doubtful", "doubtful")
    for finding in status.people:
        if get_point_storey(floor_map, finding.position) == storey_index:
            label = f"found at {finding.time_s:.0f} s" if finding.time_s >= 0 else "found earlier"
            draw_marker(finding.position, "person", label)
    return image
