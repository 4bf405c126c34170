"""Estimates from few calls: a surrogate fitted to *splits*, each a coalition and its complement."""
