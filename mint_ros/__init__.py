"""Drone search and rescue that asks its operator only the questions that change its plan."""
