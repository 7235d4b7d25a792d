# A door, gap or stair that leads to unsearched space, and that the drone could not pass.
geometry_msgs/Point position  # m, of its narrowest point
string reason  # width, smoke, fire, person, keep_out or blocked
float64 width_m  # measured at `position`
bool is_stair
