"""The link to a PX4 or ArduPilot autopilot. See docs/vehicle.md."""
