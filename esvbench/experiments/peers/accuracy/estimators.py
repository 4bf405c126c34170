"""The other libraries' estimators, each given a model, a row, a background, a number of coalitions and a seed."""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np

from esvbench.experiments.peers.accuracy.problems import PAIRS, SHAPLEY
from esvbench.experiments.peers.libraries import Model, NotInstalled, library, shap_explainer

_COALITIONS_PER_TERM = 6
_MOST_TERMS = 1500


def _shap_permutation(model: Model, row: np.ndarray, background: np.ndarray, coalitions: int, seed: int) -> np.ndarray:
    explainer = shap_explainer("Permutation", model, background, seed=seed)
    per_permutation = 2 * row.size + 1  # It takes only whole permutations, so round up in its favour.
    evaluations = math.ceil(coalitions / per_permutation) * per_permutation
    return explainer(row[None], max_evals=evaluations, silent=True).values[0]


def _shap_kernel(model: Model, row: np.ndarray, background: np.ndarray, coalitions: int, seed: int) -> np.ndarray:
    np.random.seed(seed)  # noqa: NPY002  # It has no other way to be seeded.
    explainer = library("shap").KernelExplainer(model, background)
    # Its default keeps only ten features, which would handicap it.
    return explainer.shap_values(row, nsamples=coalitions, l1_reg=0, silent=True)


def _shapiq(
    name: str, model: Model, row: np.ndarray, background: np.ndarray, coalitions: int, seed: int, **options: Any
) -> np.ndarray:
    def game(present: np.ndarray) -> np.ndarray:
        present = np.atleast_2d(present)
        mixed = np.where(present[:, None], row, background).reshape(-1, row.size)
        return model(mixed).reshape(len(present), -1).mean(axis=1)

    approximators = library("shapiq.approximator")
    if not hasattr(approximators, "OddSHAP"):  # Older releases lack the best estimators, and would flatter us.
        raise NotInstalled("shapiq 1.8")
    approximator = getattr(approximators, name)(n=row.size, random_state=seed, **options)
    values = approximator.approximate(coalitions, game)
    order = 2 if options.get("index") == "SII" else 1
    return np.array([values[group] for group in combinations(range(row.size), order)])


def _polyshap(model: Model, row: np.ndarray, background: np.ndarray, coalitions: int, seed: int) -> np.ndarray:
    """With paired coalitions, terms of two players change nothing, so it gets terms of three."""
    terms = row.size + 1 + min(_MOST_TERMS, coalitions // _COALITIONS_PER_TERM)
    options = {"max_order": 3, "max_terms": terms, "sizes_to_exclude": {2}, "pairing_trick": True}
    return _shapiq("PolySHAP", model, row, background, coalitions, seed, **options)


def _shapleig(model: Model, row: np.ndarray, background: np.ndarray, coalitions: int, seed: int) -> np.ndarray:
    """With its schedule for hundreds of calls. By default it would fit again after each one."""
    library("botorch")
    return _shapiq(
        "ShaplEIG", model, row, background, coalitions, seed, refit="decaying", warmstart=True, show_progress=False
    )


def _pairs(name: str, **options: Any) -> Callable[..., np.ndarray]:
    return partial(_shapiq, name, index="SII", max_order=2, **options)


def _with_xgboost(estimator: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """shapiq 1.8 misreads the trees of XGBoost 3.5. Its errors are then hundreds of times too large, and flatter us."""

    def estimate(*arguments: Any) -> np.ndarray:
        if not _shapiq_reads_xgboost():
            raise NotInstalled("a release of XGBoost that shapiq reads rightly")
        return estimator(*arguments)

    return estimate


@cache
def _shapiq_reads_xgboost() -> bool:
    rows = np.random.default_rng(0).integers(2, size=(100, 3)).astype(float)
    model = library("xgboost").XGBRegressor(n_estimators=5).fit(rows, rows @ [1, 2, 3])
    values = library("shapiq").TreeExplainer(model, max_order=1, index="SV").explain(rows[0])
    expected = model.get_booster().predict(library("xgboost").DMatrix(rows[:1]), pred_contribs=True)[0, :-1]
    return np.allclose([values[(player,)] for player in range(3)], expected, atol=1e-4)


ESTIMATORS: dict[str, dict[str, Callable[..., np.ndarray]]] = {
    SHAPLEY: {
        "shap permutation": _shap_permutation,
        "shap kernel": _shap_kernel,
        "OddSHAP": partial(_shapiq, "OddSHAP"),
        "RegressionMSR": _with_xgboost(partial(_shapiq, "RegressionMSR", index="SV")),
        "ShaplEIG": _shapleig,
        "PolySHAP": _polyshap,
        "Leverage SHAP": partial(_shapiq, "LeverageSHAP"),
        "KernelSHAP": partial(_shapiq, "KernelSHAP", pairing_trick=True),
        "SVARM": partial(_shapiq, "SVARM"),
        "SVARM, paired": partial(_shapiq, "SVARM", pairing_trick=True),
    },
    PAIRS: {
        "KernelSHAP-IQ": _pairs("KernelSHAPIQ"),
        "KernelSHAP-IQ, paired": _pairs("KernelSHAPIQ", pairing_trick=True),
        "SVARM-IQ": _pairs("SVARMIQ"),
        "SHAP-IQ": _pairs("SHAPIQ"),
        "permutation SII": _pairs("PermutationSamplingSII"),
        "ProxySHAP": _with_xgboost(_pairs("ProxySHAP")),
        "ProxySHAP, adjusted": _with_xgboost(_pairs("ProxySHAP", adjustment=True)),
        "ProxySPEX": _pairs("ProxySPEX", hpo=False),
    },
}
