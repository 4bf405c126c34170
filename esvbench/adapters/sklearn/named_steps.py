"""The per-column steps of category_encoders, feature-engine and skrub, and the column behind each of their outputs.

These libraries name their columns. An output either keeps its input's name, or has one that its class documents.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from esvbench.adapters.sklearn.wrappers import library_of

Made = dict[Any, Any]  # The input behind each output that has a new name.
Sources = Callable[[Any, int], np.ndarray]  # From another step and its number of inputs to each output's input.


def _none(step: Any) -> Made:
    return {}


def _suffixed(columns: Iterable[Any], suffixes: Callable[[Any], Iterable[Any]]) -> Made:
    return {f"{column}_{suffix}": column for column in columns for suffix in suffixes(column)}


def _by_mapping(step: Any) -> Made:
    return {made: entry["col"] for entry in step.mapping for made in entry["mapping"].columns}


def _by_table(step: Any) -> Made:
    """With several classes, the encoder has a table for each column, with a column for each class."""
    return _suffixed(step.cols, lambda column: getattr(step.mapping[column], "columns", ()))


def _hashed(step: Any) -> Made:
    return {f"col_{number}": step.cols[0] for number in range(step.n_components)}


def _by_category(step: Any) -> Made:
    return _suffixed(
        step.variables_, lambda column: ["nan" if each == "" else each for each in step.encoder_dict_[column]]
    )


def _as_told(step: Any) -> Made:
    return step.output_to_input_


_MADE: dict[str, dict[str, Callable[[Any], Made]]] = {
    "category_encoders": {
        **dict.fromkeys(("CatBoostEncoder", "CountEncoder", "GLMMEncoder", "JamesSteinEncoder", "WOEEncoder"), _none),
        **dict.fromkeys(("LeaveOneOutEncoder", "MEstimateEncoder", "OrdinalEncoder", "QuantileEncoder"), _none),
        **dict.fromkeys(
            ("BackwardDifferenceEncoder", "HelmertEncoder", "PolynomialEncoder", "SumEncoder"), _by_mapping
        ),
        **dict.fromkeys(
            ("BaseNEncoder", "BinaryEncoder", "GrayEncoder", "OneHotEncoder", "RankHotEncoder"), _by_mapping
        ),
        **dict.fromkeys(("CountTargetEncoder", "TargetEncoder"), _by_table),
        "MultiHotEncoder": lambda step: {made: entry["col"] for entry in step.mapping for made in entry["columns"]},
        "HashingEncoder": _hashed,
        "SummaryEncoder": lambda step: _suffixed(step.cols, lambda _: [round(100 * each) for each in step.quantiles]),
    },
    "feature_engine": {
        **dict.fromkeys(
            (
                *("CountFrequencyEncoder", "DecisionTreeEncoder", "MeanEncoder", "OrdinalEncoder", "RareLabelEncoder"),
                *("WoEEncoder", "MatchCategories", "MeanNormalizationScaler", "ArbitraryOutlierCapper"),
                *("ArbitraryNumberImputer", "CategoricalImputer", "EndTailImputer", "MeanMedianImputer"),
                *("ArbitraryDiscretiser", "DecisionTreeDiscretiser", "EqualFrequencyDiscretiser"),
                *("EqualWidthDiscretiser", "GeometricWidthDiscretiser", "ArcsinTransformer", "ArcSinhTransformer"),
                *(
                    "BoxCoxTransformer",
                    "LogCpTransformer",
                    "LogTransformer",
                    "PowerTransformer",
                    "ReciprocalTransformer",
                ),
                *("YeoJohnsonTransformer", "DropConstantFeatures", "DropCorrelatedFeatures", "DropDuplicateFeatures"),
                *("DropFeatures", "DropHighPSIFeatures", "MRMR", "ProbeFeatureSelection", "RecursiveFeatureAddition"),
                *("RecursiveFeatureElimination", "SelectByInformationValue", "SelectByShuffling"),
                *("SelectBySingleFeaturePerformance", "SelectByTargetMeanPerformance", "SmartCorrelatedSelection"),
            ),
            _none,
        ),
        **dict.fromkeys(("OneHotEncoder", "StringSimilarityEncoder"), _by_category),
        "Winsorizer": lambda step: _suffixed(step.variables_, lambda _: ("left", "right") * step.add_indicators),
        "AddMissingIndicator": lambda step: _suffixed(step.variables_, lambda _: ["na"]),
        "CyclicalFeatures": lambda step: _suffixed(step.variables_, lambda _: ["sin", "cos"]),
        "DatetimeFeatures": lambda step: _suffixed(step.variables_, lambda _: step.features_to_extract_),
        "DatetimeOrdinal": lambda step: _suffixed(step.variables_, lambda _: ["ordinal"]),
    },
    "skrub": {
        **dict.fromkeys(("Cleaner", "DropCols", "DropSimilar", "SelectCols"), _none),
        **dict.fromkeys(("ApplyToCols", "TableVectorizer"), _as_told),
    },
}
# The columns that a step hands to the one transformer inside it.
_INPUTS_OF_INNER = {
    ("feature_engine", "SklearnTransformerWrapper"): "variables_",
    ("skrub", "ApplyToCols"): "used_inputs_",
}


def is_named_step(step: Any) -> bool:
    """Whether it is one of those, and is set to read one column at a time."""
    library, name = library_of(step), type(step).__name__
    if library == "category_encoders" and getattr(step, "composite_cols", None):
        return False
    if (library, name) == ("category_encoders", "HashingEncoder"):  # Several columns share its outputs.
        return len(step.cols) == 1
    return name in _MADE.get(library, ()) or _takes_one_column(step)


def inner_transformer(step: Any) -> Any:
    """Of a step that applies one transformer to some of its columns. Otherwise it is None."""
    return getattr(step, "transformer_", None) if (library_of(step), type(step).__name__) in _INPUTS_OF_INNER else None


def named_sources(step: Any, names: list[Any] | None, sources_of: Sources) -> np.ndarray:
    """`names` are those of its inputs. A few of skrub's steps do not keep them."""
    outputs = list(step.get_feature_names_out())
    if _takes_one_column(step):
        return np.zeros(len(outputs), int)
    if (inner := inner_transformer(step)) is None:
        made = _MADE[library_of(step)][type(step).__name__](step)
    else:
        given = getattr(step, _INPUTS_OF_INNER[library_of(step), type(step).__name__])
        inner_outputs = getattr(step, "created_outputs_", None) or inner.get_feature_names_out(given)
        made = {name: given[source] for name, source in zip(inner_outputs, sources_of(inner, len(given)), strict=True)}
    inputs = list(getattr(step, "feature_names_in_", names or ()))
    return np.array([inputs.index(made.get(name, name)) for name in outputs], int)


def _takes_one_column(step: Any) -> bool:
    return library_of(step) == "skrub" and any(
        base.__name__ == "SingleColumnTransformer" for base in type(step).__mro__
    )
