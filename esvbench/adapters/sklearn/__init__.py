"""scikit-learn's estimators, and any other that follows its conventions."""

from esvbench.adapters.sklearn.estimator import EstimatorAdapter

adapt = EstimatorAdapter
