"""A mock MAVLink autopilot for the simulated drone, which emulates PX4 or ArduPilot."""
