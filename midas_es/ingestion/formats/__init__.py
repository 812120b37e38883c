"""Opens files, archives and data frames as raw tables."""
