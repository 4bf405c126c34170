"""The machine: compilation, memory, threads and worker processes."""
