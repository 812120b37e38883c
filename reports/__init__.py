"""Presents finished results in the terminal, as HTML and as data files."""
