"""Exact values of sums of product games, by quadrature (docs/methods.md)."""
