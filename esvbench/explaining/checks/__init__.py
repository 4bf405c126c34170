"""Holding what we make of a model, and what we return, against the model itself."""
