"""What a fitted model takes in each column, through any wrappers and any steps that leave the column as it is."""

from typing import Any

import pandas as pd

from esvbench import adapters
from esvbench.adapters.columns import NUMBER, TEXT, Column, FileColumn
from esvbench.adapters.sklearn.wrappers import is_passthrough, members, stock_name, unwrap

_NUMERIC_MODULES = (
    *("linear_model", "svm", "tree", "neural_network", "neighbors", "decomposition", "naive_bayes", "ensemble"),
    *("discriminant_analysis", "gaussian_process", "kernel_ridge", "cluster", "impute"),
    *("preprocessing._data", "preprocessing._discretization", "preprocessing._polynomial"),
)
_MADE_BY_A_STEP = FileColumn("", lambda categories: False)

Kinds = dict[str, Column]


def column_kinds(model: Any, columns: list[FileColumn]) -> Kinds:
    steps, core, _ = unwrap(model)
    if not stock_name(core) and hasattr(core, "steps"):  # Such as imbalanced-learn's, whose samplers only train.
        return _along([*steps, *(step for _, step in core.steps if not hasattr(step, "fit_resample"))], columns)
    if steps or core is not model:
        return _along([*steps, core], columns)
    if inner := members(core):
        return _merged([_along([member], columns) for member in inner])
    return _own_kinds(core, columns)


def _along(steps: list[Any], columns: list[FileColumn]) -> Kinds:
    """A step that hands a column on leaves the question to the next."""
    steps = [step for step in steps if not is_passthrough(step)]
    if not steps or all(column is _MADE_BY_A_STEP for column in columns):
        return {}
    first, *rest = steps
    own = column_kinds(first, columns) if stock_name(first) else _foreign_kinds(first, columns)
    later = _along(rest, _handed_on(first, columns))
    if _is_open_imputer(first):
        later = {name: _with_marker(kind, first.missing_values) for name, kind in later.items()}
    return {name: kind for name, kind in _merged([own, later]).items() if name}


def _foreign_kinds(model: Any, columns: list[FileColumn]) -> Kinds:
    is_model = hasattr(model, "predict") or hasattr(model, "steps")
    return adapters.adapt(model).column_kinds(columns) if is_model else {}


def _handed_on(step: Any, columns: list[FileColumn]) -> list[FileColumn]:
    """For each column that the step puts out, the file's column if it keeps its kind."""
    if is_passthrough(step):
        return columns
    if _is_open_imputer(step):
        kept = zip(columns, pd.notna(step.statistics_) | step.keep_empty_features, strict=False)
        return [column for column, is_kept in kept if is_kept]
    if stock_name(step) == "Pipeline":
        for _, inner in step.steps:
            columns = _handed_on(inner, columns)
        return columns
    handed = [_MADE_BY_A_STEP] * max((own.stop for own in getattr(step, "output_indices_", {}).values()), default=0)
    for name, part, selector in getattr(step, "transformers_", ()):
        places = step.output_indices_[name]
        own = _handed_on(part, _selected(step, columns, selector))[: places.stop - places.start]
        handed[places.start : places.start + len(own)] = own
    return handed


def _is_open_imputer(step: Any) -> bool:
    """Whether it takes any kind of value."""
    return stock_name(step) == "SimpleImputer" and step.strategy in ("constant", "most_frequent")


def _with_marker(kind: Column, marker: Any) -> Column:
    """An imputer's own word for a gap must reach it as it is, and its filling must fit the column."""
    if kind.kind == "category" and (marker is None or not pd.isna(marker)):
        return kind._replace(categories=(*kind.categories, marker), as_categorical=False)
    return TEXT if isinstance(marker, str) else kind._replace(as_categorical=False, as_float=kind.kind == "number")


def _merged(kinds: list[Kinds]) -> Kinds:
    """Members may have seen different folds, and so different categories."""
    merged: Kinds = {}
    for name, kind in (item for own in kinds for item in own.items()):
        known = merged.setdefault(name, kind)
        if kind.kind == "category":
            categories = tuple(dict.fromkeys([*known.categories, *kind.categories]))
            merged[name] = Column("category", categories, known.as_categorical or kind.as_categorical)
    return merged


def _own_kinds(model: Any, columns: list[FileColumn]) -> Kinds:
    names = [column.name for column in columns]
    if hasattr(model, "transformers_"):
        return _merged(
            [_along([part], _selected(model, columns, selector)) for _, part, selector in model.transformers_]
        )
    if hasattr(model, "categories_"):
        return {name: Column("category", tuple(known)) for name, known in zip(names, model.categories_, strict=False)}
    # Histogram boosting keeps its categories only in this private encoder. A test guards the name.
    if getattr(model, "_preprocessor", None) is not None:
        encoder, encoded = (
            model._preprocessor.named_transformers_["encoder"],
            _selected(model, columns, model.is_categorical_),
        )
        return dict.fromkeys(names, NUMBER) | column_kinds(encoder, encoded)
    if stock_name(model) in ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer"):
        return dict.fromkeys(names, TEXT)
    is_numeric = stock_name(model) and type(model).__module__.removeprefix("sklearn.").startswith(_NUMERIC_MODULES)
    takes_anything = _is_open_imputer(model) or stock_name(model).startswith(("Bagging", "MissingIndicator"))
    return dict.fromkeys(names, NUMBER) if is_numeric and not takes_anything else {}


def _selected(model: Any, columns: list[FileColumn], selector: Any) -> list[FileColumn]:
    """A ColumnTransformer picks columns by name, position, slice or mask."""
    width = getattr(model, "n_features_in_", len(columns))
    padded = (columns + [_MADE_BY_A_STEP] * width)[:width]
    places = pd.Series(range(width), index=getattr(model, "feature_names_in_", None))
    selector = selector if pd.api.types.is_list_like(selector) or isinstance(selector, slice) else [selector]
    parts = (selector.start, selector.stop) if isinstance(selector, slice) else selector
    chosen = (places.loc if any(isinstance(part, str) for part in parts) else places.iloc)[selector]
    return [padded[place] for place in chosen]
