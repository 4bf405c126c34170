"""What a fitted model takes in each column, through any wrappers and any steps that leave the column as it is."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from esvbench import adapters
from esvbench.adapters.columns import MADE_BY_A_STEP, NUMBER, TEXT, Column, FileColumn, Vocabulary
from esvbench.adapters.sklearn.encoders import NamedStep, describe_step
from esvbench.adapters.sklearn.wrappers import is_passthrough, members, selected_columns, stock_name, unwrap
from esvbench.errors import InputError

_NUMERIC_MODULES = (
    *("linear_model", "svm", "tree", "neural_network", "neighbors", "decomposition", "naive_bayes", "ensemble"),
    *("discriminant_analysis", "gaussian_process", "kernel_ridge", "cluster", "impute"),
    *("preprocessing._data", "preprocessing._discretization", "preprocessing._polynomial"),
)

Kinds = dict[str, Column]


def column_kinds(model: Any, columns: list[FileColumn]) -> Kinds:
    steps, core, _ = unwrap(model)
    if not stock_name(core) and hasattr(core, "steps"):  # Another kind of pipeline.
        return _along([*steps, *(step for _, step in core.steps)], columns)
    if steps or core is not model:
        return _along([*steps, core], columns)
    if inner := members(core):
        return _merged([_along([member], columns) for member in inner])
    return _kinds_of_step(core, columns)


def _along(steps: list[Any], columns: list[FileColumn]) -> Kinds:
    """A step that hands a column on leaves the question to the next."""
    steps = [step for step in steps if not is_passthrough(step)]
    if not steps or all(column is MADE_BY_A_STEP for column in columns):
        return {}
    first, *rest = steps
    taken = column_kinds(first, columns) if stock_name(first) else _foreign_kinds(first, columns)
    handed_on = _handed_on(first, columns)
    later = _along(rest, handed_on)
    settled = {*taken, *(column.name for column in handed_on)}
    hints = _hints_by_name(rest, [column for column in columns if column.name not in settled])
    if _is_open_imputer(first):
        later = {name: _with_marker(kind, first.missing_values) for name, kind in later.items()}
        if any(kind.is_hashed for kind in later.values()):  # Floats would spread to its whole numbers.
            later = {name: kind._replace(as_float=False) for name, kind in later.items()}
        if isinstance(first.missing_values, str):
            hints |= {column.name: _hint([first.missing_values]) for column in columns}
    return {name: kind for name, kind in _merged([taken, later, hints]).items() if name}


def _foreign_kinds(model: Any, columns: list[FileColumn]) -> Kinds:
    if described := describe_step(model):
        return _described_kinds(described, _by_input_name(model, columns))
    is_model = hasattr(model, "predict") or hasattr(model, "steps")
    return adapters.adapt(model).column_kinds(columns) if is_model else {}


def _described_kinds(step: NamedStep, inputs: dict[str, FileColumn]) -> Kinds:
    kinds = {inputs[name].name: kind for name, kind in step.kinds.items() if name in inputs}
    inner = [_along([transformer], [inputs[name]]) for name, transformer in step.transformers.items()]
    return _merged([kinds, *inner])


def _by_input_name(step: Any, columns: list[FileColumn]) -> dict[str, FileColumn]:
    return dict(zip(step.feature_names_in_, _padded(columns, len(step.feature_names_in_)), strict=True))


def _hints_by_name(steps: list[Any], columns: list[FileColumn]) -> Kinds:
    """Behind a step that could do anything, a column of the same name still shows which spellings training had."""
    by_name = {column.name: column for column in columns if column is not MADE_BY_A_STEP}
    if not (steps and by_name):
        return {}
    is_model = hasattr(steps[0], "predict")
    names = adapters.adapt(steps[0]).columns().names if is_model else getattr(steps[0], "feature_names_in_", None)
    if names is None:
        return _hints_by_name(steps[1:], columns)
    try:
        kinds = _along(steps, [by_name.get(name, MADE_BY_A_STEP) for name in names])
    except InputError:  # The file's values are not what this step gets.
        return {}
    hints = {name: _hint(kind.categories) for name, kind in kinds.items() if kind.kind == "category"}
    for name, kind in kinds.items():
        if kind.vocabulary:
            hints[name] = Column("any", vocabulary=Vocabulary(kind.vocabulary.known_among))
    return hints


def _hint(categories: Iterable[Any]) -> Column:
    texts = {category for category in categories if isinstance(category, str)}
    return Column("any", vocabulary=Vocabulary(texts.intersection))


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
    if described := describe_step(step):
        inputs = _by_input_name(step, columns)
        outputs = step.get_feature_names_out()
        return [inputs[name] if name in described.kept else MADE_BY_A_STEP for name in outputs]
    if not _is_column_transformer(step):
        return []
    handed = [MADE_BY_A_STEP] * max((outputs.stop for outputs in step.output_indices_.values()), default=0)
    for name, part, selector in step.transformers_:
        outputs = step.output_indices_[name]
        kept_columns = _handed_on(part, _selected(step, columns, selector))[: outputs.stop - outputs.start]
        handed[outputs.start : outputs.start + len(kept_columns)] = kept_columns
    return handed


def _is_column_transformer(step: Any) -> bool:
    """Other libraries have a `transformers_` too, with other contents."""
    return any(
        base.__name__ == "ColumnTransformer" and base.__module__.startswith("sklearn.") for base in type(step).__mro__
    )


def _is_open_imputer(step: Any) -> bool:
    """Whether it takes any kind of value."""
    return stock_name(step) == "SimpleImputer" and step.strategy in ("constant", "most_frequent")


def _with_marker(kind: Column, marker: Any) -> Column:
    """An imputer's word for a missing value must reach it as it is, and its filling must fit the column."""
    if kind.kind == "category" and (marker is None or not pd.isna(marker)):
        return kind._replace(categories=(*kind.categories, marker), as_categorical=False)
    if kind.vocabulary:
        kind = kind._replace(vocabulary=kind.vocabulary._replace(takes_missing=True))
    if kind.vocabulary and isinstance(marker, str):
        known_among = kind.vocabulary.known_among
        with_marker = kind.vocabulary._replace(known_among=lambda texts: known_among(texts) | ({marker} & set(texts)))
        return kind._replace(vocabulary=with_marker)
    return TEXT if isinstance(marker, str) else kind._replace(as_categorical=False, as_float=kind.kind == "number")


