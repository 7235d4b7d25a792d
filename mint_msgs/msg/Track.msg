# A tracked object that may be a person.
int32 id
geometry_msgs/Point position  # m, the centre of the body
geometry_msgs/Vector3 size  # m
float64 confidence  # probability that it is a person, from the sensors alone
bool inspected  # the detectors have evaluated it at close range, with its centre in view
sensor_msgs/CompressedImage picture  # the best view, with the object outlined
bool walking  # when last seen
