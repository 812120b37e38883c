"""Builds a `Dataset` from typed rows, correcting duplicates, periods and region-wide anomalies."""
