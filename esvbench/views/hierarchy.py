"""The tree of correlated features, with the mean size of each branch's group value."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.association import FEWEST_ROWS, associations
from esvbench.data.correlated import clusters_of, group_name, linkage_of
from esvbench.errors import InputError
from esvbench.results.base import rows_of
from esvbench.results.overview import Overview
from esvbench.views import labels
from esvbench.views.canvas import NEUTRAL, SIZE, leading
from esvbench.views.charts import interval_reach, rows_axes
from esvbench.views.sections import number
from esvbench.views.words import counted

_WEAKEST_BRANCH = 0.4
_MOST_COMPARED = 300  # The most important features.
_LEAF = "#bcb0db"


class _Node(NamedTuple):
    players: list[int]
    children: list[_Node]
    strength: float  # Of its weakest pair.
    size: float
    error: float
    is_sum: bool = False  # Whether the sum of its members' Shapley values stands in for its group value.


class _Line(NamedTuple):
    node: _Node
    depth: int
    parent: int | None  # Its line.


def can_be_drawn(overview: Overview) -> bool:
    return rows_of(overview.sample).values is not None and len(overview.sample) >= FEWEST_ROWS


def figure(overview: Overview, axes: Any, most: int) -> Any:
    if not can_be_drawn(overview):
        raise InputError(f"The hierarchy needs the features' values in at least {FEWEST_ROWS} explained rows.")
    roots = _roots(overview, most)
    lines = list(_lines(roots))
    title = labels.rows_heading(overview)
    if overview.study.row_count < overview.rows and any(root.children for root in roots):
        title += f"\nbranches are estimated from {overview.study.row_count:,} of the rows"
    if left_out := len(overview.features) - sum(len(root.players) for root in roots):
        title += f"\n{counted(left_out, 'weaker feature')} left out"
    names = [
        group_name([overview.features[player] for player in line.node.players])
        if line.node.children
        else str(overview.features[line.node.players[0]])
        for line in lines
    ]
    axes = rows_axes(axes, names, title, width=9)
    _draw_bars(axes, lines)
    _draw_tree(axes, lines)
    axes.set_xlabel("mean |group value| of a branch, and mean |Shapley value| of a feature")
    return axes


def _roots(overview: Overview, most: int) -> list[_Node]:
    """The features are chosen by what their whole branch matters, so that modest twins are not left out."""
    from scipy.cluster.hierarchy import to_tree

    values, (sizes, errors) = rows_of(overview.sample).values, overview.sums.mean_sizes
    assert values is not None
    pool = overview.ranking[:_MOST_COMPARED]
    strengths = associations(pd.concat([values.of_player(player) for player in pool.tolist()], axis=1))
    clusters = clusters_of(strengths, _WEAKEST_BRANCH)
    shown, _ = leading(np.lexsort((clusters, -np.bincount(clusters, sizes[pool])[clusters])), most)
    # The last branch may have more members than there is room for. It still gets the value of them all.
    last = np.flatnonzero(clusters == clusters[shown[-1]])
    is_cut = not np.isin(last, shown).all()
    whole = shown[~np.isin(shown, last)] if is_cut else shown
    players = pool[whole].tolist()

    def leaf(player: int) -> _Node:
        return _Node([player], [], 1.0, sizes[player], errors[player])

    def strong_nodes(branch: Any) -> list[_Node]:
        if branch.is_leaf():
            return [leaf(players[branch.id])]
        below = sorted(strong_nodes(branch.left) + strong_nodes(branch.right), key=lambda node: -node.size)
        if 1 - branch.dist < _WEAKEST_BRANCH:
            return below
        members = [player for node in below for player in node.players]
        return [_Node(members, below, 1 - branch.dist, *overview.study.mean_size(members))]

    roots = list(map(leaf, players))
    if len(players) > 1:
        roots = strong_nodes(to_tree(linkage_of(strengths[np.ix_(whole, whole)])))
    if is_cut:
        members, leaves = pool[last].tolist(), list(map(leaf, pool[shown[whole.size :]].tolist()))
        roots.append(_Node(members, leaves, strengths[np.ix_(last, last)].min(), *overview.study.mean_size(members)))
    return sorted(roots, key=lambda node: -node.size)


def _lines(nodes: list[_Node], first: int = 0, depth: int = 0, parent: int | None = None) -> Iterator[_Line]:
    """Each branch stands above its members. `first` is the number of the first line."""
    for node in nodes:
        below = list(_lines(node.children, first + 1, depth + 1, first))
        yield from (_Line(node, depth, parent), *below)
        first += 1 + len(below)


def _draw_bars(axes: Any, lines: list[_Line]) -> None:
    nodes = [line.node for line in lines]
    sizes, reach = np.array([node.size for node in nodes]), interval_reach(np.array([node.error for node in nodes]))
    axes.barh(range(len(nodes)), sizes, 0.66, color=[SIZE if line.node.children else _LEAF for line in lines])
    if reach.any():
        axes.errorbar(
            sizes, range(len(nodes)), xerr=[np.minimum(reach, sizes), reach], fmt="none", ecolor="black", lw=1
        )
    for row, (node, label) in enumerate(zip(nodes, axes.get_yticklabels(), strict=True)):
        text = number(node.size, 3)
        if node.children:
            text += f"{' (summed)' * node.is_sum}   correlation {node.strength:.2f}"
            label.set_fontweight("bold")
        axes.annotate(
            text, (node.size + reach[row], row), (4, 0), textcoords="offset points", va="center", fontsize=8.5
        )


def _draw_tree(axes: Any, lines: list[_Line]) -> None:
    """It stands between the names and the bars."""
    end = 1.6 * max(line.node.size + interval_reach(np.array(line.node.error)) for line in lines) or 1.0
    levels = max(line.depth for line in lines) + 1
    step = end * min(0.04, 0.2 / levels)
    for row, line in enumerate(lines):
        x = (line.depth - levels) * step
        if line.parent is not None:
            axes.plot([x - step, x - step, x], [line.parent, row, row], color=NEUTRAL, lw=1)
        axes.plot(x, row, "o", color=NEUTRAL, ms=5 if line.node.children else 3)
    axes.set_xlim(0, end)
    axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= end])
    axes.set_xlim(-(levels + 0.6) * step, end)
    axes.spines["left"].set_visible(False)
