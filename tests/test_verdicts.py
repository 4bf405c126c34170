"""Each rule passes the papers' end figures, and fails made-up results that contradict its claim."""

import subprocess
import sys

import pandas as pd
import psutil
import pytest

from esvbench.experiments import load, published
from esvbench.experiments.lime import claims as lime
from esvbench.experiments.lime.report import projected_seconds
from esvbench.experiments.presenting import duration
from esvbench.experiments.shapley import claims as shapley
from esvbench.experiments.shapley import examples
from esvbench.experiments.verdicts import Verdict

YES, NO, MISPRINT, BUSY, OPEN = Verdict
SIZES = range(10, 21)
NAIVE, ZETA = published.ESV_SECONDS.values()
LINEAR, MP = published.LIME_SECONDS.values()


def growing(factor, start=0.01):
    return {n: start * factor ** (n - 10) for n in SIZES}


def shapley_verdicts(naive, zeta, tables=lambda n: n + 5, busy=()):
    """Of naive's growth, zeta's growth, the lead and the memory."""
    cells = pd.DataFrame(
        {"algorithm": name, "n": n, "seconds": time, "peak_bytes": 8 * tables(n) * 2**n, "busy": (name, n) in busy}
        for name, series in (("naive", naive), ("zeta", zeta))
        for n, time in series.items()
    )
    return [claim.finding.verdict for claim in shapley.claims(cells.assign(status="ok"))[:4]]


def lime_verdicts(linear=LINEAR, mp=MP, wide=None, cores=8, busy=(), mp_calls=100):
    """Of the gains at 2 and 8 workers, MP-LIME's flatness, its lead, and the explanation by width."""
    series = [("adult", "linear", linear, 4000), ("adult", "mp", mp, mp_calls), ("digits", "mp", wide or {}, 2000)]
    cells = pd.DataFrame(
        {"data": data, "method": method, "workers": workers, "seconds": time, "model_rows": calls}
        | {"oversubscribed": workers > cores, "busy": (method, workers) in busy, "projected_seconds": time / workers}
        for data, method, seconds, calls in series
        for workers, time in seconds.items()
    )
    return [claim.finding.verdict for claim in lime.claims(cells.assign(status="ok", mode="paper", model="forest"))]


@pytest.mark.parametrize(
    ("naive", "zeta", "expected"),
    [
        (NAIVE, ZETA, [YES, YES, YES, YES]),
        (ZETA, NAIVE, [NO, NO, NO, YES]),
        (growing(2.8, 1), growing(2.8), [YES, NO, NO, YES]),
        (growing(2.6, 1), growing(2.6), [NO, YES, NO, YES]),
        (growing(4), growing(1.5), [NO, NO, YES, YES]),
        (growing(3), growing(2, 1000), [YES, YES, NO, YES]),
        (growing(3), {n: time * (1 + 3 * (n > 16)) for n, time in growing(2.3).items()}, [YES] * 4),
        ({1: 1.0}, {1: 1.0}, [OPEN] * 4),
    ],
    ids=["published", "swapped", "both 2.8", "both 2.6", "beyond both", "never ahead", "outgrows a cache", "too few"],
)
def test_growth_and_lead(naive, zeta, expected):
    assert shapley_verdicts(naive, zeta) == expected


@pytest.mark.parametrize(
    ("tables", "expected"), [(lambda n: n * n, NO), (lambda n: 1.5**n, NO), (lambda n: 2 * n, YES)]
)
def test_the_memory_bound(tables, expected):
    assert shapley_verdicts(NAIVE, ZETA, tables)[3] == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [YES, YES, YES, YES, OPEN]),
        ({"cores": 2}, [YES, OPEN, YES, YES, OPEN]),
        ({"cores": 1}, [OPEN, OPEN, OPEN, YES, OPEN]),
        ({"linear": MP, "mp": LINEAR}, [NO, NO, NO, NO, OPEN]),
        ({"linear": LINEAR | {8: 20}}, [YES, NO, YES, YES, OPEN]),
        ({"mp": MP | {4: 4 * MP[1]}}, [YES, YES, NO, YES, OPEN]),
        ({"mp_calls": 5000}, [YES, YES, YES, NO, OPEN]),
        ({"wide": {1: 8, 2: 5}}, [YES] * 5),
        ({"wide": {1: 8, 2: 8}}, [YES, YES, YES, YES, NO]),
    ],
)
def test_the_lime_rules(changes, expected):
    assert lime_verdicts(**changes) == expected


