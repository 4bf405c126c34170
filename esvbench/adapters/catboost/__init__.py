"""CatBoost: its models, its own files and its trees."""

from esvbench.adapters.catboost.adapter import adapt, load

__all__ = ["adapt", "load"]
