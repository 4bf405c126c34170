"""Exact algorithms on one table of 2^n values."""
