"""The schemas of the input tables, and the types that ingestion returns."""
