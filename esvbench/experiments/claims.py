"""The papers' claims, judged from the measurements."""

from typing import NamedTuple

import pandas as pd

from esvbench.experiments.published import ESV_SECONDS, LIME_SECONDS

REPRODUCED, NOT_REPRODUCED, UNJUDGED = "reproduced", "not reproduced", "cannot be judged on this machine"
_GROWTH_BANDS = {"naive": (3, 2.6, 3.7), "zeta": (2, 1.8, 2.9)}  # In theory; then the accepted range.
_GROWTH_STEPS = 3
_TELLING_SECONDS = 1e-3
_TELLING_PLAYERS = 10
_SHARE_OF_PUBLISHED_GAIN = 0.9
_FLAT_GAIN = 1.2


class Claim(NamedTuple):
    claim: str
    published: str
    measured: str
    verdict: str


def _verdict(holds: bool) -> str:
    return REPRODUCED if holds else NOT_REPRODUCED


def measured_series(cells: pd.DataFrame, index: str, measure: str = "seconds", **wanted: object) -> pd.Series:
    """Seconds of the measured cells that have the wanted values."""
    chosen = cells[(cells[list(wanted)] == pd.Series(wanted)).all(axis=1) & (cells["status"] == "ok")]
    return chosen.set_index(index)[measure].sort_index()


def esv_claims(cells: pd.DataFrame) -> list[Claim]:
    ours = {name: measured_series(cells, "n", algorithm=name) for name in ESV_SECONDS}
    theirs = {name: pd.Series(seconds) for name, seconds in ESV_SECONDS.items()}
    claims = []
    for name, (theory, low, high) in _GROWTH_BANDS.items():
        text = f"{name} takes about {theory}x as long per added player (accepted: {low} to {high})"
        growth, published = _growth(ours[name]), f"{_growth(theirs[name]):.2f}x"
        if growth is None:
            claims.append(Claim(text, published, "too few cells above a millisecond", UNJUDGED))
        else:
            claims.append(Claim(text, published, f"{growth:.2f}x", _verdict(low <= growth <= high)))

    text, published = (
        "zeta overtakes naive and stays ahead",
        f"from n = {_overtaking(theirs['naive'] / theirs['zeta'])}",
    )
    lead = (ours["naive"] / ours["zeta"]).dropna()
    if lead.empty or lead.index[-1] < _TELLING_PLAYERS:
        return [*claims, Claim(text, published, f"needs both at n = {_TELLING_PLAYERS} or more", UNJUDGED)]
    start = _overtaking(lead)
    measured = f"from n = {start}; {lead.iloc[-1]:,.0f}x at n = {lead.index[-1]}" if start else "never"
    return [*claims, Claim(text, published, measured, _verdict(start is not None))]


def _growth(seconds: pd.Series) -> float | None:
    last = seconds[seconds > _TELLING_SECONDS].tail(_GROWTH_STEPS + 1)
    if len(last) <= _GROWTH_STEPS:
        return None
    return float((last.iloc[-1] / last.iloc[0]) ** (1 / (last.index[-1] - last.index[0])))


def _overtaking(lead: pd.Series) -> int | None:
    """The n from which the lead stays above 1."""
    stays = (lead.dropna() > 1)[::-1].cummin()
    return int(stays[stays].index.min()) if stays.any() else None


def lime_claims(cells: pd.DataFrame) -> list[Claim]:
    fair = cells[~cells["oversubscribed"].astype(bool)]
    ours = {name: measured_series(fair, "workers", method=name, mode="paper") for name in LIME_SECONDS}
    gains = {name: (seconds.get(1, float("nan")) / seconds).dropna() for name, seconds in ours.items()}
    claims = []
    for workers in (2, 8):
        published = LIME_SECONDS["linear"][1] / LIME_SECONDS["linear"][workers]
        least = _SHARE_OF_PUBLISHED_GAIN * published
        text = f"Linear-LIME gains from {workers} workers (accepted: {least:.2f}x or more)"
        if (gain := gains["linear"].get(workers)) is None:
            claims.append(
                Claim(text, f"{published:.2f}x", f"needs 1 and {workers} workers, with a core each", UNJUDGED)
            )
        else:
            claims.append(Claim(text, f"{published:.2f}x", f"{gain:.2f}x", _verdict(gain >= least)))

    text, spread = (
        f"MP-LIME gains nothing from workers (accepted: under {_FLAT_GAIN}x)",
        gains["mp"].drop(1, errors="ignore"),
    )
    best = f"at best {LIME_SECONDS['mp'][1] / min(LIME_SECONDS['mp'].values()):.2f}x"
    if spread.empty:
        claims.append(Claim(text, best, "needs 1 and more workers, with a core each", UNJUDGED))
    else:
        measured = f"at best {spread.max():.2f}x, on up to {spread.index[-1]} workers"
        claims.append(Claim(text, best, measured, _verdict(spread.max() < _FLAT_GAIN)))

    text, lead = "MP-LIME is always faster than Linear-LIME", (ours["linear"] / ours["mp"]).dropna()
    least_lead = f"{(pd.Series(LIME_SECONDS['linear']) / pd.Series(LIME_SECONDS['mp'])).min():.0f}x or more"
    if lead.empty:
        return [*claims, Claim(text, least_lead, "needs both methods in paper mode", UNJUDGED)]
    return [*claims, Claim(text, least_lead, f"{lead.min():.1f}x or more", _verdict(lead.min() > 1))]
