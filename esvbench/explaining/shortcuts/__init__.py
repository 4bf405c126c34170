"""Ways around calling the whole model. One that cannot be read, or disagrees with the model, is dropped."""
