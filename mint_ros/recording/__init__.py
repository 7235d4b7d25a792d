"""Maps a building, and finds the people in it, from a ROS bag. It needs no ROS."""