def _merged(kinds: list[Kinds]) -> Kinds:
    """Members may have seen different folds, and so different categories."""
    merged: Kinds = {}
    for name, kind in (item for member in kinds for item in member.items()):
        known = merged.setdefault(name, kind)
        if kind.kind == "category":
            categories = tuple(dict.fromkeys([*known.categories, *kind.categories]))
            as_categorical, as_objects = (
                known.as_categorical or kind.as_categorical,
                known.as_objects or kind.as_objects,
            )
            merged[name] = Column("category", categories, as_categorical, as_objects=as_objects)
        elif known.kind == "any" and not known.is_hashed and kind.kind != "any":
            merged[name] = kind
    return merged


def _kinds_of_step(model: Any, columns: list[FileColumn]) -> Kinds:
    names = [column.name for column in columns]
    if _is_column_transformer(model):
        return _merged(
            [_along([part], _selected(model, columns, selector)) for _, part, selector in model.transformers_]
        )
    if stock_name(model) and hasattr(model, "categories_"):
        return {
            name: Column("category", tuple(known), as_objects=known.dtype == object)
            for name, known in zip(names, model.categories_, strict=False)
        }
    # Histogram boosting, trees and forests keep their categories only in this private step. Tests guard the name.
    if hasattr(model, "is_categorical_") and _is_column_transformer(getattr(model, "_preprocessor", None)):
        return dict.fromkeys(names, NUMBER) | column_kinds(model._preprocessor, columns)
    if stock_name(model) in ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer"):
        return dict.fromkeys(names, TEXT)
    is_numeric = stock_name(model) and type(model).__module__.partition(".")[2].startswith(_NUMERIC_MODULES)
    takes_anything = _is_open_imputer(model) or stock_name(model).startswith(("Bagging", "MissingIndicator"))
    return dict.fromkeys(names, NUMBER) if is_numeric and not takes_anything else {}


def _selected(model: Any, columns: list[FileColumn], selector: Any) -> list[FileColumn]:
    width = getattr(model, "n_features_in_", len(columns))
    padded = _padded(columns, width)
    return [padded[index] for index in selected_columns(model, selector, width)]


def _padded(columns: list[FileColumn], width: int) -> list[FileColumn]:
    return (columns + [MADE_BY_A_STEP] * width)[:width]
