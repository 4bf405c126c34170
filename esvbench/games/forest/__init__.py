"""The games of a sum of trees, read off its leaves with no model calls."""
