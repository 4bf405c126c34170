"""The transformers whose output columns each depend on one input column, and which one that is."""

from typing import Any

import numpy as np

from esvbench.adapters.sklearn.named_steps import Sources, inner_transformer, is_named_step, named_sources
from esvbench.adapters.sklearn.wrappers import is_passthrough, leaves, library_of, selected_columns, stock_name, unwrap


def _one_each(step: Any, width: int) -> np.ndarray:
    return np.arange(width)


def _equally_many(step: Any, width: int) -> np.ndarray:
    return np.repeat(np.arange(width), len(step.get_feature_names_out()) // width)


def _selected(step: Any, width: int) -> np.ndarray:
    return step.get_support(indices=True)


def _bins(step: Any, width: int) -> np.ndarray:
    return np.repeat(np.arange(width), 1 if step.encode == "ordinal" else step.n_bins_)


def _one_hot(step: Any, width: int) -> np.ndarray:
    """The infrequent categories share one column, and a dropped one has none."""
    counts = np.array([len(categories) for categories in step.categories_])
    for column, infrequent in enumerate(getattr(step, "infrequent_categories_", ())):
        counts[column] -= 0 if infrequent is None else len(infrequent) - 1
    if step.drop_idx_ is not None:
        counts -= [dropped is not None for dropped in step.drop_idx_]
    return np.repeat(np.arange(width), counts)


def _imputed(step: Any, width: int) -> np.ndarray:
    """A column that had no value in training is dropped, and the indicators come last."""
    is_empty = step.statistics_ != step.statistics_
    kept = np.arange(width) if step.keep_empty_features else np.flatnonzero(~is_empty)
    return np.append(kept, step.indicator_.features_) if step.add_indicator else kept


_SCALERS = ("MaxAbsScaler", "MinMaxScaler", "PowerTransformer", "QuantileTransformer", "RobustScaler", "StandardScaler")
_SOURCES: dict[str, Sources] = {
    **dict.fromkeys((*_SCALERS, "Binarizer", "FunctionTransformer", "OrdinalEncoder"), _one_each),
    **dict.fromkeys(("SplineTransformer", "TargetEncoder"), _equally_many),
    **dict.fromkeys(("SelectKBest", "SelectPercentile", "VarianceThreshold"), _selected),
    **dict.fromkeys(("GenericUnivariateSelect", "SelectFdr", "SelectFpr", "SelectFwe", "SelectFromModel"), _selected),
    **dict.fromkeys(("CountVectorizer", "TfidfVectorizer"), lambda step, width: np.zeros(len(step.vocabulary_), int)),
    "KBinsDiscretizer": _bins,
    "OneHotEncoder": _one_hot,
    "SimpleImputer": _imputed,
    "MissingIndicator": lambda step, width: step.features_,
}
_SKRUB_SOURCES: dict[str, Sources] = {
    "SquashingScaler": _one_each,
    "SimilarityEncoder": lambda step, width: np.repeat(np.arange(width), list(map(len, step.categories_))),
}


def is_columnwise(step: Any) -> bool:
    return first_unknown(step) is None


def first_unknown(step: Any) -> Any:
    """The first transformer in the step that is not known to read one column at a time, or else None."""
    for leaf in leaves(step):
        inner = inner_transformer(leaf)
        unknown = first_unknown(inner) if inner is not None else None if _is_known(leaf) else leaf
        if unknown is not None:
            return unknown
    return None


def _is_known(leaf: Any) -> bool:
    if stock_name(leaf) == "FunctionTransformer":  # NumPy's own functions, such as `log1p`, go cell by cell.
        return isinstance(leaf.func, np.ufunc) and leaf.func.signature is None and not leaf.kw_args
    return _sources_by_position(leaf) is not None or is_named_step(leaf)


def _sources_by_position(step: Any) -> Sources | None:
    return _SKRUB_SOURCES.get(type(step).__name__) if library_of(step) == "skrub" else _SOURCES.get(stock_name(step))


def sources_along(steps: list[Any], width: int, names: list[Any] | None = None) -> np.ndarray:
    """The input column behind each column that comes out of all the steps."""
    sources = np.arange(width)
    for earlier, step in zip([None, *steps], steps, strict=False):
        if earlier is not None:
            names = list(earlier.get_feature_names_out()) if _needs_names(step) else None
        sources = sources[_sources_of(step, sources.size, names)]
    return sources


def _needs_names(step: Any) -> bool:
    return is_named_step(step) and not hasattr(step, "feature_names_in_")


def _sources_of(step: Any, width: int, names: list[Any] | None = None) -> np.ndarray:
    steps, core, _ = unwrap(step)
    if core is not step:
        return sources_along([*steps, core], width, names)
    if is_named_step(step) or inner_transformer(step) is not None:
        return named_sources(step, names, _sources_of)
    if is_passthrough(step):
        return np.arange(0 if step == "drop" else width)
    if stock_name(step) == "FeatureUnion":
        return np.concatenate([_sources_of(part, width) for _, part in step.transformer_list])
    if sources := _sources_by_position(step):
        return sources(step, width)
    by_part = []
    for _, part, selector in step.transformers_:
        columns = selected_columns(step, selector, width)
        by_part.append(columns[_sources_of(part, columns.size)] if columns.size else columns)
    return np.concatenate(by_part)
