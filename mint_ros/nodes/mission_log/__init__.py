"""The mission log, `mission.mcap`: a ROS 2 bag of a mission's messages that is readable at all times."""

from mint_ros.nodes import interfaces

# A lockstep mission has not loaded the ROS messages before this import.
interfaces.load_messages()
