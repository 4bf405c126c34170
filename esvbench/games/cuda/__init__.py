"""GPU kernels for tables. Importing one of these modules imports CuPy."""
