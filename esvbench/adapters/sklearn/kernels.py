"""scikit-learn's kernel machines: support vector machines, kernel ridge regression and Gaussian processes."""

from itertools import product
from math import inf
from typing import Any, NamedTuple

import numpy as np

from esvbench.adapters.forest import Unreadable
from esvbench.adapters.output import LinearTerms
from esvbench.adapters.products import Distance, Products
from esvbench.adapters.sklearn.wrappers import stock_name
from esvbench.data.containers import is_sparse

# The method that gives each one's sum over its vectors.
_SUMS = {
    **dict.fromkeys(("SVR", "NuSVR", "KernelRidge", "GaussianProcessRegressor"), "predict"),
    **dict.fromkeys(("SVC", "NuSVC", "OneClassSVM"), "decision_function"),
}
_DISTANCES = {"rbf": Distance.SQUARED, "laplacian": Distance.ABSOLUTE}
_MOST_SPARSE_CELLS = 1 << 26


class _Summand(NamedTuple):
    """Of a Gaussian process's kernel: a constant times an RBF kernel, or times the dot product."""

    constant: float
    rates: Any = 0.0
    has_dot_product: bool = False


def read_products(model: Any, method: str) -> Products | None:
    name = stock_name(model)
    if _SUMS.get(name) != method:
        return None
    if len(getattr(model, "classes_", ())) > 2:
        raise Unreadable(f"with more than two classes, the scores of {name} come from votes between pairs of classes")
    if name == "GaussianProcessRegressor":
        return _process_products(model)
    if not (isinstance(model.kernel, str) and model.kernel in _DISTANCES):
        raise Unreadable(f"the kernel {model.kernel!r} is no product over the columns")
    if name == "KernelRidge":
        vectors, weights, intercepts = _dense(model.X_fit_), _by_score(model.dual_coef_), np.zeros(1)
        gamma = 1 / vectors.shape[1] if model.gamma is None else model.gamma
    else:
        vectors, weights, intercepts = _dense(model.support_vectors_), _dense(model.dual_coef_), model.intercept_
        gamma = model._gamma  # Nothing public has the number that "scale" stood for. A test guards the name.
    if not len(vectors):  # All the training data lay within `epsilon` of a constant.
        vectors, weights = np.zeros((1, vectors.shape[1])), np.zeros((1, 1))
    if name in ("SVC", "NuSVC"):
        weights, intercepts = np.vstack([-weights, weights]), np.r_[-intercepts, intercepts]
    rates = np.broadcast_to(gamma, vectors.shape)
    return Products(vectors, rates, _DISTANCES[model.kernel], weights, np.zeros(len(weights)) + intercepts)


def linear_kernel_terms(model: Any) -> LinearTerms | None:
    """Of the regressors that keep no coefficients."""
    name = stock_name(model)
    if name == "KernelRidge" and model.kernel == "linear" and hasattr(model, "dual_coef_"):
        coefficients = np.asarray(_by_score(model.dual_coef_) @ model.X_fit_)
        return LinearTerms(coefficients, np.zeros(len(coefficients)))
    summands = _summands(model.kernel_) if name == "GaussianProcessRegressor" and hasattr(model, "kernel_") else None
    if not summands or any(np.any(summand.rates) for summand in summands):
        return None
    slope = sum(summand.constant for summand in summands if summand.has_dot_product)
    level = sum(summand.constant for summand in summands if not summand.has_dot_product)
    weights, means = _process_weights(model)
    return LinearTerms(slope * weights @ model.X_train_, means + level * weights.sum(axis=1))


def _process_products(model: Any) -> Products:
    """A sum of several RBF kernels has the vectors once for each."""
    summands = _summands(model.kernel_)
    if not summands or any(summand.has_dot_product for summand in summands):
        raise Unreadable(f"the kernel {model.kernel_} is no sum of products over the columns")
    vectors, (weights, intercepts) = _dense(model.X_train_), _process_weights(model)
    varying = [summand for summand in summands if np.any(summand.rates)]
    level = sum(summand.constant for summand in summands if not np.any(summand.rates))
    return Products(
        vectors=np.vstack([vectors] * len(varying)),
        rates=np.vstack([np.broadcast_to(summand.rates, vectors.shape) for summand in varying]),
        distance=Distance.SQUARED,
        weights=np.hstack([summand.constant * weights for summand in varying]),
        intercepts=intercepts + level * weights.sum(axis=1),
    )


def _process_weights(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Its weights and its means. What `normalize_y` found has only private names, which a test guards."""
    weights = _by_score(model.alpha_)
    return np.reshape(model._y_train_std, (-1, 1)) * weights, np.zeros(len(weights)) + model._y_train_mean


def _summands(kernel: Any) -> list[_Summand] | None:
    """Multiplies the kernel out. None if it has a part that we do not read."""
    match stock_name(kernel):
        case "WhiteKernel":  # It counts only in training.
            return []
        case "ConstantKernel":
            return [_Summand(kernel.constant_value)]
        case "RBF" | "Matern" if getattr(kernel, "nu", inf) == inf:
            return [_Summand(1.0, 0.5 / np.square(np.asarray(kernel.length_scale, float)))]
        case "DotProduct":
            return [_Summand(kernel.sigma_0**2), _Summand(1.0, has_dot_product=True)]
        case "Sum" | "Product" as operator:
            first, second = _summands(kernel.k1), _summands(kernel.k2)
            if first is None or second is None:
                return None
            return first + second if operator == "Sum" else _multiplied(first, second)
    return None


def _multiplied(first: list[_Summand], second: list[_Summand]) -> list[_Summand] | None:
    pairs = list(product(first, second))
    if any(one.has_dot_product and other.has_dot_product for one, other in pairs):
        return None
    return [
        _Summand(one.constant * other.constant, one.rates + other.rates, one.has_dot_product or other.has_dot_product)
        for one, other in pairs
    ]


def _by_score(weights: np.ndarray) -> np.ndarray:
    return np.array(weights.T, np.float64, ndmin=2)


def _dense(matrix: Any) -> np.ndarray:
    if is_sparse(matrix) and matrix.shape[0] * matrix.shape[1] > _MOST_SPARSE_CELLS:
        raise Unreadable(f"its sparse vectors would fill more than {_MOST_SPARSE_CELLS:,} cells")
    return np.array(matrix.toarray() if is_sparse(matrix) else matrix, np.float64)
