"""The row of buttons that selects which storey the map shows."""

import functools

from qtpy.QtWidgets import QPushButton, QWidget

from mint_ros.console.mission_model import MissionViewModel
from mint_ros.console.widgets import create_button, create_row
from mint_ros.elicit.messages import Query
from mint_ros.reporting.storeys import covers_storey, get_airborne_storeys, get_storey_heights


class StoreySelector(QWidget):
    """Follows the drone, or an open question about another storey, until a storey is selected.

    It is hidden while the map has one storey.
    """

    def __init__(self) -> None:
        super().__init__()
        self.storey_index = 0
        self.follow_button = create_button("Follow", self._follow_drone, "storey", checkable=True)
        self.storey_buttons: list[QPushButton] = []
        self._selected_height_m: float | None = None  # not an index, since a storey may be found under the selected one
        self._heights = get_storey_heights(None)
        self._layout = create_row(self.follow_button)
        self.setLayout(self._layout)
        self.hide()

    def refresh_view(self, model: MissionViewModel, query: Query | None) -> None:
        """Update the buttons and `storey_index`. `query` is the open question."""
        self._heights = heights = get_storey_heights(model.floor_map)
        if self._selected_height_m is None:
            self.storey_index = _select_followed_storey(model, query)
        else:
            self.storey_index = int(abs(heights - self._selected_height_m).argmin())
        for index in range(len(self.storey_buttons), len(heights)):
            select = functools.partial(self._select_storey, index)
            self.storey_buttons.append(create_button("", select, "storey", checkable=True))
            self._layout.addWidget(self.storey_buttons[-1])
        for index, storey_button in enumerate(self.storey_buttons):
            storey_button.setVisible(index < len(heights))
            storey_button.setChecked(index == self.storey_index)
            if index < len(heights):
                storey_button.setText(f"{index}: {heights[index]:.1f} m" if index else "Ground")
        self.follow_button.setChecked(self._selected_height_m is None)
        self.setVisible(len(heights) > 1)

    def _follow_drone(self) -> None:
        self._selected_height_m = None

    def _select_storey(self, index: int) -> None:
        self._selected_height_m = float(self._heights[index])


def _select_followed_storey(model: MissionViewModel, query: Query | None) -> int:
    floor_map, odometry = model.floor_map, model.odometry
    drone_index = int(get_airborne_storeys(floor_map, odometry.position)[0]) if odometry else 0
    regions = query.proposition.regions if query else ()
    candidates = (drone_index, *range(len(get_storey_heights(floor_map))))
    return next((i for i in candidates if any(covers_storey(floor_map, box, i) for box in regions)), drone_index)
