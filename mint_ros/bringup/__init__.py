"""Validates a mission's input, starts its nodes and supervises them."""
