"""Shapley values, group values and interactions of games."""
