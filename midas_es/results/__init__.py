"""Finished data for the reports: result tables, customer details and estimates of unbilled energy."""
