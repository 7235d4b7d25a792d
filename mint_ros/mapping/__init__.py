"""The 3D map: occupancy, the distance field, coverage, smoke and storeys."""
