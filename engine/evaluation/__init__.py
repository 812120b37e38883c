"""Vectorized evaluation of expressions, with missing values and three-valued logic."""
