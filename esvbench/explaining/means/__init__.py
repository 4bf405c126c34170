"""Questions about a whole data set: what lowers the mean loss, and what shifted the mean output."""
