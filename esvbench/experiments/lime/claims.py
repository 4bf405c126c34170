"""The LIME paper's claims, judged from the cells of paper mode that had a core for each worker."""

import pandas as pd

from esvbench.experiments.published import LIME_SECONDS
from esvbench.experiments.records import measured
from esvbench.experiments.settings import DATA_FEATURES, MODELS
from esvbench.experiments.verdicts import Claim, Finding

TITLE = "Parallel LIME (Asano and Chun)"
TERMS = {
    "Linear-LIME": "Fits a sparse linear model to the outputs for N random masks of one row's features.",
    "MP-LIME": "Searches for L minimal sets of features that keep the row's class.",
    "paper mode": "One model call per mask, with one row's calls spread over the workers.",
    "fast mode": "Ours: each distinct mask once, in batches, with whole rows spread over the workers.",
    "perceptron": "The paper's kind of model. Its calls are so cheap here that handing them over dominates.",
    "forest": "A random forest whose calls cost about what the paper's did.",
}
_SHARE_OF_PUBLISHED_GAIN = 0.9
_FLAT_GAIN = 1.2  # Either way.
_HIGHER_GAIN = 1.1
_PUBLISHED = {method: pd.Series(seconds) for method, seconds in LIME_SECONDS.items()}


def claims(cells: pd.DataFrame) -> list[Claim]:
    fair = cells[~cells["oversubscribed"].astype(bool) & (cells["mode"] == "paper")]
    models = [model for model in MODELS if (cells["model"] == model).any()]

    def series(model: str, method: str, data: str = "adult") -> pd.DataFrame:
        return measured(fair, "workers", data=data, model=model, method=method)

    return [
        *(_gain_claim(model, series(model, "linear"), workers) for workers in (2, 8) for model in models),
        *(_flat_claim(model, series(model, "mp")) for model in models),
        *(_faster_claim(model, series(model, "linear"), series(model, "mp")) for model in models),
        *(_width_claim(model, {data: series(model, "mp", data) for data in DATA_FEATURES}) for model in models),
    ]


def _gains(seconds: pd.Series) -> pd.Series:
    """The speed-up over 1 worker, by the number of workers from 2 up."""
    return (seconds.get(1, float("nan")) / seconds).dropna().loc[2:]


def _gain_claim(model: str, cells: pd.DataFrame, workers: int) -> Claim:
    published = _gains(_PUBLISHED["linear"])[workers]
    least = _SHARE_OF_PUBLISHED_GAIN * published
    if (gain := _gains(cells["seconds"]).get(workers)) is None:
        finding = Finding.needs(f"1 and {workers} workers, with a core each")
    else:
        finding = Finding.of(gain >= least, f"{gain:.2f}x", cells.loc[[1, workers]])
    text = f"Linear-LIME gains from {workers} workers ({model})"
    return Claim(text, f"{least:.2f}x or more", f"{published:.2f}x", finding)


def _flat_claim(model: str, cells: pd.DataFrame) -> Claim:
    """A slowdown is no more the published result than a gain is."""
    gains = _gains(cells["seconds"])
    published = _gains(_PUBLISHED["mp"])
    if gains.empty:
        finding = Finding.needs("1 and more workers, with a core each")
    else:
        text = ", ".join(f"{gain:.2f}x on {workers}" for workers, gain in gains.items())
        finding = Finding.of(gains.between(1 / _FLAT_GAIN, _FLAT_GAIN).all(), f"{text} workers", cells)
    return Claim(
        f"Workers leave MP-LIME's speed as it is ({model})",
        f"{1 / _FLAT_GAIN:.2f}x to {_FLAT_GAIN:.2f}x",
        f"{published.min():.2f}x to {published.max():.2f}x",
        finding,
    )


def _faster_claim(model: str, linear: pd.DataFrame, patterns: pd.DataFrame) -> Claim:
    lead = (linear["seconds"] / patterns["seconds"]).dropna()
    if lead.empty:
        finding = Finding.needs("both methods in paper mode")
    else:
        fewer_calls = linear["model_rows"].max() / patterns["model_rows"].max()
        text = f"{lead.min():.1f}x or more, with {fewer_calls:.0f}x fewer calls"
        finding = Finding.of(lead.min() > 1 and fewer_calls > 1, text, linear.loc[lead.index], patterns.loc[lead.index])
    published = f"{(_PUBLISHED['linear'] / _PUBLISHED['mp']).min():.0f}x or more"
    return Claim(f"MP-LIME is always the faster, by calling less ({model})", "both above 1x", published, finding)


def _width_claim(model: str, by_data: dict[str, pd.DataFrame]) -> Claim:
    """This is judged at the most workers that Adult and every wider data set had."""
    gains = pd.DataFrame({data: _gains(cells["seconds"]) for data, cells in by_data.items() if len(cells)}).dropna()
    if gains.empty or "adult" not in gains or len(gains.columns) < 2:
        finding = Finding.needs(f"run-lime --data adult,digits --models {model}")
    else:
        workers = gains.index[-1]
        by_width = gains.loc[workers]
        text = ", ".join(f"{gain:.2f}x at {DATA_FEATURES[data]}" for data, gain in by_width.items())
        holds = by_width.iloc[-1] >= _HIGHER_GAIN * by_width["adult"]
        used = (by_data[data].loc[[1, workers]] for data in gains)
        finding = Finding.of(holds, f"{text} features, on {workers} workers", *used)
    return Claim(
        f"Having only 12 features limits MP-LIME's gain ({model})",
        f"the widest set gains {_HIGHER_GAIN - 1:.0%} more",
        "a conjecture",
        finding,
    )
