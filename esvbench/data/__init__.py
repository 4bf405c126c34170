"""The user's rows and background, in the form that their model takes."""
