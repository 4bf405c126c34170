"""Exact values of games whose structure gives them with no model calls: trees, products, and sums of such."""
