"""Learns from past runs: the landmarks on the way to success, and weighted rules that reach each of them."""
