"""Workers get the user's function as it is now, and are checked against this process."""

import importlib
import multiprocessing
import os
import pickle
import sys
import uuid
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from textwrap import dedent

import cloudpickle
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from esvbench import explain, solve
from esvbench.errors import WorkerError
from esvbench.system.workers import Pool, workers_disagree

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(path := tmp_path_factory.mktemp("modules"))
        patch.setattr(sys, "dont_write_bytecode", True)  # An edit within a second would go unseen.
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        yield path


@pytest.fixture(scope="module")
def worker(folder):
    """One warm process, which can import the folder's modules."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.fixture
def module(folder, worker):
    def write(source):
        name = f"user_{uuid.uuid4().hex}"
        (folder / f"{name}.py").write_text(dedent(source))
        importlib.invalidate_caches()
        worker.submit(importlib.invalidate_caches).result()
        return importlib.import_module(name)

    return write


def edit_and_reload(folder, module, old, new):
    path = folder / f"{module.__name__}.py"
    path.write_text(path.read_text().replace(old, new))
    importlib.reload(module)


def worth(game, workers):
    """With no calls to spare for a check, so that only what was sent decides."""
    return solve(game, players=4, workers=workers, budget=16).shapley.tolist()


GAMES = {
    "function": "def game(c): return c.sum(axis=1) * WEIGHT",
    "lock": """
        import threading
        lock = threading.Lock()
        def game(c):
            with lock: return c.sum(axis=1) * WEIGHT
        """,
    "connection": """
        import sqlite3
        database = sqlite3.connect(":memory:")
        def game(c): return c.sum(axis=1) * WEIGHT * database.execute("SELECT 1").fetchone()[0]
        """,
    "lazy session": """
        import sqlite3
        session, is_open = None, False
        def open_session():
            global session, is_open
            if not is_open:
                session, is_open = sqlite3.connect(":memory:"), True
        def game(c):
            open_session()
            return c.sum(axis=1) * WEIGHT * session.execute("SELECT 1").fetchone()[0]
        """,
    "lru_cache": """
        from functools import lru_cache
        @lru_cache
        def total(size, weight): return 0 if size == 0 else total(size - 1, weight) + weight
        def game(c): return [total(size, WEIGHT) for size in c.sum(axis=1).tolist()]
        """,
    "decorators": """
        import contextlib, functools
        import numpy as np
        def logged(function):
            @functools.wraps(function)
            def wrapper(c): return function(c)
            return wrapper
        @contextlib.contextmanager
        def weight(): yield WEIGHT
        @logged
        @np.errstate(all="raise")
        def game(c):
            with weight() as factor: return c.sum(axis=1) * factor
        """,
    "classes": """
        import abc, dataclasses, enum, threading
        class Sign(enum.Enum):
            PLUS = 1
        class Base(abc.ABC):
            lock = threading.RLock()
            def __call__(self, c): return c.sum(axis=1) * self.weight
            @property
            def weight(self): return WEIGHT
        @dataclasses.dataclass
        class Game(Base):
            sign: Sign = Sign.PLUS
            def __call__(self, c): return super().__call__(c) * self.sign.value
        game = Game()
        """,
    "lookup by name": "def game(c): return c.sum(axis=1) * globals()['WEI' + 'GHT']",
}


@pytest.mark.parametrize("kind", GAMES)
def test_a_warm_worker_follows_a_global_and_a_reload(kind, module, worker, folder):
    user = module("WEIGHT = 2\n" + dedent(GAMES[kind]))
    assert worth(user.game, worker) == pytest.approx([2] * 4)
    user.WEIGHT = 3
    assert worth(user.game, worker) == pytest.approx([3] * 4)
    edit_and_reload(folder, user, "c.sum(axis=1)", "(2 * c.sum(axis=1))")
    assert worth(user.game, worker) == pytest.approx([4] * 4)
    assert not {user.__name__} & cloudpickle.list_registry_pickle_by_value()


@pytest.mark.parametrize(
    "source",
    [
        "import HELPER\ndef game(c): return HELPER.total(c)",
        "from HELPER import total\ndef game(c): return total(c)",
        "def game(c):\n    from HELPER import total\n    return total(c)",
        "import HELPER\ngame = lambda c: c.sum(axis=1) * HELPER.WEIGHT",
    ],
)
def test_a_helper_module_is_followed_too(source, module, worker):
    helper = module("WEIGHT = 2\ndef total(c): return c.sum(axis=1) * WEIGHT")
    user = module(source.replace("HELPER", helper.__name__))
    assert worth(user.game, worker) == pytest.approx([2] * 4)
    helper.WEIGHT = 3
    assert worth(user.game, worker) == pytest.approx([3] * 4)


def test_a_worker_does_not_run_an_edit_that_was_not_reloaded(module, worker, folder):
    user = module("def game(c): return c.sum(axis=1) * 2")
    (folder / f"{user.__name__}.py").write_text("def game(c): return c.sum(axis=1) * 3")
    assert worth(user.game, worker) == pytest.approx([2] * 4)


def test_a_reload_opens_a_workers_connection_again(module, worker, folder):
    user = module("""
        import sqlite3
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE weights AS SELECT 2")
        def game(c): return c.sum(axis=1) * database.execute("SELECT * FROM weights").fetchone()[0]
        """)
    assert worth(user.game, worker) == pytest.approx([2] * 4)
    edit_and_reload(folder, user, "SELECT 2", "SELECT 3")
    assert worth(user.game, worker) == pytest.approx([3] * 4)


def test_a_numba_function_is_followed(module, worker, folder):
    user = module("""
        import numba
        WEIGHT = 2
        @numba.njit("float64(float64)")
        def scaled(size): return size * WEIGHT
        def game(c): return [scaled(size) for size in c.sum(axis=1)]
        """)
    assert worth(user.game, worker) == pytest.approx([2] * 4)
    edit_and_reload(folder, user, "WEIGHT = 2", "WEIGHT = 3")
    assert worth(user.game, worker) == pytest.approx([3] * 4)


def test_an_unchanged_module_loads_its_model_once_in_a_warm_worker(module, worker, tmp_path):
    user = module(f"""
        import functools, os
        @functools.cache
        def weight():
            with open({str(tmp_path / "loads")!r}, "a") as log: print(os.getpid(), file=log)
            return 2
        def game(c): return c.sum(axis=1) * weight()
        """)
    for _ in range(3):
        assert worth(user.game, worker) == pytest.approx([2] * 4)
    loads = (tmp_path / "loads").read_text().split()
    assert len(loads) == len(set(loads)) == 2


def test_a_game_that_opens_a_connection_on_its_first_call_can_be_sent(module, worker):
    user = module("""
        import sqlite3
        class Game:
            def __call__(self, c):
                self.database = sqlite3.connect(":memory:")
                return c.sum(axis=1)
        """)
    assert worth(user.Game(), worker) == pytest.approx([1] * 4)


def test_models_on_local_workers_follow_their_module(module):
    user = module("""
        POWER = 2
        def f(x): return x.sum(axis=1) ** POWER
        def powers(x): return x.sum(axis=1, keepdims=True) ** POWER
        class Model:
            def predict(self, x): return f(x)
        from sklearn.base import BaseEstimator, TransformerMixin
        class Powers(TransformerMixin, BaseEstimator):
            def fit(self, x, y=None): return self
            def transform(self, x): return powers(x)
        """)
    data = np.random.default_rng(0).normal(size=(6, 3))
    steps = (FunctionTransformer(user.powers), user.Powers())
    pipelines = [make_pipeline(step, LinearRegression()).fit(data, user.f(data)) for step in steps]
    for user.POWER in (2, 3):
        for model in (user.f, user.Model(), *pipelines):
            spread, alone = (explain(model, data[0], data, workers=count).shapley.tolist() for count in (2, 1))
            assert spread == alone


def test_what_a_worker_returns_is_of_this_processs_classes_which_stay_as_they_are(module, worker):
    user = module("""
        WEIGHT = 2
        class Answer:
            def weight(self): return WEIGHT
        def answer(): return Answer(), Answer().weight()
        """)
    user.WEIGHT, method = 3, user.Answer.weight
    ((answer, weight),) = Pool(worker, user.answer).map(call, [None])
    assert isinstance(answer, user.Answer) and weight == 3 and user.Answer.weight is method


def call(function, _):
    return function()


class Inline(Executor):
    """Like a Dask worker that is a thread of this process."""

    def submit(self, function, *arguments):
        (future := Future()).set_result(function(*pickle.loads(pickle.dumps(arguments))))
        return future


def test_a_worker_inside_this_process_uses_the_function_itself(module):
    user = module("calls = []\ndef game(c):\n    calls.extend(c)\n    return c.sum(axis=1)")
    assert worth(user.game, Inline()) == pytest.approx([1] * 4) and len(user.calls) == 16


def test_threads_that_share_a_worker_each_get_their_own_game(module, worker):
    users = [module("WEIGHT = 0\ndef game(c): return c.sum(axis=1) * WEIGHT") for _ in range(6)]
    for weight, user in enumerate(users):
        user.WEIGHT = weight
    with ThreadPoolExecutor(6) as threads:
        values = list(threads.map(lambda user: worth(user.game, worker)[0], users))
    assert values == pytest.approx(range(6))


def test_workers_keep_their_own_random_generators(module, worker):
    user = module(
        "import numpy as np\nrandom, LOW = np.random.default_rng(), 0\ndef draw(): return random.uniform(LOW, 9)"
    )
    user.LOW = 5
    (drawn,) = Pool(worker, user.draw).map(call, [None])
    assert drawn >= 5 and drawn != user.draw()


def test_workers_that_answer_otherwise_are_refused_with_or_without_a_cache(worker, monkeypatch, tmp_path):
    def game(coalitions):
        return coalitions.sum(axis=1) * int(os.environ.get("GAME_WEIGHT", 1))

    worker.submit(int).result()
    monkeypatch.setenv("GAME_WEIGHT", "2")
    solve(game, players=4, cache=tmp_path / "calls.db")
    for cache in (None, tmp_path / "calls.db"):
        with pytest.raises(WorkerError, match=r"workers disagree with this process.* 8 here and 4 there"):
            solve(game, players=4, workers=worker, cache=cache)


def verify_process(expected, context):
    if os.getpid() != expected:
        raise workers_disagree(f"{context} is elsewhere")


def test_a_worker_verifies_a_context_before_it_uses_it(worker):
    worker_id = worker.submit(os.getpid).result()
    assert list(Pool(worker, 5, verify=partial(verify_process, worker_id)).map(pow, [1, 2])) == [5, 25]
    pool = Pool(worker, 5, verify=partial(verify_process, os.getpid()))
    for _ in range(2):
        with pytest.raises(WorkerError, match="disagree with this process: 5 is elsewhere"):
            list(pool.map(pow, [1, 2]))


def test_warm_workers_follow_the_environment_and_a_global_behind_what_cannot_be_sent(module, monkeypatch):
    games = module("""
        import functools, os
        BONUS = 1
        @functools.singledispatch
        def bonus(value):
            return BONUS
        def dispatched(coalitions):
            return coalitions.sum(axis=1) * bonus(0)
        def from_environment(coalitions):
            return coalitions.sum(axis=1) * float(os.environ["ESVBENCH_TEST_BONUS"])
    """)
    for games.BONUS in (1, 90):
        monkeypatch.setenv("ESVBENCH_TEST_BONUS", str(games.BONUS))
        for game in (games.dispatched, games.from_environment):
            assert solve(game, players=3, budget=8, workers=2).shapley.tolist() == pytest.approx([games.BONUS] * 3)
