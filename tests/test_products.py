"""Kernel machines and log links, against brute force and against every quadrature point."""

import pickle

import literal
import numpy as np
import pytest
import scipy.sparse
from brute_force import by_its_label, check_values
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import GammaRegressor, PoissonRegressor, SGDOneClassSVM, TweedieRegressor
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

import esvbench
from esvbench.games import products
from esvbench.solvers.products import scores

RANDOM = np.random.default_rng(0)
WIDE = RANDOM.normal(size=(90, 60))
DATA = WIDE[:, :5]
TARGET = np.exp(DATA[:, 0] * DATA[:, 1] / 3 + DATA[:, 2] / 2)


def process(kernel, **options):
    return GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None, **options)


@pytest.mark.parametrize(
    ("model", "solver"),
    [
        *((model, "products") for model in (SVR(), NuSVR(gamma="auto"), SVC(), NuSVC(gamma=3.0), OneClassSVM())),
        *((KernelRidge(kernel=kernel), "products") for kernel in ("rbf", "laplacian")),
        (SVR(epsilon=1e3), "products"),  # It has no support vectors.
        (process(2.0 * RBF([1, 2, 3, 4, 5]) + WhiteKernel(), normalize_y=True), "products"),
        (process(RBF() * Matern(2.0, nu=np.inf) + 0.5 * RBF(4.0) + 3.0), "products"),
        *((model, "products") for model in (PoissonRegressor(), GammaRegressor(), TweedieRegressor(power=1.5))),
        *((kind(kernel="linear"), "linear") for kind in (SVR, SVC, OneClassSVM, KernelRidge)),
        *((model, "linear") for model in (process(2.0 * DotProduct()), TweedieRegressor(), SGDOneClassSVM())),
    ],
    ids=str,
)
def test_each_model_takes_its_route_and_equals_brute_force(model, solver):
    model.fit(DATA, TARGET > 1 if isinstance(model, SVC | NuSVC) else TARGET)
    result = check_values(model, DATA, by_its_label(model), background=range(1, 20), tolerance=1e-11)
    assert (result.solver, result.model_rows, result.dropped_shortcuts) == (solver, 0, {})


@pytest.mark.parametrize("model", [SVR(kernel="poly"), process(Matern()), process(RBF() * DotProduct())], ids=str)
def test_another_kernel_is_called_and_named(model):
    result = check_values(model.fit(DATA, TARGET), DATA, by_its_label(model))
    assert result.solver == "table" and "the kernel" in result.dropped_shortcuts["products"]


@pytest.mark.slow
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_matrix])
def test_groups_and_indices_are_right_in_many_tiles_of_which_few_are_kept(monkeypatch, container):
    monkeypatch.setattr(products, "_TILE_CELLS", 3000)
    monkeypatch.setattr(products, "_TILE_ROWS", 32)
    monkeypatch.setattr(products, "_MOST_KEPT_TILES", 2)
    data = np.where(np.arange(5) == 3, 1.0, DATA)
    model, background = SVR(gamma=0.4).fit(container(DATA), TARGET), data[10:60]
    results = esvbench.explain_many(model, container(np.vstack([DATA[0], data[1]])), container(background))
    by_table = esvbench.explain_many(
        model, container(np.vstack([DATA[0], data[1]])), container(background), solver="table"
    )
    table = literal.masked_table(model.predict, DATA[0], background)
    assert_allclose(
        results[0].every_group_value(), [0, *(literal.group_value(table, mask) for mask in range(1, 32))], atol=1e-12
    )
    assert results[1].varies.tolist() == [True, True, True, False, True]
    assert_allclose(results.group_value([0, 2, 3]), by_table.group_value([0, 2, 3]), atol=1e-12)
    assert_allclose(results[0].group_value([0, 2, 3]), literal.group_value(table, 0b1101), atol=1e-12)
    for index in ("Moebius", "Banzhaf", "SII", "k-SII", "FSII", "STII"):
        assert_allclose(results.interaction_index(index, 3), by_table.interaction_index(index, 3), atol=1e-11)


def test_the_search_without_a_table_finds_the_best_small_groups(monkeypatch):
    model = SVR().fit(WIDE[:, :9], TARGET)
    expected = esvbench.explain(model, WIDE[0, :9], WIDE[1:9, :9], solver="table")
    monkeypatch.setattr(scores, "_TABLE_WORK_BITS", 0)
    found = esvbench.explain(model, WIDE[0, :9], WIDE[1:9, :9]).top_groups()
    assert_allclose(found["group_value"], [expected.group_value(group) for group in found["features"]], atol=1e-12)
    assert found["features"].tolist()[:3] == expected.top_groups()["features"].tolist()[:3]


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("gamma", [1e-3, 1 / 60, 0.1, 5.0])
def test_the_bound_spares_points_and_loses_no_digits(monkeypatch, kernel, gamma):
    model, counts, real = KernelRidge(kernel=kernel, gamma=gamma).fit(WIDE, TARGET), [], scores.effective_players

    def answers():
        results = esvbench.explain_many(model, WIDE[:2], WIDE[2:9], groups=[[0, 1]])
        group = results[0].group_value(results.features[:25])
        return np.r_[results.shapley.to_numpy().ravel(), results.interactions.to_numpy().ravel(), group]

    monkeypatch.setattr(
        scores, "effective_players", lambda *given, **named: counts.append(real(*given, **named)) or counts[-1]
    )
    bounded = answers()
    monkeypatch.setattr(scores, "effective_players", lambda tile, logs, left_out: np.full(len(logs), 59))
    assert_allclose(bounded, answers(), atol=1e-12)
    assert counts[0].max() < 30 or gamma > 1 / 60


def test_a_log_link_takes_factors_that_would_overflow_by_themselves():
    data = DATA + np.array([0, 0, 5000, 0, 0])
    model = PoissonRegressor().fit(DATA, TARGET)
    model.intercept_ -= 5000 * model.coef_[2]
    assert check_values(model, data, by_its_label(model), tolerance=1e-10).solver == "products"


def test_results_outlive_changes_to_the_users_arrays_and_can_be_pickled_and_saved(tmp_path):
    model, rows, background = SVR().fit(DATA, TARGET), DATA[:2].copy(), DATA[2:9].copy()
    results = esvbench.explain_many(model, rows, background)
    expected = esvbench.explain_many(model, rows, background, solver="table").interactions
    rows[:] = background[:] = 0
    results.save(tmp_path / "saved.json")
    for same in (results, pickle.loads(pickle.dumps(results)), esvbench.load(tmp_path / "saved.json")):
        assert_allclose(same.interactions, expected, atol=1e-12)


@pytest.mark.slow
def test_wide_sparse_rows_are_solved_among_their_own_features():
    data = scipy.sparse.random(60, 300, density=0.01, format="csr", random_state=0)
    model, dense = SVR(gamma=1.0).fit(data, TARGET[:60]), data.toarray()
    ours, expected = (esvbench.explain_many(model, rows[:3], rows[3:5], groups=[[0, 1]]) for rows in (data, dense))
    group = ours.importance().index[:4]
    assert_allclose(ours.shapley, expected.shapley, atol=1e-13)
    assert_allclose(ours.interactions, expected.interactions, atol=1e-13)
    assert_allclose(ours.group_value(group), expected.group_value(group), atol=1e-13)
    assert ours[0].group_value(group) == pytest.approx(expected[0].group_value(group))
    assert_allclose(ours[0].top_groups()["group_value"], expected[0].top_groups()["group_value"], atol=1e-13)
