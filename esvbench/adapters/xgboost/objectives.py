"""XGBoost's objectives, and the link function of each."""

import xgboost

from esvbench.adapters.forest import Unreadable, release_of, require_known
from esvbench.adapters.links import EXP, IDENTITY, LOGISTIC, SOFTMAX, Link
from esvbench.adapters.output import Kind

VERSION = release_of(xgboost)
LOG_ODDS_OBJECTIVES = ("binary:logistic", "binary:logitraw")

# None where the raw score is a sum of trees, and the prediction follows from it in a way that we do not work out.
_LINKS: dict[str, Link | None] = {
    "reg:squarederror": IDENTITY,
    "reg:squaredlogerror": IDENTITY,
    "reg:pseudohubererror": IDENTITY,
    "reg:absoluteerror": IDENTITY,
    "reg:quantileerror": IDENTITY,
    "reg:expectileerror": IDENTITY,
    "rank:pairwise": IDENTITY,
    "rank:ndcg": IDENTITY,
    "rank:map": IDENTITY,
    "binary:logitraw": IDENTITY,
    "binary:logistic": LOGISTIC,
    "reg:logistic": LOGISTIC,
    "multi:softprob": SOFTMAX,
    "multi:softmax": SOFTMAX,
    "count:poisson": EXP,
    "reg:gamma": EXP,
    "reg:tweedie": EXP,
    "survival:cox": EXP,
    "survival:aft": EXP,
    "binary:hinge": None,
}
# From these versions on, a row's several predictions are made to ascend.
_ORDERED_SINCE = {"reg:quantileerror": (3, 4), "reg:expectileerror": (3, 3)}


def link_of(objective: str, targets: int, kind: Kind) -> Link:
    """From the raw scores to the output of that kind."""
    require_known("XGBoost's objective", [objective], _LINKS)
    if kind == Kind.RAW_SCORE:
        return IDENTITY
    if targets > 1 and objective in _ORDERED_SINCE and _ORDERED_SINCE[objective] <= VERSION:
        raise Unreadable(f"XGBoost puts each row's predictions of {objective!r} in order, so they are no sum of trees")
    # A recent classifier makes a probability of that objective's raw score.
    link = LOGISTIC if (objective, kind) == ("binary:logitraw", Kind.PROBABILITY) else _LINKS[objective]
    is_class_number = objective == "multi:softmax" and kind == Kind.PREDICTION
    if link is None or is_class_number or (kind == Kind.PROBABILITY and not link.gives_probabilities):
        raise Unreadable(f"the {kind} of XGBoost's objective {objective!r} has no link function that esvbench reads")
    return link
