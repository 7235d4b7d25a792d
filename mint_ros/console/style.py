"""The console's colours and sizes."""

BACKGROUND, PANEL, BORDER = "#14171c", "#20252d", "#3d4552"
TEXT, DIM = "#f2f4f7", "#a9b2c0"
SUCCESS, WARNING, ERROR, HIGHLIGHT = "#1d8649", "#ffc233", "#c8372d", "#ffc800"
MIN_EM_PX, MAX_EM_PX = 12, 40
WINDOW_SIZE_EM = (86, 48)  # width and height


def compute_em_px(width: int, height: int) -> int:
    """Return the default font size in pixels for a window of `width` by `height` pixels."""
    return max(MIN_EM_PX, min(round(width / WINDOW_SIZE_EM[0]), round(height / WINDOW_SIZE_EM[1]), MAX_EM_PX))


def build_stylesheet(em: int) -> str:
    """Return the stylesheet for a font size of `em` pixels. Buttons are large enough for a gloved finger."""
    pad = em // 2
    return f"""
        QWidget {{ color: {TEXT}; font-size: {em}px; }}
        #console, QStackedWidget, QMenu, QFileDialog {{ background: {BACKGROUND}; }}
        #card {{ background: {PANEL}; border: 3px solid {PANEL}; border-radius: {pad}px; }}
        #card[state="open"] {{ border-color: {HIGHLIGHT}; }}
        #dim {{ color: {DIM}; }}
        #title {{ font-size: {em * 4 // 3}px; font-weight: bold; }}
        #branch {{ background: {BACKGROUND}; padding: {pad // 2}px; }}
        #chip {{ background: {PANEL}; border-radius: {pad // 2}px; padding: {pad}px; }}
        #chip[state="empty"] {{ background: transparent; }}
        #chip[state="bad"] {{ background: {ERROR}; font-weight: bold; }}
        #chip[state="warning"] {{ background: {WARNING}; color: black; }}
        QPushButton {{ background: {BORDER}; border: none; border-radius: {pad}px; padding: 0 {pad}px;
                       min-height: {em * 3}px; }}
        QPushButton:pressed, QPushButton:checked {{ background: {WARNING}; color: black; }}
        #yes, #no, #unsure {{ font-size: {em * 5 // 4}px; font-weight: bold; min-width: {em * 19 // 2}px;
                              min-height: {em * 7 // 2}px; }}
        #yes {{ background: {SUCCESS}; }}
        #no {{ background: {ERROR}; }}
        #yes:disabled, #no:disabled, QPushButton:disabled {{ background: #2a303a; color: #77808e; }}
        QListWidget, QScrollArea, #tree {{ background: {PANEL}; border: none; }}
        QListWidget::item {{ padding: {pad // 2}px; border-bottom: 1px solid {BORDER}; }}
        QListWidget::item:selected {{ background: {WARNING}; color: black; }}
        QLineEdit, QAbstractSpinBox, QComboBox, QAbstractItemView, QHeaderView::section {{ background: {PANEL}; }}
        QLineEdit, QAbstractSpinBox, QComboBox {{ border: 1px solid {BORDER}; min-height: {em * 2}px; }}
        #why, #storey {{ min-height: {em * 9 // 4}px; }}
        QScrollBar:vertical {{ background: {BACKGROUND}; width: {em}px; }}
        QScrollBar::handle:vertical {{ background: {BORDER}; min-height: {em * 2}px; }}
        QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; }}
        QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
        QTabWidget::pane {{ border: none; }}
        QTabBar::tab {{ background: {BACKGROUND}; color: {DIM}; padding: {pad}px; border-bottom: 3px solid {BORDER}; }}
        QTabBar::tab:selected {{ color: {TEXT}; border-color: {HIGHLIGHT}; }}
        QProgressBar {{ background: {BACKGROUND}; border: none; max-height: {pad}px; }}
        QProgressBar::chunk {{ background: {HIGHLIGHT}; }}
    """
