"""Reads a utility's files into clean tables of bills, customers and inspections. Start at reader.py.

`formats` opens files as raw tables, `mapping` matches their headers to columns, `parsing` converts cells
to typed batches, and `cleaning` builds a `Dataset` from the batches.
"""
