"""Converts raw cells to typed columns with standard names."""
