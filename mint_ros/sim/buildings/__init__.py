"""Generates seeded, feasible scenarios in several kinds of building."""
