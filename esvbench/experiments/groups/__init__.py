"""The Shapley paper's open problems: groups of at most k players, and special models."""
