"""Solvers. Each takes games, and knows nothing of models or of printing."""
