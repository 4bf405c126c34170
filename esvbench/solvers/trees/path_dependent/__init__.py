"""Path-dependent TreeSHAP: at a split on an absent feature, a row goes both ways, as the training data did.

Each leaf is a product game (`solvers/quadrature.py`). A player's factor is 1 or 0 if it is present, by whether the row
*passes* all its tests on the way. If it is absent, its factor is its *cover*: the product of those tests' shares.
"""
