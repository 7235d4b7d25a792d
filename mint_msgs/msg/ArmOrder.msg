# The operator's command to arm the motors and take off. Ignored unless stamped within 3 s of /clock.
std_msgs/Header header
