"""Pose estimation: odometry filtering."""
