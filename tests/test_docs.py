"""The manual's examples run, and its links lead somewhere."""

import doctest
import inspect
import re
import runpy
import shlex
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier

import esvbench
from esvbench import adapters
from esvbench.explaining import planner, value_functions
from esvbench.results import registry

ROOT = Path(__file__).parent.parent
ARCHITECTURE = ROOT / "docs" / "architecture.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page != ARCHITECTURE], ids=lambda page: page.name
)
def test_python_examples_run(page, cli):
    rows, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    names = {"model": HistGradientBoostingClassifier(max_iter=5).fit(rows, labels), "rows": rows}  # The reader's own.
    for block in blocks(page, "python"):
        exec(block, names)
    e = names["results"][0] if "results" in names else names["e"]
    assert e.exact and e.base_value + e.shapley.sum() == pytest.approx(e.prediction)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_command_examples_run(page, cli, adult):
    joblib.dump(adult[0], "model.joblib")
    adult[1][:12].to_csv("people.csv")
    adult[1][12:40].assign(income=[">50K", "<=50K"] * 14, id=range(28)).to_csv("labelled.csv")
    Path("game.csv").write_text("coalition,value\n,0\nAnn,1\nBob,2\nAnn+Bob,5\n")
    Path("votes.py").write_text("def council(coalitions):\n    return coalitions @ [4, 4, 4, 2, 2, 1] >= 12\n")
    for line in re.findall(r"^\$ esvbench (.*)", "".join(blocks(page, "console")), re.MULTILINE):
        outcome = cli(*shlex.split(line))
        assert outcome.status == 0, (line, outcome.err)


def test_a_library_and_a_solver_are_added_as_the_architecture_page_shows(cli, monkeypatch):
    adapter, solver, *_ = blocks(ARCHITECTURE, "python")
    Path("acme_adapter.py").write_text(adapter)
    monkeypatch.setitem(adapters.LIBRARIES, "acme", "acme_adapter")
    model = type("Net", (), {"__module__": "acme.nets", "inputs": ["b", "a"], "run": lambda _, x: x.a * x.b})()
    names = {}
    exec(solver, names)
    monkeypatch.setattr(planner, "SOLVERS", [names["OnePlayerSolver"](), *planner.SOLVERS])

    background = pd.DataFrame({"a": [0.0], "b": [3.0], "label": 1})
    one, two = (esvbench.explain(model, {"a": 2, "b": b}, background) for b in (3, 4))
    assert (one.solver, one.shapley.to_dict(), one.base_value) == ("one player", {"b": 0, "a": 6}, 0)
    assert (two.solver, two.shapley.sum()) == ("table", pytest.approx(8))


def test_a_value_function_is_added_as_the_architecture_page_shows(cli, monkeypatch):
    names = {}
    exec(blocks(ARCHITECTURE, "python")[2], names)
    monkeypatch.setattr(value_functions, "VALUE_FUNCTIONS", [*value_functions.VALUE_FUNCTIONS, names["WorstCase"]])
    arguments = (lambda rows: rows[:, 0] + rows[:, 1], [5, 5], [[0, 3], [4, 1]])
    result = esvbench.explain(*arguments, value_function="worst case")
    assert (result.base_value, result.shapley.tolist()) == (3, [4, 3])  # The coalitions are worth 3, 6, 5 and 10.
    assert esvbench.linear_lime(*arguments, value_function="worst case").prediction == 10


@pytest.mark.slow
def test_a_kind_of_result_is_added_as_the_architecture_page_shows(cli, monkeypatch):
    Path("ablation.py").write_text(blocks(ARCHITECTURE, "python")[3])
    monkeypatch.setitem(registry.METHODS, "ablation", "ablation:Ablation")
    Path("product.py").write_text("def f(x):\n    return x.a * x.b\n")
    Path("rows.csv").write_text("a,b\n1,2\n3,4\n")
    outs = [part for suffix in ("csv", "html", "png", "json") for part in ("--out", f"out.{suffix}")]
    outcome = cli("explain", "product:f", "rows.csv", "--trust", "--row", "all", "--method", "ablation", *outs)
    assert outcome.status == 0 and "drop" in outcome.out, outcome.err
    assert pd.read_csv("out.csv").set_index(["row", "feature"])["drop"][1].to_dict() == {"a": 4, "b": 3}

    explainer = esvbench.Explainer(lambda x: x.prod(axis=1), [[1, 2], [3, 4]])
    explainer.run(registry.find_method("ablation")(), [[3, 4]]).save("saved.json")
    assert esvbench.load("saved.json").importance().to_dict() == {"x0": 4, "x1": 3}


@pytest.mark.parametrize("name", [*(name for name in esvbench.__all__ if name[0].islower()), "Explainer"])
def test_each_public_function_shows_its_options_and_an_example_that_runs(name, cli):
    function = getattr(esvbench, name)
    kinds = {parameter.kind for parameter in inspect.signature(function).parameters.values()}
    assert not kinds & {inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL}
    assert "Args:" in function.__doc__ and ("Returns:" in function.__doc__ or name == "Explainer")
    example = doctest.DocTestParser().get_doctest(function.__doc__, {}, name, None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_the_api_reference_is_current_and_has_every_public_name():
    written = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert written == runpy.run_path(str(ROOT / "docs" / "write_api.py"))["page"](), "Run `make docs`."
    assert set(re.findall(r"^### `(.*)`", written, re.MULTILINE)) == set(esvbench.__all__) - {"__version__"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_exist(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists() and (not anchor or anchor in anchors(linked)), (target, anchor)
