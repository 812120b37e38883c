"""Explanations of why a rule fired or did not, as data and as sentences."""
