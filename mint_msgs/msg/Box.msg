# An axis-aligned box in the map frame, in metres.
geometry_msgs/Point min
geometry_msgs/Point max