def test_a_busy_cell_withholds_only_the_verdicts_that_rest_on_its_time():
    assert shapley_verdicts(NAIVE, ZETA, busy=[("zeta", 22), ("naive", 3)]) == [YES, BUSY, YES, YES]
    assert shapley_verdicts(NAIVE, ZETA, busy=[("naive", 15)]) == [BUSY, YES, BUSY, YES]
    assert lime_verdicts(LINEAR | {2: 42}, busy=[("linear", 2)]) == [BUSY, YES, YES, BUSY, OPEN]
    assert lime_verdicts(wide={1: 8, 2: 5}, busy=[("mp", 1)]) == [YES, YES, BUSY, BUSY, BUSY]


def example_verdicts():
    return [claim.finding.verdict for claim in examples.example_claims()]


def test_tables_1_and_2_are_wrong_only_where_the_group_comes_first(monkeypatch):
    assert example_verdicts() == [MISPRINT, MISPRINT, YES]
    for group, orders in (("1", ["123", "132"]), ("12", ["123", "213"])):
        for order in orders:
            monkeypatch.setitem(published.MARGINAL_TABLES[group], order, {group: 1, "": -1})
    assert example_verdicts() == [YES, YES, YES]


def test_the_examples_fail_with_wrong_algorithms(monkeypatch):
    monkeypatch.setattr(examples, "extended_shapley_values", lambda game, algorithm: game)
    monkeypatch.setattr(examples, "add_player", lambda layers, player: None)
    assert example_verdicts() == [NO, NO, NO]


@pytest.mark.parametrize(
    ("others", "stolen", "processors", "is_busy"),
    [(0.5, 0, 2, False), (10, 0, 2, True), (0, 5, 2, True), (50, 0, 8, False), (70, 0, 8, True), (0, 5, 8, True)],
)
def test_other_work_disturbs_a_cell_when_it_needs_its_cores(others, stolen, processors, is_busy):
    found = load.disturbance(load.Clocks(0, 0, 0, processors), load.Clocks(10, others, stolen, processors), cores=2)
    assert found == {"other_cores": (others + stolen) / 10, "busy": is_busy}


def test_a_childs_time_is_not_other_work(monkeypatch):
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [])
    before = load.read_clocks()
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.2: pass"], check=True)
    assert sys.platform != "linux" or load.read_clocks().others - before.others < -0.15


def watched(monkeypatch, loads, seconds=1):
    """Which attempt is kept for each cell, when other work takes these cores in turn."""
    readings = (load.Clocks(end * seconds, end * seconds * cores, 0, 1) for cores in loads for end in (0, 1))
    monkeypatch.setattr(load, "read_clocks", lambda: next(readings))
    watch, attempts = load.LoadWatch(), iter(range(len(loads)))
    return lambda: watch.measure(lambda: {"status": "ok", "attempt": next(attempts)}, 1)


def test_a_disturbed_cell_is_repeated(monkeypatch):
    measure = watched(monkeypatch, [0.9, 0, 0.9, 0.5, 0.7])
    assert measure() == {"status": "ok", "attempt": 1, "other_cores": 0, "busy": False}
    assert measure() == {"status": "ok", "attempt": 3, "other_cores": 0.5, "busy": True}


def test_a_machine_that_stays_busy_is_not_waited_for(monkeypatch):
    measure = watched(monkeypatch, [0.9] * 4, seconds=100)
    assert [measure()["attempt"] for _ in range(3)] == [0, 2, 3]


@pytest.mark.parametrize(("at_two", "shown"), [(0.9, [2, 4]), (1.14, [2, 4]), (0.8, []), (1.2, []), (None, [])])
def test_a_projection_is_shown_only_if_it_predicts_the_measured_cell(at_two, shown):
    cells = {"seconds": [2, 1, 1], "projected_seconds": [None, at_two, 0.5], "oversubscribed": [False, False, True]}
    assert projected_seconds(pd.DataFrame(cells, index=[1, 2, 4])).index.tolist() == shown


def test_times_are_readable():
    times = [2829.511, 42.5, 0.9996, 0.0432, 1.82e-5, 4e-7]
    assert list(map(duration, times)) == ["2,830 s", "42.5 s", "1 s", "43.2 ms", "18.2 µs", "0.4 µs"]
