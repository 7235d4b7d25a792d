# Requests a rendering from the splat node at this camera pose. It replaces a pending request with the same id.
string id  # chosen by the client, and copied to the reply
geometry_msgs/Point position
float64 yaw  # rad, anticlockwise from east
float64 pitch  # rad, up is positive
uint32 width 480  # px; the aspect ratio is 4:3
