"""The operator's console: one Qt widget, in rqt or in a window of its own. `nodes/console_link.py` is its ROS side."""
