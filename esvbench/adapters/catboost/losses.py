"""CatBoost's loss functions, and the link function of each."""

import json
from typing import Any

import catboost

from esvbench.adapters.forest import Unreadable, require_known
from esvbench.adapters.links import EXP, IDENTITY, LOGISTIC, SOFTMAX, Link
from esvbench.adapters.output import Kind

LOG_ODDS_LOSSES = ("Logloss", "CrossEntropy")
MULTILABEL_LOSSES = ("MultiLogloss", "MultiCrossEntropy")
_PROBABILITY_LINKS = {
    **dict.fromkeys((*LOG_ODDS_LOSSES, *MULTILABEL_LOSSES, "Focal", "MultiClassOneVsAll"), LOGISTIC),
    "MultiClass": SOFTMAX,
}
_LOSSES = (
    *_PROBABILITY_LINKS,
    *("RMSE", "MAE", "MAPE", "RMSPE", "Lq", "LogCosh", "Huber", "Quantile", "LogLinQuantile", "Expectile"),
    *("Poisson", "Tweedie", "Cox", "SurvivalAft", "RMSEWithUncertainty"),
    *("MultiRMSE", "MultiRMSEWithMissingValues", "MultiQuantile"),
    *("PairLogit", "PairLogitPairwise", "YetiRank", "YetiRankPairwise", "LambdaMart", "GroupQuantile"),
    *("QueryRMSE", "QuerySoftMax", "QueryCrossEntropy", "StochasticFilter", "StochasticRank"),
    *("PythonUserDefinedPerObject", "PythonUserDefinedMultiTarget"),
    "",  # A sum of models whose losses differ.
)


def loss_of(model: Any) -> str:
    """Without its parameters. A model from `sum_models` has no training options, and keeps only its loss."""
    metadata = model.get_metadata()
    if metadata.get("params"):
        return json.loads(metadata["params"])["loss_function"]["type"]
    return json.loads(metadata.get("loss_function") or "{}").get("type", "")


def link_of(model: Any, kind: Kind) -> Link:
    """From the raw scores to the output of that kind."""
    loss = loss_of(model)
    require_known("CatBoost's loss function", [loss], _LOSSES)
    if kind == Kind.PROBABILITY:
        require_known("the probability of CatBoost's loss function", [loss], _PROBABILITY_LINKS)
        return _PROBABILITY_LINKS[loss]
    if kind == Kind.RAW_SCORE or not isinstance(model, catboost.CatBoostRegressor):
        return IDENTITY  # The classes `CatBoost` and `CatBoostRanker` predict their raw scores.
    if loss == "RMSEWithUncertainty":
        raise Unreadable("CatBoost's RMSEWithUncertainty has a different link function for each output")
    # A regressor goes by the options that it was made or loaded with.
    options = model.get_params()
    given_loss = str(options.get("objective") or options.get("loss_function"))
    return EXP if given_loss.startswith(("Poisson", "Tweedie")) else IDENTITY
