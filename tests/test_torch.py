"""PyTorch's modules. `make stress` runs these, so that `make test` stays light."""

import copy

import literal
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import esvbench

pytestmark = pytest.mark.stress
torch = pytest.importorskip("torch")
nn = torch.nn

DATA = np.random.default_rng(0).normal(size=(12, 4))


def network(*last, outputs=1):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(), nn.Linear(8, outputs), *last)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("container", [np.array, pd.DataFrame, lambda data: torch.tensor(data, requires_grad=True)])
def test_a_module_is_explained_in_evaluation_mode_and_left_as_it_was(dtype, container):
    model = network().to(dtype)
    model[3].eval()
    modes, before = [part.training for part in model.modules()], copy.deepcopy(model)
    result = esvbench.explain(model, container(DATA[:1]), container(DATA[1:]))

    assert [part.training for part in model.modules()] == modes
    assert all(torch.equal(value, before.state_dict()[name]) for name, value in model.state_dict().items())
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())
    before.eval().requires_grad_(False)
    table = literal.masked_table(lambda rows: before(torch.tensor(rows, dtype=dtype)).numpy()[:, 0], DATA[0], DATA[1:])
    assert_allclose(result.shapley, literal.shapley(table), atol=1e-6)


def test_an_exported_module_and_bfloat16_rows_are_taken():
    model, rows = network().eval(), torch.tensor(DATA).bfloat16()
    exported = torch.export.export(model, (rows.float(),), dynamic_shapes=({0: torch.export.Dim.AUTO},)).module()
    ours, expected = (
        esvbench.explain(exported, rows[0], rows[1:]),
        esvbench.explain(model, rows[0].float(), rows[1:].float()),
    )
    assert_allclose(ours.shapley, expected.shapley, atol=1e-6)


def test_outputs_are_called_probabilities_only_if_they_are():
    assert esvbench.explain(network(outputs=3), DATA[0], DATA[1:], target=2).output == "output of class 2"
    with_softmax = network(nn.Softmax(dim=1), outputs=3)
    assert esvbench.explain(with_softmax, DATA[0], DATA[1:], target=2).output == "probability of class 2"


def test_an_embedding_gets_whole_numbers():
    model, codes = nn.Sequential(nn.Embedding(3, 2), nn.Flatten(), nn.Linear(8, 1)), np.digitize(DATA, [-0.5, 0.5])
    result = esvbench.explain(model, codes[0], codes[1:])
    assert result.prediction == pytest.approx(model(torch.tensor(codes[:1])).item(), abs=1e-6)
    with pytest.raises(esvbench.EsvbenchError, match="whole numbers"):
        esvbench.explain(model, DATA[0], codes)


def test_a_module_that_fails_is_still_left_as_it_was():
    model = nn.LSTM(4, 2)
    with pytest.raises(esvbench.EsvbenchError, match="returns a tuple"):
        esvbench.explain(model, DATA[0], DATA[1:])
    assert model.training


def test_a_saved_file_is_refused_with_the_way_to_load_it(cli):
    torch.save(network().state_dict(), "weights.pt")
    pd.DataFrame(DATA).add_prefix("x").to_csv("rows.csv", index=False)
    assert cli("explain", "weights.pt", "rows.csv", "--trust").refused("PyTorch", "network.py:model")
