"""Random wrappers around trees and linear models, and other libraries' steps and modules."""

import copy
import importlib.util
from functools import partial

import numpy as np
from sklearn import calibration, compose, ensemble, linear_model, multiclass, multioutput, preprocessing, svm, tree
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from random_models.data import pick
from random_models.models import Drawn, labels_for, some

TREES = ("tree", "forest", "boosting", "xgboost", "lightgbm")


def draw_member(random, is_classifier, kinds):
    """A model that is not fitted, and the exact route of its raw score."""
    import lightgbm
    import xgboost

    task = "Classifier" if is_classifier else "Regressor"
    kind, few = pick(random, kinds), {"n_estimators": int(random.integers(1, 6)), "random_state": 0}
    model = {
        "tree": lambda: getattr(tree, f"DecisionTree{task}")(max_depth=4, random_state=0),
        "forest": lambda: getattr(ensemble, f"RandomForest{task}")(max_depth=4, **few),
        "boosting": lambda: getattr(ensemble, f"GradientBoosting{task}")(**few),
        "xgboost": lambda: getattr(xgboost, f"XGB{task}")(n_jobs=1, **few),
        "lightgbm": lambda: getattr(lightgbm, f"LGBM{task}")(n_jobs=1, verbose=-1, min_child_samples=3, **few),
        "linear": lambda: linear_model.LogisticRegression(max_iter=20) if is_classifier else linear_model.Ridge(),
        "kernel": lambda: svm.SVR() if random.random() < 0.5 else linear_model.PoissonRegressor(),
    }[kind]()
    if kind in ("linear", "kernel") or random.random() < 0.2:
        model = make_pipeline(preprocessing.MaxAbsScaler(), model)
    return model, kind


def exact_solver(kinds):
    solvers = {{"linear": "linear", "kernel": "products"}.get(kind, "trees") for kind in kinds}
    return solvers.pop() if len(solvers) == 1 else "sum"


def probability_solver(kinds):
    return "trees" if set(kinds) <= {"tree", "forest"} else "stand-in"


def raw_scores_of(model, batch):
    """For two classes, the second's."""
    *steps, last = [step for _, step in getattr(model, "steps", [(None, model)])]
    if isinstance(last, FrozenEstimator):
        return raw_scores_of(last.estimator, batch)
    for step in steps:
        batch = step.transform(batch)
    library = type(last).__module__.partition(".")[0]
    if library != "sklearn":
        return last.predict(batch, **{"output_margin" if library == "xgboost" else "raw_score": True})
    return getattr(last, "decision_function", last.predict_proba)(batch)


def calibrated(random, data, signal):
    labels = labels_for(random, signal, pick(random, ["binary", "binary", "classes"]))
    member, kind = draw_member(random, True, [*TREES, "linear"])
    options = {"method": pick(random, ["sigmoid", "isotonic", "temperature"]), "cv": 2} | some(random, ensemble=[False])
    member = FrozenEstimator(member.fit(data, labels)) if random.random() < 0.3 else member
    model = calibration.CalibratedClassifierCV(member, **options).fit(data, labels)
    folds = [fold.estimator for fold in model.calibrated_classifiers_]
    assert all(len(fold.classes_) == len(model.classes_) for fold in folds)

    def raw_scores(batch):
        return np.mean([raw_scores_of(fold, batch) for fold in folds], axis=0)

    scores = model.predict_proba
    return Drawn(model, scores, raw_scores, scores, "stand-in", exact_solver([kind]), options=options | {"of": kind})


def voting(random, data, signal):
    task = pick(random, ["positive", "binary", "classes"])
    is_classifier = task != "positive"
    allowed = [*TREES, "linear", *["kernel"] * (not is_classifier)]
    members, kinds = zip(
        *(draw_member(random, is_classifier, allowed) for _ in range(random.integers(1, 4))), strict=True
    )
    named = [("dropped", "drop"), *((f"member {number}", member) for number, member in enumerate(members))]
    options = some(random, weights=[random.integers(1, 5, len(named)).tolist()])
    if not is_classifier:
        model = ensemble.VotingRegressor(named, **options).fit(data, labels_for(random, signal, task))
        solver = exact_solver(kinds)
        return Drawn(model, model.predict, model.predict, None, solver, solver, options=options | {"of": kinds})
    options["voting"] = pick(random, ["soft", "soft", "hard"])
    model = ensemble.VotingClassifier(named, **options).fit(data, labels_for(random, signal, task))
    if options["voting"] == "soft":
        scores, solver = model.predict_proba, probability_solver(kinds)
    else:
        scores, solver = (lambda batch: 1.0 * (model.predict(batch)[:, None] == model.classes_)), "stand-in"
    return Drawn(model, scores, None, scores, solver, options=options | {"of": kinds})


def bagged(random, data, signal):
    task = pick(random, ["positive", "numbers", "binary", "classes"])
    is_classifier = task in ("binary", "classes")
    kinds = {"numbers": ["tree", "forest", "linear"], "positive": [*TREES, "linear", "kernel"]}
    member, kind = draw_member(random, is_classifier, kinds.get(task, [*TREES, "tree", "linear"]))
    options = {"n_estimators": int(random.integers(1, 5)), "random_state": 0}
    options |= some(random, max_features=[0.6], bootstrap_features=[True], max_samples=[0.5])
    wrapper = ensemble.BaggingClassifier if is_classifier else ensemble.BaggingRegressor
    model = wrapper(member, **options).fit(data, labels_for(random, signal, task))
    options["of"], solver = kind, exact_solver([kind])
    if not is_classifier:
        return Drawn(model, model.predict, model.predict, None, solver, solver, options=options)
    scores, raw_scores = model.predict_proba, getattr(model, "decision_function", None)
    return Drawn(model, scores, raw_scores, scores, probability_solver([kind]), solver, options=options)


