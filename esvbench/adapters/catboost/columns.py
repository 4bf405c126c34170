"""What a CatBoost model takes in each column of a file."""

from collections.abc import Collection
from functools import partial
from typing import Any

from esvbench.adapters.catboost.hashes import hash_texts, trained_hashes
from esvbench.adapters.columns import NUMBER, TEXT, Column, FileColumn, Vocabulary


def column_kinds(model: Any, columns: list[FileColumn]) -> dict[str, Column]:
    kinds = dict.fromkeys(model.get_text_feature_indices(), TEXT)
    if model.get_cat_feature_indices():
        for index, trained in trained_hashes(model).items():
            vocabulary = Vocabulary(partial(_known_among, trained.hashes), trained.is_complete, is_direct=True)
            kinds[index] = Column("any", vocabulary=vocabulary)
    return {column.name: kinds.get(index, NUMBER) for index, column in enumerate(columns)}


def _known_among(trained: set[int], texts: Collection[str]) -> set[str]:
    if not (trained and texts):
        return set()
    return {text for text, hashed in hash_texts(texts).items() if hashed in trained}
