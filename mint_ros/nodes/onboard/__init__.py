"""The onboard nodes of a drone that has an autopilot or a ground station."""
