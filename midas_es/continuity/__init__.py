"""Computes the interruption limits of consumer sets from their most similar sets."""
