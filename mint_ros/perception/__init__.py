"""Turn camera frames into occupancy, search coverage, hazards and tracked detections."""
