"""The UCI Adult data, and the models that the experiments and the demo train on it."""

from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *(
        "relationship",
        "race",
        "sex",
        "capital-gain",
        "capital-loss",
        "hours-per-week",
        "native-country",
        "income",
    ),
)
NUMERIC = ["age", "capital-gain", "capital-loss", "hours-per-week"]
_MOSTLY_ZERO = ("capital-gain", "capital-loss")
_DEMO_BACKGROUND_ROWS = 100


def load_adult(part: str) -> tuple[pd.DataFrame, pd.Series]:
    """The 12 features and the labels of "data" or "test"."""
    with resources.files("esvbench.experiments").joinpath(f"data/adult.{part}.gz").open("rb") as stream:
        frame = pd.read_csv(
            stream,
            names=_COLUMNS,
            compression="gzip",
            skipinitialspace=True,
            comment="|",
            keep_default_na=False,
        )
    return frame.drop(columns=["fnlwgt", "education-num", "income"]), frame["income"].str.rstrip(".")


class PaperModel(NamedTuple):
    """The LIME paper's setting: a perceptron on one-hot blocks, one block per feature."""

    classifier: Any
    test_rows: np.ndarray
    owners: np.ndarray  # Each one-hot column's feature.
    accuracy: float

    @property
    def players(self) -> int:
        return int(self.owners[-1]) + 1

    def probabilities(self, instances: Any, coalitions: np.ndarray) -> np.ndarray:
        """One model call. An absent feature's block is all zeros."""
        return self.classifier.predict_proba(self.test_rows[instances] * coalitions[:, self.owners])


def train_paper_model(seed: int) -> PaperModel:
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import OneHotEncoder

    (train, labels), (test, test_labels) = load_adult("data"), load_adult("test")
    for name in NUMERIC:
        values = train[name].to_numpy()
        if name in _MOSTLY_ZERO:
            edges = np.r_[0, np.quantile(values[values > 0], [1 / 3, 2 / 3])]
        else:
            edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75]))
        train[name], test[name] = np.searchsorted(edges, values), np.searchsorted(edges, test[name])
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore").fit(train)
    classifier = MLPClassifier((100,), early_stopping=True, n_iter_no_change=4, random_state=seed)
    classifier.fit(encoder.transform(train), (labels == ">50K").to_numpy(int))
    rows = encoder.transform(test)
    owners = np.repeat(np.arange(train.shape[1]), [len(known) for known in encoder.categories_])
    return PaperModel(classifier, rows, owners, float(classifier.score(rows, (test_labels == ">50K").to_numpy(int))))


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
