# A plan of each storey, projected from the 3D map. Cell [s, i, j] is centred on (i + 0.5, j + 0.5) * resolution.
std_msgs/Header header
float64 resolution  # m
NdArray storey_heights  # (storeys,) float32 m, of each floor found so far, ascending; the first is 0
NdArray floor  # (storeys, x, y) uint8: 0 unseen, 1 searched, 2 solid, 3 seen but not searched, 4 outside, 5 no floor
NdArray elevation  # (storeys, x, y) uint8 cm above the storey's floor, of the surface that `floor` describes
NdArray smoke  # (storeys, x, y) bool
NdArray fires  # (n, 4) float32, as in MapUpdate
geometry_msgs/Vector3 shift  # as in Surroundings
