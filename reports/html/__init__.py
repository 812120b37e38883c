"""Renders self-contained HTML pages, which open offline."""
