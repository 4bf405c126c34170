"""`run-peers`: speed and accuracy beside other libraries."""
