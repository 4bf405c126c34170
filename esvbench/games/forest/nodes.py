"""All the nodes of a forest, in arrays."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from esvbench.adapters.forest import Tree, Unreadable


class _CategoryFlags(NamedTuple):
    """The sets of categories, as `Nodes` keeps them. Going by ranks keeps them small where the codes are large."""

    starts: np.ndarray
    sizes: np.ndarray
    is_member: np.ndarray
    codes: dict[int, np.ndarray]

    @classmethod
    def of(cls, sets: dict[int, np.ndarray], features: np.ndarray) -> _CategoryFlags:
        """Takes the codes that go left at some nodes, and every node's feature."""
        by_feature = defaultdict(list)
        for node, members in sets.items():
            by_feature[int(features[node])].append(members)
        codes = {feature: np.unique(np.concatenate(members)) for feature, members in by_feature.items()}
        starts, sizes = np.zeros(features.size, np.int64), np.full(features.size, -1)
        flags, start = [np.zeros(0, bool)], 0
        for node, members in sets.items():
            flags.append(np.bincount(codes[features[node]].searchsorted(members)) > 0)
            starts[node], sizes[node] = start, flags[-1].size
            start += flags[-1].size
        return cls(starts, sizes, np.concatenate(flags), codes)


class Nodes(NamedTuple):
    """Every tree's nodes, end to end."""

    roots: np.ndarray
    left: np.ndarray
    right: np.ndarray
    features: np.ndarray  # Indices in `used_features`.
    thresholds: np.ndarray
    missing_left: np.ndarray
    categories_start: np.ndarray
    categories_size: np.ndarray
    is_member: np.ndarray  # For each set of categories in turn, a flag for each rank among its feature's `codes`.
    values: np.ndarray
    shares: np.ndarray  # Each node's share of its parent's cover. NaN where the library keeps none.
    first_scores: np.ndarray  # For each tree.
    used_features: np.ndarray
    has_splits: bool
    codes: dict[int, np.ndarray]  # For each used feature that has categories, those in any of its sets, ascending.

    @classmethod
    def of(cls, trees: list[Tree]) -> Nodes:
        sizes = [tree.left.size for tree in trees]
        roots = np.cumsum(sizes) - sizes

        def joined(name: str, dtype: type) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees], dtype=dtype)

        is_split = joined("left", np.int64) >= 0
        offsets = np.repeat(roots, sizes)
        left, right = (np.where(is_split, joined(side, np.int64) + offsets, -1) for side in ("left", "right"))
        features = joined("features", np.int64)
        # The kernels need a feature to look at, even where no tree has a split.
        used = np.flatnonzero(np.bincount(features[is_split])) if is_split.any() else np.zeros(1, np.int64)
        features = used.searchsorted(features)
        sets = {
            root + node: np.asarray(members, np.int64)
            for root, tree in zip(roots.tolist(), trees, strict=True)
            for node, members in tree.categories.items()
        }
        flags = _CategoryFlags.of(sets, features)
        if np.isin(features[is_split & (flags.sizes < 0)], list(flags.codes)).any():
            raise Unreadable("the trees test one feature both against thresholds and as a category")
        values = joined("values", np.float64)
        values[roots[~is_split[roots]]] = 0  # A tree of one leaf is part of the constant.
        return cls(
            roots=roots,
            left=left,
            right=right,
            features=features,
            thresholds=joined("thresholds", np.float64),
            missing_left=joined("missing_left", bool),
            categories_start=flags.starts,
            categories_size=flags.sizes,
            is_member=flags.is_member,
            values=values,
            shares=_shares(joined("covers", np.float64), left[is_split], right[is_split]),
            first_scores=np.array([tree.first_score for tree in trees]),
            used_features=used,
            has_splits=bool(is_split.any()),
            codes=flags.codes,
        )

    def with_category_ranks(self, cells: np.ndarray) -> np.ndarray:
        """Replaces each category in used features x rows by its rank among the `codes`, or by -1."""
        for feature, codes in self.codes.items():
            whole = np.trunc(cells[feature])
            ranks = np.where(np.isin(whole, codes), codes.searchsorted(whole), -1)
            cells[feature] = np.where(np.isnan(whole), np.nan, ranks)
        return cells

    @property
    def scores(self) -> int:
        return int(self.first_scores.max()) + self.values.shape[1]

    def roots_of(self, score: int) -> np.ndarray:
        """Of the trees that add to that score."""
        return self.roots[self.first_scores == score - score % self.values.shape[1]]

    def values_of(self, score: int) -> np.ndarray:
        return np.ascontiguousarray(self.values[:, score % self.values.shape[1]])


def tree_sums(nodes: Nodes, score: int, cells: np.ndarray, is_known: np.ndarray | bool = True) -> np.ndarray:
    """Returns each row's score, less the forest's constant. It is meant for a few rows, and needs no compiling.

    Args:
        cells: Used features x rows.
        is_known: For each used feature. At a split on any other, a row goes both ways, weighted by the cover.
    """
    roots, values, count = nodes.roots_of(score), nodes.values_of(score), cells.shape[1]
    is_known = np.broadcast_to(is_known, len(cells))
    at, rows = np.repeat(roots, count), np.tile(np.arange(count), roots.size)
    weights, sums = np.ones(at.size), np.zeros(count)
    while at.size:
        is_leaf = nodes.left[at] < 0
        sums += np.bincount(rows, np.where(is_leaf, weights * values[at], 0), count)
        goes_on = ~is_leaf & (weights != 0)
        at, rows, weights = at[goes_on], rows[goes_on], weights[goes_on]
        features, left = nodes.features[at], nodes.left[at]
        left_shares, known = nodes.shares[left], np.flatnonzero(is_known[features])
        left_shares[known] = _goes_left(nodes, at[known], cells[features[known], rows[known]])
        at, rows = np.concatenate([left, nodes.right[at]]), np.concatenate([rows, rows])
        weights = np.concatenate([weights * left_shares, weights * (1 - left_shares)])
    return sums


def _goes_left(nodes: Nodes, splits: np.ndarray, cells: np.ndarray) -> np.ndarray:
    sizes = nodes.categories_size[splits]
    goes_left = (cells <= nodes.thresholds[splits]) & (sizes < 0)
    is_listed = (cells >= 0) & (cells < sizes)
    goes_left[is_listed] = nodes.is_member[nodes.categories_start[splits[is_listed]] + cells[is_listed].astype(int)]
    return np.where(np.isnan(cells), nodes.missing_left[splits], goes_left)


def _shares(covers: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Takes the children of every split. One that no training data reached is halved."""
    shares, both = np.ones(covers.size), covers[left] + covers[right]
    shares[left] = np.divide(covers[left], both, out=np.full(both.size, 0.5), where=both != 0)
    shares[right] = 1 - shares[left]
    return shares
