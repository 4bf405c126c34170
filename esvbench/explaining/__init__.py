"""The public entry points for models and games, and their results."""
