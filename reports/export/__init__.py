"""Writes results as tables, workbooks, JSON and GeoJSON."""
