# A confirmed or unconfirmed person detection, as reported to the rescue team.
int32 id  # of its track
geometry_msgs/Point position
float64 confidence
builtin_interfaces/Time time
sensor_msgs/CompressedImage picture
