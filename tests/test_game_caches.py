"""A cache serves the game that it was made for, and no other."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

from esvbench import EsvbenchError, minimal_patterns, solve

SAMPLES = Path(__file__).parent / "formats" / "cache"
PREAMBLE = "import functools, itertools, threading\nimport numpy as np, pandas as pd\n"


def defined(source):
    """As a script or a notebook would, in a new process."""
    exec(PREAMBLE + dedent(source), names := {"__name__": "__main__"})
    return names["game"]


@pytest.mark.slow
def test_a_voting_game_with_one_weight_changed_is_always_refused(tmp_path):
    for seed in range(30):
        weights = np.random.default_rng(seed).integers(1, 9, 8)
        game = lambda coalitions, weights=weights: coalitions @ weights >= 18  # noqa: E731
        solve(game, players=8, cache=tmp_path / f"{seed}.db")
        weights[seed % 8] += 1
        with pytest.raises(EsvbenchError, match="another game"):
            solve(game, players=8, cache=tmp_path / f"{seed}.db")


# No answer depends on VALUE, so that only the game's identity can tell.
CAPTURES = {
    "constant": "def game(c): return c.sum(axis=1) + 0 * c[:, 0] * VALUE",
    "global": "W = VALUE\ndef game(c): return c.sum(axis=1) + 0 * W",
    "helper": "W = VALUE\n@functools.cache\ndef zero(): return 0 * W\ngame = lambda c: c.sum(axis=1) + zero()",
    "closure": "game = (lambda w: lambda c: c.sum(axis=1) + 0 * w)(VALUE)",
    "default": "def game(c, w=VALUE): return c.sum(axis=1)",
    "keyword": "def game(c, *, w=VALUE): return c.sum(axis=1)",
    "partial": "game = functools.partial(lambda c, w: c.sum(axis=1), w=np.array([1, VALUE]))",
    "long list": "W = [0] * 99 + [VALUE]\ndef game(c): return c.sum(axis=1) + W[0]",
    "large dict": "W = {n: [n * VALUE] for n in range(99)}\ndef game(c): return c.sum(axis=1) + W[0][0]",
    "view": "W = {1: VALUE}.values()\ndef game(c): return c.sum(axis=1) * len(W)",
    "set": "W = {frozenset(['a', 'b', VALUE])}\ndef game(c): return c.sum(axis=1) * len(W)",
    "frame": "W = pd.DataFrame({'a': ['x', 'VALUE'], 'b': 0})\ndef game(c): return c.sum(axis=1) * len(W)",
    "beside a counter": """
        state = {"calls": 0, "weight": VALUE}
        def game(c):
            state["calls"] += 1
            return c.sum(axis=1)
        """,
    "attribute": """
        class Game:
            def __init__(self): self.weight, self.lock, self.log = VALUE, threading.Lock(), []
            def value(self, c):
                self.log.append(c)
                return c.sum(axis=1)
        game = Game().value
        """,
    "class attribute": """
        class Game:
            weight = VALUE
            def __call__(self, c): return c.sum(axis=1)
        game = Game()
        """,
    "fitted model": """
        from sklearn.tree import DecisionTreeRegressor
        model = DecisionTreeRegressor().fit([[0], [1]], [0, VALUE])
        def game(c): return c.sum(axis=1) + model.predict([[0]])
        """,
    "setting of a refitted model": """
        from sklearn.linear_model import Ridge
        model = Ridge(alpha=VALUE)
        def game(c): return c.sum(axis=1) + 0 * model.fit(c, c[:, 0] * len(c)).intercept_
        """,
}


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("kind", CAPTURES)
def test_whatever_a_game_captures_identifies_it(kind, noisy, tmp_path):
    def run(value):
        game = defined(CAPTURES[kind].replace("VALUE", value))
        return solve(game, players=3, cache=tmp_path / "calls.db", noisy=noisy).shapley.tolist()

    assert run("2") == run("2")
    before = (tmp_path / "calls.db").read_bytes()
    with pytest.raises(EsvbenchError, match="another game: its code or data differs in"):
        run("3")
    assert (tmp_path / "calls.db").read_bytes() == before


CHANGING = {
    "counter": "calls = 0\ndef note(c):\n    global calls\n    calls += 1",
    "iterator": "calls = itertools.count()\ndef note(c): next(calls)",
    "log": "import time\nlog = []\ndef note(c): log.append((time.time(), c))",
    "rare log": "log = []\ndef note(c): log.extend(row for row in c.tolist() if row == [True] + [False] * 6)",
    "memo": "memo = {}\ndef note(c): memo.update((bytes(row), row.sum()) for row in c)",
    "lazy model": "model = None\ndef note(c):\n    global model\n    model = model or [1, 2]",
    "generator": "random = np.random.default_rng()\ndef note(c): random.random()",
    "refitted model": "from sklearn import svm\nmodel = svm.SVR()\ndef note(c): model.fit(c, c.sum(axis=1))",
}


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("was_called", [False, True])
@pytest.mark.parametrize("kind", CHANGING)
def test_state_that_a_game_changes_by_itself_does_not_count(kind, was_called, noisy, tmp_path):
    source = CHANGING[kind] + "\ndef game(c):\n    note(c)\n    return c.sum(axis=1)"
    game = defined(source)
    if was_called:
        solve(game, players=7)
    for same in (game, game, defined(source)):
        result = solve(same, players=7, cache=tmp_path / "calls.db", noisy=noisy)
        assert result.shapley.tolist() == pytest.approx([1] * 7)


def test_methods_share_a_cache(tmp_path):
    game = defined("game = lambda c: c.sum(axis=1) > 2")
    solve(game, players=3, cache=tmp_path / "calls.db")
    assert minimal_patterns(game, players=3, cache=tmp_path / "calls.db").patterns == [(0, 1, 2)]


SCRIPT = """
import sys
import catboost, lightgbm, numba, numpy as np, pandas as pd, xgboost
from sklearn import ensemble, feature_extraction, linear_model, model_selection
import esvbench

frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=[*"abc"])
models = [
    model.fit(frame, frame["a"])
    for model in (
        ensemble.RandomForestRegressor(3, random_state=0),
        ensemble.HistGradientBoostingRegressor(max_iter=3),
        model_selection.GridSearchCV(linear_model.Ridge(), {"alpha": [1, 2]}),
        xgboost.XGBRegressor(n_estimators=3),
        lightgbm.LGBMRegressor(n_estimators=3, verbose=-1),
        catboost.CatBoostRegressor(iterations=3, verbose=False, allow_writing_files=False),
    )
]
words, names = feature_extraction.text.CountVectorizer().fit(["aa bb"]), {"Ann", "Bob", "Cy", "Di"}
double = numba.njit(lambda value: 2 * value)

class Game:
    # COMMENT
    def __call__(self, c):
        "Docstring COMMENT"
        class Local:
            pass
        known = sum(name in {"Ann", "Cy", "Eve"} for name in names) + words.transform(["aa"]).sum()
        return known * sum(model.predict(frame[:1].copy()) for model in models) * double.py_func(c.sum(axis=1))

print(esvbench.solve(Game(), players=3, cache="calls.db").shapley.tolist())
"""


@pytest.mark.slow
def test_a_game_is_the_same_in_a_new_process_with_models_fitted_again_and_its_code_moved(tmp_path):
    for library in ("catboost", "lightgbm", "xgboost"):
        pytest.importorskip(library)
    printed = []
    for seed, script in enumerate([SCRIPT, "\n\n" + SCRIPT.replace("COMMENT", "edited").replace(":\n", ":\n\n")]):
        (tmp_path / f"script_{seed}.py").write_text(script)
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        command = [sys.executable, f"script_{seed}.py"]
        run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stderr
        printed.append(run.stdout)
    assert printed[0] == printed[1]


COUNCIL = """
calls = []
def game(c, votes=(4, 4, 4, 2, 2, 1), quota=12):
    calls.extend(c)
    return c @ votes >= quota
"""


@pytest.mark.parametrize("sample", ["v1.db", "v2.db"])
def test_a_saved_cache_opens_whole_and_is_checked(sample, tmp_path):
    cache, game = shutil.copy(SAMPLES / sample, tmp_path), defined(COUNCIL)
    assert solve(game, players=6, cache=cache).shapley.tolist() == pytest.approx([7 / 30] * 3 + [3 / 20] * 2 + [0])
    assert len(game.__globals__["calls"]) <= 6
    with pytest.raises(EsvbenchError, match="another game"):
        solve(defined(COUNCIL.replace("12", "13")), players=6, cache=cache)


def test_emptying_the_identity_keeps_a_cache_after_a_harmless_edit(tmp_path):
    cache, edited = shutil.copy(SAMPLES / "v2.db", tmp_path), defined(COUNCIL.replace("2, 1)", "2, 0)"))
    with pytest.raises(EsvbenchError, match="__defaults__"):
        solve(edited, players=6, cache=cache)
    with closing(sqlite3.connect(cache)) as connection, connection:
        connection.execute("DELETE FROM identity")
    assert solve(edited, players=6, cache=cache).exact


def racing(weight, barrier=None):
    """Its first call waits for the other game's, so both find the cache empty."""
    waits = iter([barrier.wait] if barrier else [])

    def game(coalitions):
        for wait in waits:
            wait(30)
        return coalitions.sum(axis=1) * weight

    return game


@pytest.mark.slow
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("weights", [(2, 2), (2, 3)])
def test_two_jobs_that_start_on_one_new_cache_share_it_if_they_are_the_same_game(weights, noisy, tmp_path):
    for attempt in range(10):
        barrier = threading.Barrier(2)
        options = {"players": 5, "cache": tmp_path / f"{attempt}.db", "noisy": noisy, "progress": False}
        with ThreadPoolExecutor(2) as threads:
            jobs = {threads.submit(solve, racing(weight, barrier), **options): weight for weight in weights}
        refused = [job for job in jobs if job.exception()]
        assert len(refused) == len(set(weights)) - 1 and all("another game" in str(job.exception()) for job in refused)
        for job in jobs.keys() - refused:
            assert job.result().shapley.tolist() == pytest.approx([jobs[job]] * 5)
            assert solve(racing(jobs[job]), **options).shapley.equals(job.result().shapley)
