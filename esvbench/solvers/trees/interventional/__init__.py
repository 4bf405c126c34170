"""Interventional TreeSHAP: absent features take their values from each background row in turn."""
