"""Geometry that every layer uses."""
