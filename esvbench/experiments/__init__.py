"""The papers' experiments and the comparison with other libraries."""
