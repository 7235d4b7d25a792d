"""A Gaussian splat model of the building, for visualisation only. Planning does not use it."""
