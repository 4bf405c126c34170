"""The UCI Adult data, and the demo's model of it."""

from importlib import resources
from typing import Any

import pandas as pd

_HEADER = (
    "age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,sex,"
    "capital-gain,capital-loss,hours-per-week,native-country,income"
)
NUMERIC = ["age", "capital-gain", "capital-loss", "hours-per-week"]
_DEMO_BACKGROUND_ROWS = 100


def load_adult(part: str) -> tuple[pd.DataFrame, pd.Series]:
    """The 12 features and the labels of "data" or "test"."""
    with resources.files("esvbench.experiments").joinpath(f"data/adult.{part}.gz").open("rb") as stream:
        frame = pd.read_csv(
            stream,
            names=_HEADER.split(","),
            compression="gzip",
            skipinitialspace=True,
            comment="|",
            keep_default_na=False,
        )
    return frame.drop(columns=["fnlwgt", "education-num", "income"]), frame["income"].str.rstrip(".")


def demo_model() -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """An ordinary pipeline over the text columns, the test rows, and some training rows as a background."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    train, labels = load_adult("data")
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    model = make_pipeline(
        make_column_transformer(("passthrough", NUMERIC), remainder=encoder),
        HistGradientBoostingClassifier(max_iter=60, early_stopping=False, random_state=0),
    )
    return model.fit(train, labels), load_adult("test")[0], train.head(_DEMO_BACKGROUND_ROWS)
