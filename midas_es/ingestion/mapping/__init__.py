"""Matches a file's headers to the columns of a table schema."""
