"""Random models of each library, with their own ways to each output."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn import (
    discriminant_analysis,
    ensemble,
    gaussian_process,
    kernel_ridge,
    linear_model,
    neighbors,
    neural_network,
    svm,
    tree,
)
from sklearn.gaussian_process import kernels

from random_models.data import pick


@dataclass
class Drawn:
    """
    Attributes:
        scores, raw_scores: From a batch to what is explained by default, and with model_output="raw".
        class_scores: For a classifier, the scores whose highest is its class.
        solver, raw_solver: What should solve each; "stand-in" is a table whose values take no model calls.
        unread: Part of the reason for which the default output's shortcut may be dropped.
        unread_raw: The same for both outputs.
    """

    model: Any
    scores: Callable
    raw_scores: Callable | None = None
    class_scores: Callable | None = None
    solver: str = "trees"
    raw_solver: str = "trees"
    unread: str | None = None
    unread_raw: str | None = None
    has_plain_classes: bool = True  # Whether `class_scores` tell the class.
    save: Callable | None = None  # To a folder; gives the file.
    options: dict = field(default_factory=dict)  # For the report of a failure.


def saved_by_joblib(model, folder):
    joblib.dump(model, folder / "model.joblib")
    return folder / "model.joblib"


def saved_by_library(model, name, folder):
    model.save_model(str(folder / name))
    return folder / name


def labels_for(random, signal, task):
    ranks = signal.argsort().argsort() / signal.size
    standard = (signal - signal.mean()) / signal.std()
    return {
        "number": lambda: standard * pick(random, [1e-3, 1, 1e3]) + pick(random, [0, 0, 10]),
        "positive": lambda: np.exp(standard),
        "mostly zero": lambda: 9.0 * (ranks > pick(random, [0.5, 0.95])),
        "share": lambda: expit(2 * standard),
        "binary": lambda: 1 * (ranks >= pick(random, [0.5, 0.9])),
        "classes": lambda: (ranks ** pick(random, [1, 3]) * random.integers(3, 6)).astype(int),
        "labels": lambda: 1 * np.c_[ranks > 0.5, ranks % 0.5 > 0.25, ranks < 0.2][:, : random.integers(2, 4)],
        "numbers": lambda: np.c_[standard, 5 + np.abs(standard)],
        "ranking": lambda: (3 * ranks).astype(int),
    }[task]()


def some(random, **choices):
    """Each option in about a third of the draws."""
    return {name: pick(random, values) for name, values in choices.items() if random.random() < 0.3}


def queries(signal):
    return np.arange(signal.size) // 10


XGBOOST_TASKS = {
    "number": ["reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:quantileerror"],
    "positive": ["reg:gamma", "reg:squaredlogerror", "survival:cox"],
    "mostly zero": ["reg:tweedie", "count:poisson"],
    "share": ["reg:logistic"],
    "binary": ["binary:logistic", "binary:logistic", "binary:hinge"],
    "classes": ["multi:softprob", "multi:softmax"],
    "labels": ["binary:logistic"],
    "numbers": ["reg:squarederror"],
    "ranking": ["rank:pairwise", "rank:ndcg"],
}


def xgboost_model(random, data, signal, categorical, must_be_estimator):
    import xgboost

    task = pick(random, [*XGBOOST_TASKS, "binary", "classes"])
    objective, labels = pick(random, XGBOOST_TASKS[task]), labels_for(random, signal, task)
    options = {"objective": objective, "max_depth": int(random.integers(1, 8)), "n_jobs": 1}
    options |= some(random, gamma=[0.5, 5, 1e9], subsample=[0.6], learning_rate=[1.0], num_parallel_tree=[2])
    options |= some(random, max_cat_to_onehot=[1, 64], min_child_weight=[0, 5], grow_policy=["lossguide"])
    options |= some(random, tree_method=["approx"] if categorical else ["approx", "exact"])
    options |= pick(random, [{}] * 7 + [{"booster": "dart", "rate_drop": 0.3}])
    if objective == "reg:quantileerror":
        options["quantile_alpha"] = pick(random, [0.3, [0.4, 0.5, 0.6]])
    elif task in ("classes", "labels", "numbers") and not categorical and random.random() < 0.2:
        options = {"objective": objective, "n_jobs": 1, "multi_strategy": "multi_output_tree"}
    rounds, is_classifier = int(random.integers(1, 25)), task in ("binary", "classes", "labels")

    if must_be_estimator or random.random() < 0.6:
        kind = xgboost.XGBClassifier if is_classifier else xgboost.XGBRegressor
        fitting = {}
        if task == "ranking":
            kind, fitting = xgboost.XGBRanker, {"qid": queries(signal)}
        if task in ("number", "classes", "ranking") and not must_be_estimator and random.random() < 0.3:
            options["early_stopping_rounds"] = 2
            fitting |= {"eval_set": [(data, labels[::-1])], "verbose": False}
            fitting |= {"eval_qid": [queries(signal)]} if task == "ranking" else {}
        model = kind(n_estimators=rounds, enable_categorical=True, **options).fit(data, labels, **fitting)
        scores = model.predict_proba if is_classifier else model.predict
        raw_scores = partial(model.predict, output_margin=True)
    else:
        options |= {"num_class": int(labels.max()) + 1} if task == "classes" else {}
        groups = {"qid": queries(signal)} if task == "ranking" else {}
        model = xgboost.train(options, xgboost.DMatrix(data, labels, enable_categorical=True, **groups), rounds)

        def predict(batch, **options):
            return model.predict(xgboost.DMatrix(batch, enable_categorical=True), **options)

        raw_scores = partial(predict, output_margin=True)
        scores = (lambda batch: softmax(raw_scores(batch), axis=1)) if objective == "multi:softmax" else predict

    has_link = task in ("mostly zero", "share", "binary", "classes", "labels") or objective.endswith(("gamma", "cox"))
    drawn = Drawn(model, scores, raw_scores, solver="stand-in" if has_link else "trees", options=options)
    drawn.class_scores = scores if task in ("binary", "classes") else None
    drawn.save = partial(saved_by_library, model, pick(random, ["model.json", "model.ubj"]))
    if objective == "binary:hinge":
        drawn.solver, drawn.unread = "table", "no link function"
    if np.ndim(options.get("quantile_alpha")):
        drawn.unread = "in order"
    if any(name.startswith("accented") for name in categorical) and not isinstance(data, pd.DataFrame):
        drawn.unread_raw = "cuts names"  # polars numbers its categories anew in each batch.
    return drawn


LIGHTGBM_TASKS = {
    "number": ["regression", "regression_l1", "huber", "fair", "quantile", "mape"],
    "positive": ["gamma", "poisson"],
    "mostly zero": ["tweedie", "poisson"],
    "share": ["cross_entropy", "cross_entropy_lambda"],
    "binary": ["binary"],
    "classes": ["multiclass", "multiclassova"],
    "ranking": ["lambdarank", "rank_xendcg"],
}


def lightgbm_model(random, data, signal, categorical, must_be_estimator):
    import lightgbm

    task = pick(random, [*LIGHTGBM_TASKS, "binary", "classes"])
    objective, labels = pick(random, LIGHTGBM_TASKS[task]), labels_for(random, signal, task)
    options = {"objective": objective, "num_leaves": int(random.integers(2, 40)), "n_jobs": 1, "verbose": -1}
    options |= {"min_child_samples": pick(random, [2, 5, 20]), "min_data_per_group": 2, "cat_smooth": 1}
    options |= some(random, min_split_gain=[0.5, 1e9], learning_rate=[0.8], sigmoid=[0.5, 3], extra_trees=[True])
    options |= some(random, zero_as_missing=[True], max_cat_to_onehot=[1], colsample_bytree=[0.6])
    unusual = [{"boosting_type": "dart"}, {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}]
    options |= pick(
        random, [{}] * 12 + unusual * 2 + [{"linear_tree": True}, {"reg_sqrt": True}, {"use_missing": False}]
    )
    is_classifier = task in ("binary", "classes")
    kind = lightgbm.LGBMClassifier if is_classifier else lightgbm.LGBMRegressor
    fitting = {}
    if task == "ranking":
        kind, fitting = lightgbm.LGBMRanker, {"group": np.bincount(queries(signal))}
    elif not must_be_estimator and random.random() < 0.15:
        fitting = {"eval_set": [(data, labels[::-1])], "callbacks": [lightgbm.early_stopping(2, verbose=False)]}
    model = kind(n_estimators=int(random.integers(1, 25)), **options).fit(data, labels, **fitting)
    save = partial(saved_by_joblib, model)
    if not must_be_estimator and random.random() < 0.4:
        model = model.booster_
        save = partial(saved_by_library, model, "model.txt")

    scores = getattr(model, "predict_proba", model.predict)
    solver = "trees" if task in ("number", "ranking") else "stand-in"
    drawn = Drawn(model, scores, partial(model.predict, raw_score=True), solver=solver, save=save, options=options)
    drawn.class_scores = scores if is_classifier else None
    drawn.unread = "no link function" if "_lambda" in objective else "reg_sqrt" if "reg_sqrt" in options else None
    drawn.unread_raw = "linear leaves" if "linear_tree" in options else None
    return drawn


CATBOOST_TASKS = {
    "number": [
        "RMSE",
        "MAE",
        "Quantile:alpha=0.3",
        "Huber:delta=1",
        "MultiQuantile:alpha=0.2,0.8",
        "RMSEWithUncertainty",
    ],
    "mostly zero": ["Poisson", "Tweedie:variance_power=1.5"],
    "binary": ["Logloss", "CrossEntropy", "Focal:focal_alpha=0.3;focal_gamma=2"],
    "classes": ["MultiClass", "MultiClassOneVsAll"],
    "labels": ["MultiLogloss"],
    "numbers": ["MultiRMSE"],
    "ranking": ["YetiRank", "QueryRMSE"],
}


def catboost_model(random, data, signal, categorical, must_be_estimator):
    import catboost

    task = pick(random, [*CATBOOST_TASKS, "binary", "classes"])
    loss, labels = pick(random, CATBOOST_TASKS[task]), labels_for(random, signal, task)
    options = {"loss_function": loss, "iterations": int(random.integers(1, 12)), "depth": int(random.integers(1, 7))}
    options |= {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "cat_features": categorical or None}
    options |= some(random, nan_mode=["Max"], one_hot_max_size=[5, 50], grow_policy=["Depthwise", "Lossguide"])
    options |= some(random, learning_rate=[0.7], border_count=[3]) | pick(random, [{}, {"max_ctr_complexity": 1}])
    is_classifier = task in ("binary", "classes", "labels")
    kind = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
    fitting = {}
    if task == "ranking":
        kind, fitting = catboost.CatBoostRanker, {"group_id": queries(signal)}
    model = kind(**options).fit(data, labels, **fitting)
    scores = model.predict_proba if is_classifier else model.predict
    solver = "stand-in" if is_classifier or task == "mostly zero" else "trees"
    if not must_be_estimator and not categorical and random.random() < 0.15:
        model = catboost.sum_models([model, model], [0.5, 1.5])
        scores = partial(model.predict, prediction_type="Probability") if is_classifier else model.predict
        solver = "stand-in" if is_classifier else "trees"

    raw_scores = partial(catboost.CatBoost.predict, model, prediction_type="RawFormulaVal")
    drawn = Drawn(model, scores, raw_scores, solver=solver, options=options)
    drawn.class_scores = scores if task in ("binary", "classes") else None
    drawn.save = partial(saved_by_library, model, "model.cbm")
    drawn.unread = "RMSEWithUncertainty" if loss == "RMSEWithUncertainty" else None
    if categorical and "grow_policy" in options:
        drawn.unread_raw = "symmetric trees"
    elif categorical and "max_ctr_complexity" not in options:
        drawn.unread_raw = "combine several features"
    return drawn


def forest_model(random, data, signal, categorical, must_be_estimator):
    task = pick(random, ["number", "numbers", "binary", "classes"])
    is_classifier = task in ("binary", "classes")
    family = pick(random, ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"])
    kind = getattr(
        tree if family.endswith("Tree") else ensemble, family + ("Classifier" if is_classifier else "Regressor")
    )
    options = some(random, max_depth=[1, 3, 6], ccp_alpha=[0.01, 0.1, 1e9], min_samples_leaf=[5], max_features=[1])
    options |= {} if family.endswith("Tree") else {"n_estimators": int(random.integers(1, 8))}
    options |= {"categorical_features": "from_dtype"} if categorical else {}
    model = kind(random_state=0, **options).fit(data, labels_for(random, signal, task))
    scores = model.predict_proba if is_classifier else model.predict
    return Drawn(model, scores, scores, scores if is_classifier else None, options=options)


def boosting_model(random, data, signal, categorical, must_be_estimator):
    task = pick(random, ["number", "binary", "classes"])
    options = {"n_estimators": int(random.integers(1, 12)), "max_depth": int(random.integers(1, 6))}
    options |= some(random, ccp_alpha=[0.01, 1e9], subsample=[0.7], init=["zero"], learning_rate=[1.0])
    losses = {"number": ["squared_error", "absolute_error", "huber", "quantile"], "binary": ["log_loss", "exponential"]}
    options["loss"] = pick(random, losses.get(task, ["log_loss"]))
    kind = ensemble.GradientBoostingRegressor if task == "number" else ensemble.GradientBoostingClassifier
    return _boosted(kind(random_state=0, **options).fit(data, labels_for(random, signal, task)), options)


def histogram_model(random, data, signal, categorical, must_be_estimator):
    task = pick(random, ["number", "positive", "binary", "classes"])
    options = {"max_iter": int(random.integers(1, 12)), "min_samples_leaf": pick(random, [2, 20, 1000])}
    options |= some(random, max_depth=[1, 3], learning_rate=[1.0], max_bins=[50], l2_regularization=[3])
    losses = {"number": ["squared_error", "absolute_error"], "positive": ["poisson", "gamma"]}
    options["loss"] = pick(random, losses.get(task, ["log_loss"]))
    kind = ensemble.HistGradientBoostingRegressor if task in losses else ensemble.HistGradientBoostingClassifier
    model = kind(random_state=0, **options).fit(data, labels_for(random, signal, task))
    if task == "positive":
        return Drawn(model, model.predict, lambda batch: np.log(model.predict(batch)), solver="stand-in")
    return _boosted(model, options)


def _boosted(model, options):
    if not hasattr(model, "classes_"):
        return Drawn(model, model.predict, model.predict, options=options)
    scores = model.predict_proba
    return Drawn(model, scores, model.decision_function, scores, solver="stand-in", options=options)


def isolation_model(random, data, signal, categorical, must_be_estimator):
    options = some(random, max_features=[0.5], contamination=[0.1], bootstrap=[True])
    rows = pick(random, [8, 32])
    model = ensemble.IsolationForest(
        n_estimators=int(random.integers(1, 8)), max_samples=rows, random_state=0, **options
    )
    model.fit(data)
    usual_length = 2 * (np.log(rows - 1) + np.euler_gamma) - 2 * (rows - 1) / rows

    def path_length(batch):
        return -usual_length * np.log2(-model.score_samples(batch))

    return Drawn(model, model.decision_function, path_length, solver="stand-in", options=options)


LINEAR_CLASSIFIERS = (
    partial(linear_model.LogisticRegression, max_iter=20),
    partial(linear_model.SGDClassifier, "log_loss", alpha=1.0, random_state=0),
    discriminant_analysis.LinearDiscriminantAnalysis,
    linear_model.RidgeClassifier,
)


def sklearn_linear_model(random, data, signal, categorical, must_be_estimator):
    task = pick(random, ["number", "numbers", "binary", "classes"])
    labels = labels_for(random, signal, task)
    if task in ("number", "numbers"):
        model = pick(random, [linear_model.Ridge(), linear_model.Lasso(0.01)]).fit(data, labels)
        return Drawn(model, model.predict, model.predict, solver="linear", raw_solver="linear")
    model = pick(random, LINEAR_CLASSIFIERS)().fit(data, labels)
    scores = getattr(model, "predict_proba", model.decision_function)
    solver = "stand-in" if hasattr(model, "predict_proba") else "linear"
    return Drawn(model, scores, model.decision_function, scores, solver=solver, raw_solver="linear")


def black_box_model(random, data, signal, categorical, must_be_estimator):
    network = neural_network.MLPRegressor(hidden_layer_sizes=5, max_iter=3, random_state=0)
    # By brute force, a tie between neighbours is broken differently from batch to batch, and we refuse such a model.
    model = pick(random, [network, neighbors.KNeighborsRegressor(40, algorithm="kd_tree")])
    model.fit(data, labels_for(random, signal, "positive"))
    return Drawn(model, model.predict, solver="table")


def product_model(random, data, signal, categorical, must_be_estimator):
    gamma, width = pick(random, [0.05, 1.0, 30.0]), data.shape[1]
    kind = pick(random, ["regression", "regression", "binary", "outliers", "ridge", "process", "log link"])
    kernel = pick(random, ["rbf", "rbf", "rbf", "linear"])
    solver = "linear" if kernel == "linear" else "products"
    if kind in ("binary", "outliers", "regression"):
        machines = {"binary": [svm.SVC], "outliers": [svm.OneClassSVM], "regression": [svm.SVR, svm.NuSVR]}
        model = pick(random, machines[kind])(kernel=kernel, gamma=pick(random, ["scale", gamma]), max_iter=2000)
    elif kind == "ridge":
        kernel = pick(random, [kernel, "laplacian"])
        model = kernel_ridge.KernelRidge(kernel=kernel, gamma=pick(random, [None, gamma]))
        solver = "linear" if kernel == "linear" else "products"
    elif kind == "process":
        wide, narrow = kernels.RBF(3.0), kernels.RBF(random.uniform(0.3, 2, width))
        products = [wide, 2.0 * narrow + kernels.WhiteKernel(), wide * narrow + 0.5 * wide + 1.0]
        process = 2.0 * kernels.DotProduct() if kernel == "linear" else pick(random, products)
        model = gaussian_process.GaussianProcessRegressor(process, alpha=0.1, optimizer=None, normalize_y=gamma > 0.1)
    else:
        models = [
            linear_model.PoissonRegressor(),
            linear_model.GammaRegressor(),
            linear_model.TweedieRegressor(power=1.5),
        ]
        model = linear_model.TweedieRegressor() if kernel == "linear" else pick(random, models)
    tasks = {"binary": ["binary"], "ridge": ["number", "numbers"], "process": ["number", "numbers"]}
    model.fit(data, labels_for(random, signal, pick(random, tasks.get(kind, ["positive"]))))
    scores = getattr(model, "decision_function", model.predict)
    class_scores = scores if kind == "binary" else None
    return Drawn(model, scores, scores, class_scores, solver, solver, options=model.get_params())
