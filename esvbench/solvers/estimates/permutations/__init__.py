"""Estimates from many calls: gains along random orders of the players, with no fit."""
