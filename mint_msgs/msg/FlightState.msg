# The state of the flight node's failsafes.
std_msgs/Header header
string[] alarms
bool landing  # the failsafes have taken control permanently
bool landed
