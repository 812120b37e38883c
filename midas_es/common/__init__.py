"""Utilities that every layer may import: messages, errors, arrays, files and concurrency."""
