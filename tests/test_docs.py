"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import joblib
import pandas as pd
import pytest

import esvbench
from esvbench import adapters
from esvbench.explaining import planner

ROOT = Path(__file__).parent.parent
ARCHITECTURE = ROOT / "docs" / "architecture.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page != ARCHITECTURE], ids=lambda page: page.name
)
def test_python_examples_run(page, cli):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    e = names["e"] if "e" in names else names["results"][0]
    assert e.exact and e.base_value + e.shapley.sum() == pytest.approx(e.prediction)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_command_examples_run(page, cli, adult):
    joblib.dump(adult[0], "model.joblib")
    adult[1][:12].to_csv("people.csv")
    Path("game.csv").write_text("coalition,value\n,0\nAnn,1\nBob,2\nAnn+Bob,5\n")
    Path("votes.py").write_text("def council(coalitions):\n    return coalitions @ [4, 4, 4, 2, 2, 1] >= 12\n")
    for line in re.findall(r"^\$ esvbench (.*)", "".join(blocks(page, "console")), re.MULTILINE):
        outcome = cli(*shlex.split(line))
        assert outcome.status == 0, (line, outcome.err)


def test_a_library_and_a_solver_are_added_as_the_architecture_page_shows(cli, monkeypatch):
    adapter, solver = blocks(ARCHITECTURE, "python")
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_exist(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
