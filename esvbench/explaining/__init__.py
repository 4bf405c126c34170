"""From a model and its rows, or from a game, to results. docs/architecture.md follows one call through."""
