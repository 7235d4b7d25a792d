# Every track so far. Ids are stable.
std_msgs/Header header
Track[] tracks
string[] alarms  # what limits the detectors: low_thermal_contrast, low_visibility
