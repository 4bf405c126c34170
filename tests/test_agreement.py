"""Agreement with the libraries that users already trust."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

from esvbench import explain, group_values
from esvbench.experiments.peers import libraries
from esvbench.games.network import Network

pytest.importorskip("shap")
pytest.importorskip("shapiq")
pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_network_game_agrees_with_shapiq():
    table = Network.seeded(8).tabulate()
    ours = group_values(table)
    for group, value in libraries.shapiq_exact(table, "SGV", 8).items():
        assert ours[sum(1 << player for player in group)] == pytest.approx(value, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["Adult pipeline", "boosted regressor"])
def test_a_model_agrees_with_shap_and_shapiq(case, adult):
    if case == "Adult pipeline":
        model, frame = adult[0], adult[1][:6]
    else:
        frame, values = load_diabetes(return_X_y=True, as_frame=True)
        model, frame = GradientBoostingRegressor(n_estimators=30, random_state=0).fit(frame, values), frame[:6]
    n = frame.shape[1]

    def by_row_number(numbers):
        """The peers take only numbers, so each cell names the row that its value comes from."""
        batch = frame.iloc[np.zeros(len(numbers), int)].assign(
            **{name: frame[name].array[numbers[:, place].astype(int)] for place, name in enumerate(frame)}
        )
        return model.predict_proba(batch)[:, 1] if case == "Adult pipeline" else model.predict(batch)

    numbers = np.repeat(np.arange(6.0)[:, None], n, axis=1)
    ours = explain(model, frame.iloc[0], frame[1:])
    theirs = libraries.shap_explainer("Exact", by_row_number, numbers[1:])(numbers[:1], silent=True)
    assert_allclose(ours.shapley, theirs.values[0], atol=1e-9, rtol=0)
    assert ours.base_value == pytest.approx(theirs.base_values[0], abs=1e-9)

    absent = ~np.arange(2**n)[:, None] >> np.arange(n) & 1
    table = np.mean([by_row_number(absent * row) for row in range(1, 6)], axis=0)
    for group, value in libraries.shapiq_exact(table, "SGV", 3).items():
        assert ours.group_value(frame.columns[list(group)]) == pytest.approx(value, abs=1e-9)
    for group, value in libraries.shapiq_exact(table, "SII", 2).items():
        assert len(group) == 1 or ours.interactions.iloc[group] == pytest.approx(value, abs=1e-9)
