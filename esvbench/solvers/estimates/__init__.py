"""Estimates from random walks, for games whose table is too dear."""
