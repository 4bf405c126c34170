"""Estimates, for games whose table is too dear."""
