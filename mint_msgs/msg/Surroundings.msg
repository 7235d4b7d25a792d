# The local map for the collision monitor, in the map frame. The stamp is that of its newest frame.
std_msgs/Header header
NdArray origin  # (3,) m, the lowest corner of voxel [0, 0, 0]
float64 resolution  # m
NdArray voxels  # (x, y, z) uint8: 0 unknown, 1 free, 2 occupied
NdArray points  # (n, 3) float32 m, one measured surface point in each occupied voxel
NdArray keep_out  # (n, 7) float32 m, capsules around fires and people: both ends of the axis, and the radius
bool in_smoke
float64 ground_z  # m, the height of the surface under the drone
geometry_msgs/Vector3 shift  # m, drift correction: odometry + shift is the position in the map frame
float64 radius  # m, of the drone
float64 top_speed  # m/s, the maximum speed at which person detection keeps up
