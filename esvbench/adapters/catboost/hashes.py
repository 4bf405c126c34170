"""The categories that a CatBoost model was trained on. It keeps only a 32-bit hash of each one's exact text.

A one-hot feature stores the hashes that its splits test. Any other has tables of target statistics, with a key
for each category, or each combination of categories and split outcomes, that training saw. A key starts at 0
and takes in each element by `key = M * (key + M * element)`, modulo 2^64. That is linear and M is odd, so an
element can be solved for. The formula is that of the Python code that CatBoost exports; a test guards it.
"""

import json
import math
import tempfile
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import catboost
import numpy as np

from esvbench.adapters.catboost.binary import OneHotFeature, Trees, saved_bytes, trees_table

_MULTIPLIER = 0x4906BA494954CB65
_MODULUS = 1 << 64
_EMPTY_SLOT = _MODULUS - 1
_MOST_TRIALS = 1 << 24  # Keys, times the combinations of their other elements.


class TrainedHashes(NamedTuple):
    hashes: set[int]  # Signed.
    is_complete: bool


class _Table(NamedTuple):
    features: list[int | None]  # For each element of a key, its categorical feature, or None for a split's outcome.
    keys: np.ndarray


def trained_hashes(model: Any) -> dict[int, TrainedHashes]:
    """For each categorical feature, by its column."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():  # It cannot be saved as JSON.
        return dict.fromkeys(model.get_cat_feature_indices(), TrainedHashes(_hashes_in_binary(model), False))
    saved = _as_json(model)
    solved: dict[int, set[int]] = {}
    # A combination extends a shorter one by one feature, so the shorter ones solve all its other features.
    for table in sorted(_tables(saved), key=lambda table: len(table.features)):
        unsolved = [feature for feature in table.features if feature is not None and feature not in solved]
        if len(unsolved) == 1 and (hashes := _solve(table, unsolved[0], solved)):
            solved[unsolved[0]] = hashes
    trained = {}
    for feature in saved["features_info"]["categorical_features"]:
        index, one_hot_hashes = feature["feature_index"], set(feature.get("values") or ())
        trained[feature["flat_feature_index"]] = TrainedHashes(solved.get(index, one_hot_hashes), index in solved)
    return trained


def hash_texts(texts: Collection[str]) -> dict[str, int]:
    """CatBoost tells its hashes only in a model that is saved together with data."""
    pool = catboost.Pool([[text] for text in texts], cat_features=[0])
    entries = _as_json(_smallest_model(), pool)["features_info"]["cat_features_hash"]
    return {entry["value"]: int(np.uint32(entry["hash"]).view(np.int32)) for entry in entries}


@cache
def _smallest_model() -> Any:
    model = catboost.CatBoostRegressor(iterations=1, verbose=0, allow_writing_files=False, thread_count=1)
    return model.fit([["a"], ["b"]], [0, 1], cat_features=[0])


def _as_json(model: Any, pool: Any = None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _hashes_in_binary(model: Any) -> set[int]:
    """Those of all features together, among some other numbers, which a text's hash is unlikely to equal."""
    content = saved_bytes(model)
    one_hot_features = trees_table(content).tables(Trees.ONE_HOT_FEATURES)
    hashes = {value for feature in one_hot_features for value in feature.array(OneHotFeature.VALUES, "<i4").tolist()}
    for offset in range(8):  # The tables' keys are not aligned.
        keys = np.frombuffer(content, "<u8", (len(content) - offset) // 8, offset)
        hashes |= _solve(_Table(features=[0], keys=keys), wanted=0, solved={})
    return hashes


def _tables(saved: dict[str, Any]) -> list[_Table]:
    tables = []
    for description, table in saved.get("ctr_data", {}).items():
        features = [
            element["cat_feature_index"] if element["combination_element"] == "cat_feature_value" else None
            for element in json.loads(description)["identifier"]
        ]
        keys = np.array([int(key) for key in table["hash_map"][:: table["hash_stride"]]], np.uint64)
        tables.append(_Table(features, keys[keys != _EMPTY_SLOT]))
    return tables


def _solve(table: _Table, wanted: int, solved: dict[int, set[int]]) -> set[int]:
    """Takes every choice of the other elements out of each key. Only a right choice leaves a 32-bit number."""
    length = len(table.features)
    weights = [pow(_MULTIPLIER, length + 1 - position, _MODULUS) for position in range(length)]
    wanted_weight = weights.pop(table.features.index(wanted))
    choices = [{0, 1} if feature is None else solved[feature] for feature in table.features if feature != wanted]
    if choices and table.keys.size * math.prod(map(len, choices)) > _MOST_TRIALS:
        return set()
    remainders = table.keys
    for weight, elements in zip(weights, choices, strict=True):
        terms = np.array([weight * element % _MODULUS for element in elements], np.uint64)
        remainders = np.subtract.outer(remainders, terms).ravel()
    hashes = (remainders * np.uint64(pow(wanted_weight, -1, _MODULUS))).view(np.int64)
    return set(hashes[hashes == hashes.astype(np.int32)].tolist())
