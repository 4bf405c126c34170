"""`run-esv`: the Shapley paper's experiment."""
