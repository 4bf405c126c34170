"""Sending a function to workers as it is now, whatever they have imported before."""
