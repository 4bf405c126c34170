"""XGBoost: its models, its own files and its trees."""

from esvbench.adapters.xgboost.adapter import adapt, load

__all__ = ["adapt", "load"]
