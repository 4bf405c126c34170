"""What is known of one game beyond its Shapley values: the values of groups, and interactions.

Groups are exact (`AdditiveGroups`, `TabulatedGroups`, and the trees' `TreeGroups`), sampled (`SampledGroups`) or
stored (`StoredGroups`). `LazyGroups` stands for those that were dropped to save memory, and solves the game again.
"""
