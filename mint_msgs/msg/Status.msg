# The state of the mission. It is over, and every node exits, once the phase is "landed".
std_msgs/Header header
string phase  # waiting, searching, inspecting, holding, returning or landed
string outcome  # why the search ended; empty until it has
float64 home_s  # flight time needed to return home and land, reserve included
Finding[] people
Finding[] possible_people
Box[] keep_out  # the operator's areas
Box[] search_here
string[] alarms  # the active faults, such as stale_depth
Proposals proposals
geometry_msgs/Point[] given_up  # abandoned floor patches, which remained unseen from their viewpoints
Opening[] openings
bool search_complete  # no opening, stair or surface that could hide a person is unsearched
bool is_landing  # the route leads down onto a landing site, so the collision monitor allows the touchdown
