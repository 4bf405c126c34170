"""`run-lime`: the LIME paper's experiment."""
