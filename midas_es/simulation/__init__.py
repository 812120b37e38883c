"""Generates synthetic regions with known losses."""