def one_against_rest(random, data, signal):
    task = pick(random, ["binary", "classes", "classes", "numbers"])
    member, kind = draw_member(random, task != "numbers", [*TREES, "linear"])
    labels, solver = labels_for(random, signal, task), exact_solver([kind])
    if task == "numbers":
        model = multioutput.MultiOutputRegressor(member).fit(data, labels)
        return Drawn(model, model.predict, model.predict, None, solver, solver, options={"of": kind})
    model = multiclass.OneVsRestClassifier(member).fit(data, labels)

    def raw_scores(batch):
        by_member = [raw_scores_of(estimator, batch) for estimator in model.estimators_]
        second_scores = [scores[:, 1] if scores.ndim == 2 else scores for scores in by_member]
        return by_member[0] if task == "binary" else np.column_stack(second_scores)

    usual_solver = probability_solver([kind]) if task == "binary" else "stand-in"
    # Its class may go by its decision function, so `class_scores` only marks it as a classifier.
    drawn = Drawn(
        model, model.predict_proba, raw_scores, model.predict_proba, usual_solver, solver, options={"of": kind}
    )
    drawn.has_plain_classes = False
    return drawn


def transformed_target(random, data, signal):
    affine = [preprocessing.StandardScaler(), preprocessing.MinMaxScaler(), preprocessing.RobustScaler(), None]
    linked = [preprocessing.FunctionTransformer(np.log, np.exp), preprocessing.QuantileTransformer(n_quantiles=9)]
    is_affine, task = random.random() < 0.5, pick(random, ["positive", "positive", "numbers"])
    member, kind = draw_member(
        random, False, ["tree", "xgboost", "linear"] if task == "numbers" else [*TREES, "linear"]
    )
    transformer = pick(random, affine if is_affine else linked)
    model = compose.TransformedTargetRegressor(member, transformer=transformer)
    model.fit(data, np.abs(labels_for(random, signal, task)) + 0.1)
    solver = exact_solver([kind]) if is_affine else "stand-in"
    raw_scores = model.predict if is_affine else None
    return Drawn(model, model.predict, raw_scores, None, solver, solver, options={"of": kind, "by": transformer})


def wrapped_model(random, data, signal, categorical, must_be_estimator):
    return pick(random, [calibrated, calibrated, voting, bagged, one_against_rest, transformed_target])(
        random, data, signal
    )


def imbalanced_model(random, data, signal, categorical, must_be_estimator):
    from imblearn import ensemble as balanced
    from imblearn import over_sampling, pipeline

    few = {"n_estimators": int(random.integers(1, 5)), "random_state": 0}
    member, kind = draw_member(random, True, ["tree", "forest"])
    sampled = pipeline.make_pipeline(
        preprocessing.MaxAbsScaler(),
        over_sampling.RandomOverSampler(random_state=0),
        getattr(member, "steps", [(kind, member)])[-1][1],
    )
    model = pick(
        random, [sampled, balanced.BalancedRandomForestClassifier(**few), balanced.BalancedBaggingClassifier(**few)]
    )
    model.fit(data, labels_for(random, signal, pick(random, ["binary", "classes"])))
    raw_scores = None if isinstance(model, balanced.BalancedBaggingClassifier) else model.predict_proba
    return Drawn(model, model.predict_proba, raw_scores, model.predict_proba)


def torch_model(random, data, signal, categorical, must_be_estimator):
    import torch
    from torch import nn

    assert not must_be_estimator
    torch.manual_seed(int(random.integers(1000)))
    dtype, classes = pick(random, [torch.float32, torch.float64]), pick(random, [1, 2, 3])
    layers = [nn.Linear(data.shape[1], 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Dropout(), nn.Linear(6, classes)]
    model = nn.Sequential(*layers, *[nn.Softmax(dim=1)] * (classes > 1 and random.random() < 0.5)).to(dtype)
    reference = copy.deepcopy(model).eval().requires_grad_(False)

    def scores(batch):
        batch = batch.toarray() if hasattr(batch, "toarray") else batch
        return reference(torch.tensor(np.array(batch, float), dtype=dtype)).numpy()

    return Drawn(model, scores, None, scores if classes > 1 else None, "table")


def other_librarys_step(random, columns):
    """An encoder of those columns that hands the others on, if one of these libraries is installed."""
    steps = []
    if importlib.util.find_spec("category_encoders"):
        import category_encoders as encoders

        kinds = (encoders.BinaryEncoder, encoders.CountEncoder, encoders.OneHotEncoder, encoders.TargetEncoder)
        steps += [partial(kind, cols=columns) for kind in kinds]
    if importlib.util.find_spec("feature_engine"):
        from feature_engine import encoding

        steps += [
            partial(encoding.OneHotEncoder, variables=columns),
            partial(encoding.MeanEncoder, columns, unseen="encode"),
        ]
    if importlib.util.find_spec("skrub"):
        import skrub

        steps += [partial(skrub.TableVectorizer, high_cardinality=skrub.MinHashEncoder(n_components=3))] * 2
    return pick(random, steps)() if steps else None
