"""Estimates from many calls: marginal contributions along antithetic permutations of the players, with no fit."""
