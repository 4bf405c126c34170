"""The kinds of result. Each is one class, with its options, its plan, its results and their views."""
