"""TreeSHAP: exact values of a sum of trees, at any width. docs/methods.md has the mathematics."""
