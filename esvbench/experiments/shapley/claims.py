"""The Shapley paper's claims, judged from the cells."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.experiments.published import ESV_SECONDS
from esvbench.experiments.records import measured
from esvbench.experiments.shapley.examples import example_claims
from esvbench.experiments.verdicts import Claim, Finding

TITLE = "Extended Shapley values (Oizumi and Arimura)"
TERMS = {
    "naive": "The paper's Algorithm 1: each group's defining sum, with two forward passes of the network per term.",
    "naive-table": "The same sums, over a table of the network's values.",
    "zeta": "The paper's faster algorithm: two zeta transforms of that table.",
    "sweep": "Ours: one pass over that table, in place.",
}
_LEAST_SECONDS, _LEAST_PLAYERS = 1e-3, 10  # Smaller cells are mostly overhead.
_FEWEST_CELLS = 6
_LEAST_LEAD_GROWTH = 1.2  # In theory 3/2, less zeta's factor n².
_MEMORY_PLAYERS = 12
_MEMORY_SLACK = 1.1


class _Growth(NamedTuple):
    order: str
    least: float
    most: float


# Polynomial factors and caches push both above their bases. No growth lies in both ranges.
_GROWTHS = {"naive": _Growth("O*(3^n)", 2.75, 3.6), "zeta": _Growth("O*(2^n)", 1.8, 2.65)}


def claims(cells: pd.DataFrame) -> list[Claim]:
    ours = {name: measured(cells, "n", algorithm=name) for name in ESV_SECONDS}
    return [
        *(_growth_claim(name, ours[name]) for name in _GROWTHS),
        _lead_claim(ours["naive"], ours["zeta"]),
        _memory_claim(ours["zeta"]),
        *example_claims(),
    ]


def _growth(values: pd.Series) -> float:
    """The median factor per added player. The few steps at which a table outgrows a cache say nothing of its order."""
    return float(np.exp(np.median(np.diff(np.log(values.to_numpy(float))) / np.diff(values.index))))


def _span(cells: pd.DataFrame | pd.Series) -> str:
    return f"n = {cells.index[0]} to {cells.index[-1]}"


def _growth_claim(algorithm: str, cells: pd.DataFrame) -> Claim:
    order, least, most = _GROWTHS[algorithm]
    large = cells[(cells["seconds"] > _LEAST_SECONDS) & (cells.index >= _LEAST_PLAYERS)]
    if len(large) < _FEWEST_CELLS:
        finding = Finding.needs(f"{_FEWEST_CELLS} cells of over a millisecond, from n = {_LEAST_PLAYERS}")
    else:
        growth = _growth(large["seconds"])
        finding = Finding.of(least <= growth <= most, f"{growth:.2f}x, over {_span(large)}", large)
    published = _growth(pd.Series(ESV_SECONDS[algorithm]).loc[_LEAST_PLAYERS:])
    return Claim(f"{algorithm} takes {order} time", f"{least}x to {most}x", f"{published:.2f}x per player", finding)


def _lead_claim(naive: pd.DataFrame, zeta: pd.DataFrame) -> Claim:
    lead = (naive["seconds"] / zeta["seconds"]).dropna().loc[_LEAST_PLAYERS:]
    if len(lead) < _FEWEST_CELLS:
        finding = Finding.needs(f"both at {_FEWEST_CELLS} sizes from n = {_LEAST_PLAYERS}")
    else:
        holds = lead.iloc[-1] > 1 and _growth(lead) >= _LEAST_LEAD_GROWTH
        text = f"lead grows {_growth(lead):.2f}x, over {_span(lead)}"
        finding = Finding.of(holds, text, naive.loc[lead.index], zeta.loc[lead.index])
    published = (pd.Series(ESV_SECONDS["naive"]) / pd.Series(ESV_SECONDS["zeta"])).dropna().loc[_LEAST_PLAYERS:]
    return Claim(
        "zeta is faster than naive, and ever more so",
        f"ahead, and {_LEAST_LEAD_GROWTH}x or more",
        f"lead grows {_growth(published):.2f}x per player",
        finding,
    )


def _memory_claim(zeta: pd.DataFrame) -> Claim:
    """Other work does not change how much memory a cell takes."""
    peaks = zeta["peak_bytes"].dropna().loc[_MEMORY_PLAYERS:]
    if len(peaks) < _FEWEST_CELLS:
        finding = Finding.needs(f"{_FEWEST_CELLS} sizes from n = {_MEMORY_PLAYERS}")
    else:
        players = peaks.index.to_numpy(float)
        ratios = peaks.to_numpy() / (8 * players * 2**players)
        text = f"{ratios[0]:.2f} to {ratios[-1]:.2f} times n 2^n values, over {_span(peaks)}"
        finding = Finding.of(ratios.max() <= _MEMORY_SLACK * ratios[0], text)
    return Claim("zeta takes O(n 2^n) memory", f"the ratio rises under {_MEMORY_SLACK - 1:.0%}", "Theorem 2", finding)
