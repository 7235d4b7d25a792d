"""Setting up an incident, and the frame that it is flown in."""

import numpy as np
import pytest
from console_driver import click_button, drag_mouse
from mission_process import SMALL_ROOM, read_ground_truth
from PIL import Image
from qtpy.QtTest import QTest

from mint_ros import cli
from mint_ros.bringup import preflight
from mint_ros.console.brief_draft import BriefDraft
from mint_ros.console.brief_editor import Tool
from mint_ros.console.incident_page import IncidentPage
from mint_ros.console.window import StyledWindow
from mint_ros.core.geometry import Box
from mint_ros.elicit.messages import Proposition, Query, QueryState, Reply
from mint_ros.errors import InputError
from mint_ros.messages import Battery, Finding, Odometry, Phase, Status
from mint_ros.mission.brief import load_brief, save_brief
from mint_ros.mission.operator_plugin import OperatorComponent
from mint_ros.settings import Settings
from mint_ros.sim.operators import ScriptedOperator
from mint_ros.sim.scenario import load_scenario
from mint_ros.sim.simulator import Simulator

FORM = {"name": "depot", "text": "", "missing": None, "battery_s": 300.0, "height_m": 3.0, "yaw_deg": 0.0}
SQUARE = ((-5.0, -5.0), (5.0, -5.0), (5.0, 5.0), (-5.0, 5.0))


@pytest.fixture
def page(tmp_path):
    page = IncidentPage(tmp_path / "incident.yaml")
    window = StyledWindow("test", page)
    window.show()
    yield page
    window.close()


def test_outline_is_drawn_by_clicks_and_undo_removes_a_vertex(page):
    for corner in ((-2, -2), (20, -2), (25, 20), (20, 6), (-2, 6)):
        drag_mouse(page.editor, corner)
        if corner == (25, 20):
            click_button(page.undo_button)
    click_button(page.save_button)
    brief = load_brief(page.saved_path)
    assert brief.outline == ((0, 0), (22, 0), (22, 8), (0, 8))
    assert (brief.home.at, brief.briefing.missing, brief.battery_s) == ((2, 2), None, 600)


def test_file_is_overwritten_only_by_the_page_that_wrote_it(page, tmp_path):
    (tmp_path / "incident.yaml").write_text("yesterday's")
    drag_mouse(page.editor, (-5, -5), (5, 5))
    click_button(page.save_button)
    assert "Not saved" in page.message_label.text() and (tmp_path / "incident.yaml").read_text() == "yesterday's"
    QTest.keyClicks(page.output_path_field, "2")
    click_button(page.save_button)
    drag_mouse(page.editor, (-5, -5), (9, 5))
    click_button(page.save_button)
    assert load_brief(tmp_path / "incident.yaml2").size == (14, 10, 3)


def test_floor_plan_is_drawn_to_scale_as_the_background(page, tmp_path):
    (tmp_path / "notes.png").write_text("no picture")
    page.load_floor_plan(str(tmp_path / "notes.png"))
    assert "choose a PNG or JPEG" in page.message_label.text()
    Image.new("RGB", (4000, 2000), "red").save(tmp_path / "plan.png", "JPEG")
    page.load_floor_plan(str(tmp_path / "plan.png"))
    page.plan_width_field.setValue(20)
    assert page.editor.tool is Tool.PLAN
    drag_mouse(page.editor, (0, 0), (10, 5))

    def sample_is_red(*positions):
        screenshot = page.editor.grab().toImage()
        return [
            screenshot.pixelColor(page.editor.world_to_screen(position).toPoint()).green() < 50
            for position in positions
        ]

    assert sample_is_red((3, 3), (19, 9), (21, 9), (19, 11), (-3, 3)) == [True, True, False, False, False]
    page.plan_rotation_field.setValue(90)
    assert sample_is_red((14, 14), (19, 9)) == [True, False]


