"""Which of a classifier's scores its `predict` goes by."""

from typing import Any

from esvbench.adapters.classes import HIGHEST_SCORE, ClassRule
from esvbench.adapters.sklearn.wrappers import decider, stock_name, unwrap

_LIBSVM = ("SVC", "NuSVC")
_TIE_TO_THE_SECOND = (*_LIBSVM, "GradientBoostingClassifier")  # Of two classes. The others give it to the first.
_DEFAULT_CUTOFFS = {"predict_proba": 0.5, "decision_function": 0.0}


def class_rule(model: Any, method: str) -> ClassRule | None:
    """How the class follows from that method's scores; None if `predict` goes by something else."""
    from esvbench.adapters import adapt

    _, core, threshold = decider(model)
    if threshold is not None:
        return _threshold_rule(threshold, method)
    return adapt(core).rule_of(method)


def stock_rule(core: Any, method: str) -> ClassRule | None:
    """`class_rule` for a model that is no wrapper."""
    name = stock_name(core)
    if name in _LIBSVM:
        # Its probabilities come from a separate fit. Past two classes, pairs vote, and the first wins a tie.
        decides = method == "decision_function" and (len(core.classes_) == 2 or core.break_ties)
    elif name == "NearestCentroid":  # With equal priors it ignores the spreads that its scores use.
        decides = False
    elif name == "DummyClassifier":
        decides = core.strategy != "uniform"
    elif name == "OneVsOneClassifier":  # For two classes its cutoff depends on its member.
        decides = len(core.classes_) > 2
    elif name == "BaggingClassifier":
        decides = method == "predict_proba"
    elif name in ("OneVsRestClassifier", "SGDClassifier"):  # Several classes' probabilities can level off at 1.
        decides = method == "decision_function" or not hasattr(core, "decision_function")
    else:
        decides = True
    if not decides:
        return None
    if name in _TIE_TO_THE_SECOND and len(core.classes_) == 2 and method in _DEFAULT_CUTOFFS:
        return ClassRule(column=1, cutoff=_DEFAULT_CUTOFFS[method])
    return HIGHEST_SCORE


def scores_pairs(model: Any) -> bool:
    """Whether `decision_function` has a column per pair of classes. With three classes, its shape does not tell."""
    core = decider(model).core
    if stock_name(core) == "BaggingClassifier":
        return any(map(scores_pairs, core.estimators_))
    return getattr(core, "decision_function_shape", None) == "ovo" and len(core.classes_) > 2


def _threshold_rule(wrapper: Any, method: str) -> ClassRule | None:
    used = wrapper.response_method
    if used == "auto":
        used = "predict_proba" if hasattr(wrapper, "predict_proba") else "decision_function"
    if used != method:
        return None
    if stock_name(wrapper) == "FixedThresholdClassifier":
        cutoff = _DEFAULT_CUTOFFS[used] if wrapper.threshold == "auto" else wrapper.threshold
        positive = wrapper.pos_label
    else:
        # The tuned wrapper keeps its positive class only in its scorer. A test guards this private name.
        cutoff, positive = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    first_is_positive = positive is not None and positive == unwrap(wrapper).core.classes_[0]
    return ClassRule(column=0 if first_is_positive else 1, cutoff=float(cutoff))
