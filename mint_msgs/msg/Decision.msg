# A choice among options, under weighted hypotheses about the unknowns.
std_msgs/Header header
NdArray values  # (hypotheses, options) float32; higher is better
NdArray weights  # (hypotheses,) float32, summing to 1
NdArray masks  # (propositions, hypotheses) bool: the hypotheses in which each proposition is true
Proposition[] propositions
string[] options  # each completes "I will ..."
uint32 replies_heard  # the revision of the newest query that the weights take into account
NdArray map  # (h, w, 3) uint8 RGB, north up
float64[] map_extent  # m east and north of the origin that the map covers
