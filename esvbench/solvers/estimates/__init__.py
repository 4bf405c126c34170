"""Estimates of Shapley values, for games whose table is too expensive."""
