"""What a CatBoost model takes in each column of a file."""

from typing import Any

from esvbench.adapters.columns import NUMBER, TEXT, Column, FileColumn


def column_kinds(model: Any, columns: list[FileColumn]) -> dict[str, Column]:
    texts = {*model.get_cat_feature_indices(), *model.get_text_feature_indices()}
    return {column.name: TEXT if place in texts else NUMBER for place, column in enumerate(columns)}
