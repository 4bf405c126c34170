"""GPU kernels of the table solvers. Importing one of these modules imports CuPy."""