@pytest.mark.parametrize(
    ("draft", "form", "expected_message"),
    [
        (BriefDraft(), {}, "outline: drag a rectangle"),
        (BriefDraft(tuple((x + 8, y) for x, y in SQUARE)), {}, "outline: must go round the pad"),
        (BriefDraft(SQUARE, entrance=(9.0, 0.0)), {}, "entrance: is outside"),
        (BriefDraft(SQUARE, last_seen=(((20.0, 0.0), 3.0),)), {}, "the circle is outside"),
        (BriefDraft(tuple((20 * x, 20 * y) for x, y in SQUARE)), {}, "split the search area"),
        (BriefDraft(SQUARE), {"name": "../up"}, "name: must be a directory name"),
    ],
)
def test_invalid_draft_raises_a_specific_error(draft, form, expected_message):
    with pytest.raises(InputError, match=expected_message):
        draft.build_brief(**FORM | form)


@pytest.mark.parametrize("seed", range(10))
def test_brief_preserves_positions_relative_to_home(seed):
    rng = np.random.default_rng(seed)
    outline = tuple(map(tuple, (SQUARE * rng.uniform(0.8, 6, (4, 2))).tolist()))
    entrance, last_seen = map(tuple, rng.uniform(-2, 2, (2, 2)).tolist())
    brief = BriefDraft(outline, entrance, ((last_seen, 2.0),), (("yard", (-1.0, -2.0), (3.0, 1.0)),)).build_brief(
        **FORM
    )
    brief_positions = [
        *brief.outline,
        brief.entrance,
        brief.briefing.last_seen[0].at,
        brief.areas[0].min,
        brief.areas[0].max,
    ]
    assert np.subtract(brief_positions, brief.home.at) == pytest.approx(
        np.array([*outline, entrance, last_seen, (-1, -2), (3, 1)])
    )


def test_simulator_and_its_operator_use_the_briefs_frame_and_battery(tmp_path):
    """The small room's home (1.5, 2) becomes (5, 5), and its person (11.5, 5)."""
    scenario, settings = load_scenario(SMALL_ROOM), Settings(out=tmp_path)
    save_brief(BriefDraft(SQUARE).build_brief(**FORM), tmp_path / preflight.BRIEF_FILE)
    simulator = Simulator(scenario, settings)
    messages_by_type = {type(message): message for message in simulator.step(0.0)}
    simulator.close()
    assert (
        messages_by_type[Odometry].position[:2] == pytest.approx([5, 5], abs=0.1)
        and messages_by_type[Battery].fraction == 1
    )
    assert [read_ground_truth(tmp_path)[0][axis] for axis in "xy"] == [5, 5]

    operator = OperatorComponent(ScriptedOperator(scenario, settings))

    def get_reply(query_id, x, y):
        proposition = Proposition(str(query_id), "person_in", "", regions=(Box((x - 1, y - 1, 0), (x + 1, y + 1, 3)),))
        operator.receive(Query(query_id, query_id, QueryState.OPEN, proposition, "", "", 0.0, 20.0))
        return operator.step(10.0)[0].reply

    assert [get_reply(1, 11.5, 5), get_reply(2, 8, 2)] == [Reply.YES, Reply.NO]
    operator.receive(Status(0.0, Phase.SEARCHING, "", 0.0, (Finding(1, (11.5, 5, 0.2), 1.0, 0.0, b""),), ()))
    assert get_reply(3, 11.5, 5) is Reply.NO


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["console"], "DISPLAY is not set"),
        (["incident"], "DISPLAY is not set"),
        (["incident", "--out", str(SMALL_ROOM)], "never overwritten"),
        (["fly", "--operator", "console"], "DISPLAY is not set"),
        (["fly", "--brief", "lost.yaml"], "lost.yaml: No such file"),
    ],
)
def test_invalid_input_is_rejected_and_nothing_is_written(arguments, expected_message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert cli.main(arguments) == 2
    assert expected_message in capsys.readouterr().err and not any(tmp_path.iterdir())
