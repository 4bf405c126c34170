"""Models, data and containers drawn at random, and brute force through each model's own methods."""
