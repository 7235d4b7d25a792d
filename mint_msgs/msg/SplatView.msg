# The reply to a PoseRequest or a PlaceRequest, with the pose that was used.
string id
geometry_msgs/Point position
float64 yaw  # rad
float64 pitch  # rad
sensor_msgs/CompressedImage picture  # empty if the requested region has not been observed
