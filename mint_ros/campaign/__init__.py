"""Many simulated missions, scored and compared."""
