# The state of the link to an autopilot.
std_msgs/Header header
string stage  # not_ready, ready, arming, taking_off, flying, landing, landed or released
string reason  # human-readable; empty when there is no fault
