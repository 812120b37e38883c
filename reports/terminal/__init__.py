"""Prints results to the terminal."""
