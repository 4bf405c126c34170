"""The code and data that a function of the user's depends on."""
