"""Backtests: measures how a knowledge base ranks past inspections."""
