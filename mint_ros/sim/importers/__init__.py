"""Converts a map_server map, a mesh or an IFC model into a scenario."""
