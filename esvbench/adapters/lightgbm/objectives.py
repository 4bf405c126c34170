"""LightGBM's objectives, and the link function of each."""

from typing import NamedTuple

from esvbench.adapters.forest import Unreadable, require_known
from esvbench.adapters.links import EXP, IDENTITY, LOGISTIC, SOFTMAX, Link
from esvbench.adapters.output import Kind

# None where the raw score is a sum of trees, and the prediction follows from it in a way that we do not work out.
_LINKS: dict[str, Link | None] = {
    "": IDENTITY,  # The user's own function.
    "regression": IDENTITY,
    "regression_l1": IDENTITY,
    "huber": IDENTITY,
    "fair": IDENTITY,
    "quantile": IDENTITY,
    "mape": IDENTITY,
    "lambdarank": IDENTITY,
    "rank_xendcg": IDENTITY,
    "binary": LOGISTIC,
    "multiclassova": LOGISTIC,
    "cross_entropy": LOGISTIC,
    "multiclass": SOFTMAX,
    "poisson": EXP,
    "gamma": EXP,
    "tweedie": EXP,
    "cross_entropy_lambda": None,
}
_OPTIONS = ("sigmoid", "num_class", "sqrt")


class Objective(NamedTuple):
    name: str
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Objective:
        """From LightGBM's spelling, such as "multiclassova num_class:3 sigmoid:1"."""
        name, *options = text.split() or [""]
        return cls(name, {key: value for key, _, value in (option.partition(":") for option in options)})

    def link(self, kind: Kind) -> Link:
        """From the raw scores to the output of that kind."""
        require_known("LightGBM's objective", [self.name], _LINKS)
        require_known("the option of LightGBM's objective", self.options, _OPTIONS)
        if kind in (Kind.RAW_SCORE, Kind.SCORE):  # The second is a classifier's `decision_function`.
            return IDENTITY
        if "sqrt" in self.options:
            raise Unreadable("with reg_sqrt, LightGBM squares the sum of its trees")
        link = _LINKS[self.name]
        if link is None or (kind == Kind.PROBABILITY and not link.gives_probabilities):
            raise Unreadable(f"the {kind} of LightGBM's {self.name!r} has no link function that esvbench reads")
        return link._replace(scale=float(self.options.get("sigmoid", 1)))
