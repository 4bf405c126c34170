"""The error of estimated Shapley values against model rows, beside other libraries' estimators."""

from collections.abc import Callable
from functools import partial
from math import comb
from typing import Any, NamedTuple

import numpy as np

from esvbench.experiments.peers import libraries
from esvbench.experiments.peers.libraries import Model
from esvbench.experiments.peers.speed import guarded
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.timer import timed
from esvbench.explaining.api import explain

_BUDGETS, _QUICK_BUDGETS = (4_000, 16_000, 64_000), (2_000,)
_SEEDS, _QUICK_SEEDS = 5, 1
_MOST_KADD_COALITIONS = 16_000  # Beyond this its regression takes minutes.
_ESTIMATORS: dict[str, Callable[..., np.ndarray]] = {
    "shap permutation": libraries.shap_permutation,
    "shap kernel": libraries.shap_kernel,
    **{
        f"shapiq {name}": partial(libraries.shapiq_estimate, name)
        for name in ("KernelSHAP", "kADDSHAP", "SVARM", "PermutationSamplingSV")
    },
}


class Problem(NamedTuple):
    model: Model
    row: np.ndarray
    background: np.ndarray
    truth: np.ndarray


def _polynomial(background_rows: int) -> Problem:
    """140 products of one to four features. Shapley values add up over them, so the truth is exact."""
    random = np.random.default_rng(1)
    terms = [(random.choice(40, size, replace=False), random.normal()) for size in [1, 2, 3] * 40 + [4] * 20]
    row, background, truth = random.normal(size=40), random.normal(size=(background_rows, 40)), np.zeros(40)
    for features, factor in terms:
        truth[features] += factor * explain(partial(np.prod, axis=1), row[features], background[:, features]).shapley
    return Problem(lambda data: np.sum([c * data[:, f].prod(axis=1) for f, c in terms], axis=0), row, background, truth)


def _voting() -> Problem:
    """A weighted majority of 30 voters, whose truth comes from counting coalitions by size and weight."""

    weights = np.random.default_rng(2).integers(1, 20, 30)
    quota, truth = int(weights.sum()) // 2 + 1, np.zeros(30)
    for voter, own in enumerate(weights):
        counts = np.zeros((30, quota))
        counts[0, 0] = 1
        for weight in np.delete(weights, voter):
            counts[1:, weight:] += counts[:-1, :-weight].copy()
        truth[voter] = sum(counts[size, quota - own :].sum() / (30 * comb(29, size)) for size in range(30))
    return Problem(lambda data: 1.0 * (data @ weights >= quota), np.ones(30), np.zeros((1, 30)), truth)


def _trained(kind: str, background_rows: int) -> Problem:
    """A model of the breast-cancer data's first 20 features, which is few enough for the exact answer."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
    from sklearn.neural_network import MLPClassifier

    data, labels = load_breast_cancer(return_X_y=True)
    data = ((data - data.mean(axis=0)) / data.std(axis=0))[:, :20]
    kinds = {"forest": RandomForestClassifier, "boosting": GradientBoostingClassifier, "MLP": MLPClassifier}
    model = kinds[kind](random_state=0).fit(data[1:], labels[1:])
    row, background = data[0], data[labels == 1][:background_rows]
    truth = explain(model, row, background, budget=background_rows << 20, progress=False).shapley.to_numpy()
    return Problem(lambda batch: model.predict_proba(batch)[:, 1], row, background, truth)


_PROBLEMS: dict[str, Callable[[], Problem]] = {
    "polynomial, 40 features, 1 background row": partial(_polynomial, 1),
    "polynomial, 40 features, 25 background rows": partial(_polynomial, 25),
    "voting game, 30 players": _voting,
    "forest, 20 features, 1 background row": partial(_trained, "forest", 1),
    "MLP, 20 features, 4 background rows": partial(_trained, "MLP", 4),
    "boosting, 20 features, 20 background rows": partial(_trained, "boosting", 20),
}


def run_accuracy(run: Run, quick: bool) -> Steps:
    for game, build in list(_PROBLEMS.items())[: 1 if quick else None]:
        budgets, names = _QUICK_BUDGETS if quick else _BUDGETS, ("esvbench", *_ESTIMATORS)
        pending = [(budget, name) for budget in budgets for name in names if not run.find(game, budget, name)]
        if not pending:
            continue
        yield game, None
        with libraries.quietly():
            problem = build()
        for budget, library in pending:
            yield f"{game}: {library}", None
            outcome = guarded(partial(_measure, problem, library, budget, _QUICK_SEEDS if quick else _SEEDS))
            run.add({"game": game, "budget": budget, "library": library} | outcome)


def _measure(problem: Problem, library: str, budget: int, seeds: int) -> dict[str, Any]:
    if "kADD" in library and budget // len(problem.background) > _MOST_KADD_COALITIONS:
        return {"status": "skipped", "note": "its regression is too slow at this size"}
    rows, covered = 0, []

    def model(batch: np.ndarray) -> np.ndarray:
        nonlocal rows
        rows += len(batch)
        return problem.model(batch)

    def estimate(seed: int) -> np.ndarray:
        if library != "esvbench":
            return _ESTIMATORS[library](model, problem.row, problem.background, budget, seed)
        result = explain(model, problem.row, problem.background, budget=budget, seed=seed, progress=False)
        covered.append((result.shapley - problem.truth).abs() <= 1.96 * result.std_error + 1e-12)
        return result.shapley.to_numpy()

    values, seconds = zip(*(timed(partial(estimate, seed)) for seed in range(seeds)), strict=True)
    return {
        "status": "ok",
        "seconds": float(np.median(seconds)),
        "model_rows": rows / seeds,
        "squared_error": float(((np.array(values) - problem.truth) ** 2).mean()),
        "coverage": float(np.mean(covered)) if covered else None,
    }
