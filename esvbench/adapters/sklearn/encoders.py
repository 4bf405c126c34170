"""What the transformers of category_encoders and skrub take in each column, and which columns they hand on.

Both name their columns, so everything here goes by a step's own names for them.
"""

from typing import Any, NamedTuple

from esvbench.adapters.columns import NUMBER, PANDAS_TEXT, Column

_SKRUB_KEEPING_NAMES = ("Cleaner", "SelectCols", "DropCols")
_SKRUB_KEEPING_VALUES = ("PassThrough", "ToCategorical")


class NamedStep(NamedTuple):
    kinds: dict[str, Column]
    transformers: dict[str, Any]  # Those that get one column each, and may know more of it.
    kept: set[str]  # The columns that come out with their names and values.


def describe_step(step: Any) -> NamedStep | None:
    library, name = type(step).__module__.partition(".")[0], type(step).__name__
    if not hasattr(step, "feature_names_in_"):
        return None
    if library == "category_encoders" and hasattr(step, "cols"):
        kinds = {column: Column("category", tuple(known)) for column, known in _listed_categories(step).items()}
        return NamedStep(kinds, {}, set(step.feature_names_in_) - set(step.cols))
    if library == "skrub" and name == "TableVectorizer":
        return _describe_table_vectorizer(step)
    if library == "skrub" and name in _SKRUB_KEEPING_NAMES:
        return NamedStep({}, {}, set(step.feature_names_in_))
    return None


def _listed_categories(encoder: Any) -> dict[str, Any]:
    """Most encoders number the categories first, with an OrdinalEncoder. Some, such as HashingEncoder, list none."""
    encoder = getattr(encoder, "ordinal_encoder", None) or encoder
    name = type(encoder).__name__
    if name == "OrdinalEncoder":
        return {entry["col"]: entry["mapping"].keys() for entry in encoder.mapping}
    if name in ("LeaveOneOutEncoder", "CatBoostEncoder"):
        return {column: statistics.index for column, statistics in encoder.mapping.items()}
    return {}


def _describe_table_vectorizer(vectorizer: Any) -> NamedStep:
    kinds, transformers, kept = {}, {}, set()
    for column, transformer in vectorizer.transformers_.items():
        kind = vectorizer.column_to_kind_.get(column)
        if kind == "numeric":
            kinds[column] = NUMBER
            continue
        if kind == "datetime":
            formats = [getattr(step, "format_", None) for step in vectorizer.all_processing_steps_[column]]
            kinds[column] = Column("date", date_format=next(filter(None, formats), None))
            continue
        if kind in ("low_cardinality", "high_cardinality"):
            kinds[column] = PANDAS_TEXT
        transformers[column] = transformer
        if type(transformer).__name__ in _SKRUB_KEEPING_VALUES:
            kept.add(column)
    return NamedStep(kinds, transformers, kept)
