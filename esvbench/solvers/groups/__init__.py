"""What is known of one game beyond its Shapley values: groups' values, and interactions."""
