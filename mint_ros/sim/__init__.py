"""The simulator and its ground truth. Flight code must not import this package."""
