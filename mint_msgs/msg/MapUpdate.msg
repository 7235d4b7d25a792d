# The blocks of the 3D map that have changed. mint_ros.mapping.grid.CellGrid assembles them.
std_msgs/Header header
float64 resolution  # m, the edge of a cell
NdArray blocks  # (n, 3) int32 block indices
NdArray cells  # (n, 3, 4, 4, 4) uint8: the flags, proximity and surface point of each block's cells
NdArray storey_heights  # (storeys,) float32 m, ascending
NdArray fires  # (n, 4) float32 m: the centre, and the keep-out radius
NdArray keep_out  # (n, 7) float32, as in Surroundings; the fires' capsules come first
geometry_msgs/Vector3 shift  # as in Surroundings
