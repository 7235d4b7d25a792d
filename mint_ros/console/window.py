"""The console's top-level widget."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QResizeEvent
from qtpy.QtWidgets import QFrame, QStackedWidget, QTabBar, QWidget

from mint_ros.console import style
from mint_ros.console.flight_page import FlightPage
from mint_ros.console.incident_page import IncidentPage
from mint_ros.console.widgets import create_column, create_panel, create_row
from mint_ros.nodes.console_interface import ConsoleConnection


class StyledWindow(QFrame):
    """Applies the console's stylesheet to its content, scaled to the window's size."""

    def __init__(self, title: str, content: QWidget) -> None:
        super().__init__(objectName="console", windowTitle=title)
        self._em = 0
        layout = create_column(content)
        layout.setContentsMargins(8, 4, 8, 8)
        self.setLayout(layout)
        self.setFocusProxy(content)
        self.resize(1280, 720)
        self._update_stylesheet()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_stylesheet()

    def _update_stylesheet(self) -> None:
        if (em := style.compute_em_px(self.width(), self.height())) != self._em:
            self._em = em
            self.setStyleSheet(style.build_stylesheet(em))


class Console(StyledWindow):
    """The flight page, and the page that sets up an incident."""

    def __init__(self, link: ConsoleConnection) -> None:
        tabs, pages = QTabBar(focusPolicy=Qt.NoFocus, drawBase=False), QStackedWidget()
        flight_page, incident_page = FlightPage(link), IncidentPage()
        super().__init__(
            "MINT console",
            create_panel(create_column(create_row(tabs, (flight_page.notification_label, 1)), (pages, 1))),
        )
        self.tabs, self.flight_page, self.incident_page = tabs, flight_page, incident_page
        for name, page in (("Flight", flight_page), ("New incident", incident_page)):
            tabs.addTab(name)
            pages.addWidget(page)
        tabs.currentChanged.connect(pages.setCurrentIndex)
        self.setFocusProxy(flight_page)
        # Never switch the page automatically: keys typed into a text field would answer the question.
        flight_page.query_changed.connect(self._update_flight_tab_title)
        tabs.currentChanged.connect(self._update_flight_tab_title)

    def _update_flight_tab_title(self, _: object) -> None:
        has_hidden_query = self.flight_page.question_panel.query and self.tabs.currentIndex()
        self.tabs.setTabText(0, "Flight: A QUESTION IS WAITING" if has_hidden_query else "Flight")
