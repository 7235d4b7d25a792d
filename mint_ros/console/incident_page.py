"""The page that sets up an incident, and saves it as a brief."""

import functools
import shlex
from dataclasses import replace
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtGui import QImageReader
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox, QFileDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from mint_ros.console.brief_draft import Point2D
from mint_ros.console.brief_editor import BriefEditor, Tool
from mint_ros.console.widgets import create_button, create_column, create_label, create_panel, create_row, set_state
from mint_ros.core import airframe
from mint_ros.core import brief as briefs
from mint_ros.errors import InputError
from mint_ros.mission.brief import save_brief

HEADINGS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")
MAX_FLOOR_PLAN_PX = 2000  # a larger image is downscaled as it is read


class IncidentPage(QWidget):
    """Only the outline has to be drawn. The rest is optional, or has a default."""

    def __init__(self, output_path: Path = Path("incident.yaml")) -> None:
        super().__init__()
        self.saved_path: Path | None = None
        self.editor = BriefEditor()
        self.editor.area_drawn.connect(self._add_named_area)
        self.tool_buttons = {
            t: create_button(t.value[0], functools.partial(self._select_tool, t), checkable=True) for t in Tool
        }
        self.name_field = QLineEdit("incident", maxLength=60)
        self.briefing_field = QLineEdit(maxLength=10_000, placeholderText="what is known")
        self.missing_count_field = QSpinBox(
            maximum=briefs.MAX_PEOPLE, specialValueText="not known", buttonSymbols=QSpinBox.NoButtons
        )
        self.battery_field = _create_spin_box(10, 0.5, 120, " min")
        self.height_field = _create_spin_box(3, airframe.PAD_HEIGHT_M, briefs.MAX_HEIGHT_M, " m")
        self.heading_field = QComboBox()
        self.heading_field.addItems(HEADINGS)
        self.area_name_field = QLineEdit(maxLength=60, placeholderText="such as: the paint shop")
        self.plan_width_field = _create_spin_box(self.editor.plan_width_m, 2, 1000, " m")
        self.plan_rotation_field = _create_spin_box(0, -180, 180, "° clockwise")
        self.output_path_field = QLineEdit(str(output_path))
        self.save_button = create_button("Save the brief", self._save_brief, "yes")
        self.message_label = create_label(object_name="chip", wrap=True)
        self.message_label.setTextInteractionFlags(Qt.TextSelectableByMouse)
        self.heading_field.currentIndexChanged.connect(self._update_editor)
        self.plan_width_field.valueChanged.connect(self._update_editor)
        self.plan_rotation_field.valueChanged.connect(self._update_editor)
        self.undo_button = create_button("Undo", self.editor.undo_edit)
        zoom_buttons = (
            create_button(text, functools.partial(self.editor.zoom_view, factor))
            for text, factor in (("Closer", 0.7), ("Wider", 1.4))
        )
        toolbar = create_row(*self.tool_buttons.values(), *zoom_buttons, self.undo_button)
        self.setLayout(
            create_column(
                toolbar, (create_row((self.editor, 7), (create_panel(self._build_form()), 3)), 1), self.message_label
            )
        )
        self._select_tool(Tool.OUTLINE)

    def load_floor_plan(self, path: str) -> None:
        """Load the image at `path` as the editor's background."""
        reader = QImageReader(path)
        reader.setDecideFormatFromContent(True)
        reader.setAutoTransform(True)  # applies a photograph's EXIF orientation
        if max(reader.size().width(), reader.size().height()) > MAX_FLOOR_PLAN_PX:
            reader.setScaledSize(reader.size().scaled(MAX_FLOOR_PLAN_PX, MAX_FLOOR_PLAN_PX, Qt.KeepAspectRatio))
        if (image := reader.read()).isNull():
            self._show_message(f"{path}: {reader.errorString()}; choose a PNG or JPEG picture", "bad")
            return
        self.editor.set_floor_plan(image)
        self._select_tool(Tool.PLAN)

    def _build_form(self) -> QFormLayout:
        form = QFormLayout()
        for name, field in {
            "Name": self.name_field,
            "People missing": self.missing_count_field,
            "Briefing": self.briefing_field,
            "Battery lasts": self.battery_field,
            "Ceiling": self.height_field,
            "Drone faces": self.heading_field,
            "Next area's name": self.area_name_field,
            "Floor plan": create_button("Open a picture", self._open_floor_plan_dialog),
            "Picture's width": self.plan_width_field,
            "Turn it by": self.plan_rotation_field,
            "Save as": self.output_path_field,
        }.items():
            form.addRow(create_label(name), field)
        form.addRow(self.save_button)
        return form

    def _select_tool(self, tool: Tool) -> None:
        self.editor.select_tool(tool)
        for button_tool, tool_button in self.tool_buttons.items():
            tool_button.setChecked(button_tool is tool)
        if tool is Tool.AREA:
            self.area_name_field.setFocus()
        self._show_message(tool.value[1])

    def _update_editor(self, _: object) -> None:
        self.editor.set_heading(45.0 * self.heading_field.currentIndex())
        self.editor.set_plan_transform(self.plan_width_field.value(), self.plan_rotation_field.value())

    def _open_floor_plan_dialog(self) -> None:
        # Not modal, so that the flight page stays usable.
        dialog = QFileDialog(self, "Floor plan", "", "Pictures (*.png *.jpg *.jpeg *.bmp *.tif *.tiff *.webp)")
        dialog.setFileMode(QFileDialog.ExistingFile)
        dialog.setAttribute(Qt.WA_DeleteOnClose)
        dialog.fileSelected.connect(self.load_floor_plan)
        dialog.show()

    def _add_named_area(self, corners: tuple[Point2D, Point2D]) -> None:
        if not (name := self.area_name_field.text().strip()):
            self._show_message("Type the area's name first, then drag a rectangle over it.", "warning")
            return
        self.editor.push_draft(replace(self.editor.draft, areas=(*self.editor.draft.areas, (name, *corners))))
        self.area_name_field.clear()
        self._select_tool(Tool.AREA)

    def _save_brief(self) -> None:
        path = Path(self.output_path_field.text().strip()).expanduser().absolute()
        try:
            brief = self.editor.draft.build_brief(
                name=self.name_field.text(),
                text=self.briefing_field.text(),
                missing=self.missing_count_field.value() or None,
                battery_s=60 * self.battery_field.value(),
                height_m=self.height_field.value(),
                yaw_deg=self.editor.yaw_deg,
            )
            path.touch(exist_ok=path == self.saved_path)
            self.saved_path = path
            save_brief(brief, path)
        except InputError as error:
            self._show_message(f"Not saved. {error}", "bad")
        except OSError as error:
            self._show_message(f"Not saved. {path}: {error.strerror}; choose another file", "bad")
        else:
            self._show_message(f"Saved. To fly it in the simulator: {format_fly_command(path)}")

    def _show_message(self, text: str, state: str = "") -> None:
        self.message_label.setText(text)
        set_state(self.message_label, state)


def format_fly_command(brief_path: Path) -> str:
    """Return the shell command that flies the brief at `brief_path`."""
    return f"mint-ros fly --operator console --brief {shlex.quote(str(brief_path))}"


def _create_spin_box(value: float, minimum: float, maximum: float, unit: str) -> QDoubleSpinBox:
    spin_box = QDoubleSpinBox(
        decimals=1, minimum=minimum, maximum=maximum, suffix=unit, buttonSymbols=QSpinBox.NoButtons
    )
    spin_box.setValue(value)
    return spin_box
