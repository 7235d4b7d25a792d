"""Atari Pacman with one white rectangle whose descriptor is hidden from the agent."""
