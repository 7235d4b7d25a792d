# A statement about the world that the operator can be asked to confirm. The fields are those of Query.
string key
string kind
string text
string gap
Box[] regions
geometry_msgs/Point[] points
sensor_msgs/CompressedImage picture  # when empty, the regions are highlighted on the decision's map
