"""Games that the user gives as a table, a file or a function."""
