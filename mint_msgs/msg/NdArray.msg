# A NumPy array in C order. An empty dtype represents None.
string dtype  # as in numpy.dtype.str, such as "<f4"
uint32[] shape
uint8[] data
