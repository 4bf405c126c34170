"""LightGBM: its models, its own files and its trees."""

from esvbench.adapters.lightgbm.adapter import adapt, load

__all__ = ["adapt", "load"]
