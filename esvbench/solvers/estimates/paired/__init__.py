"""Estimates from few calls: a surrogate is fitted to paired coalitions, and its residuals correct it.

In this package a *pair* is a coalition with its complement. It is given by its smaller *side*, and has that side's
size. The game's *odd part* at a pair is half the difference of the two values, and its *even part* is their mean.
"""
