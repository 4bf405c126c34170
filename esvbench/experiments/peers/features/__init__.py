"""The time of each feature, by itself or beside another checkout of esvbench."""
