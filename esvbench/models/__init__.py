"""Users' models and data, and the game that they make together."""
