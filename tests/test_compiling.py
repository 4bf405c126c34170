"""What is compiled, when, and where it is kept. These tests also guard our use of Numba's private classes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from esvbench.system import jit
from esvbench.views.progress import progress_bar

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
LIST_COMPILED = """
from numba.core import event

class Listener(event.Listener):
    def on_start(self, started):
        function = started.data["dispatcher"].py_func
        if function.__module__.startswith("esvbench"):
            print("compiled", function.__module__.rpartition(".")[2], function.__name__)

    def on_end(self, ended):
        pass

event.register("numba:compile", Listener())
import esvbench
"""
SMALL_JOB = "esvbench.shapley_values([0.0, 1, 2, 5, 0, 1, 2, 7])"


@pytest.fixture
def installation(tmp_path):
    shutil.copytree(ROOT / "esvbench", tmp_path / "esvbench", ignore=shutil.ignore_patterns("*.nb[ic]"))
    return tmp_path


def compiled_by(script, installation, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-c", LIST_COMPILED + script]
    done = subprocess.run(command, cwd=installation, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return [line.removeprefix("compiled ") for line in done.stdout.splitlines() if line.startswith("compiled ")]


def test_the_cache_serves_a_read_only_copy_until_any_kernel_is_edited(installation):
    assert compiled_by(SMALL_JOB, installation)
    for path in installation.rglob("*.py"):  # As a container image does.
        os.utime(path, (0, 0))
    # Permissions do not stop root, so the test of being writable is made to fail.
    read_only = "import tempfile; tempfile.TemporaryFile = lambda **_: open('/no/such/folder', 'w')\n"
    assert not compiled_by(read_only + SMALL_JOB, installation)
    assert not compiled_by(read_only + SMALL_JOB, installation, NUMBA_CACHE_DIR=str(installation / "elsewhere"))
    with (installation / "esvbench/system/simd.py").open("a") as helpers:
        helpers.write("# An edit to a helper, in another file than its kernels.\n")
    assert compiled_by(read_only + SMALL_JOB, installation)


def test_a_first_row_compiles_only_its_own_kernels_once_each(installation):
    script = """
from sklearn.tree import DecisionTreeRegressor
esvbench.explain(DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 1]], [1, 2, 4]), [1, 1]).reasons()
"""
    assert sorted(compiled_by(script, installation)) == [
        "gradients _add_trees",
        "gradients _offset",
        "paths _list_steps",
        "paths follows",
    ]


def test_a_constant_argument_compiles_no_second_copy():
    helper = jit.subroutine(lambda number: number + 1)
    assert numba.njit(lambda number: helper(0) + helper(1) + helper(number))(5) == 9
    assert len(helper.signatures) == 1


@pytest.mark.parametrize(("seconds", "enabled", "count"), [(0, True, 1), (0, False, 0), (60, True, 0)])
def test_long_compiling_is_announced_once(capsys, monkeypatch, seconds, enabled, count):
    monkeypatch.setattr(jit, "_LONG_COMPILING_SECONDS", seconds)
    monkeypatch.setattr(jit._compiling, "seconds", 0.0)
    monkeypatch.setattr(jit._compiling, "has_told", False)
    with progress_bar("Explaining", enabled):
        pass
    for _ in range(2):  # As a result does when it is printed.
        numba.njit(lambda: 1)()
    assert capsys.readouterr().err.count("`esvbench compile`") == count


def test_compile_says_so_if_it_has_nowhere_to_write(cli, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: Path("no/such/folder").mkdir())
    assert cli("compile").refused("NUMBA_CACHE_DIR")


@pytest.mark.stress
def test_after_compile_random_models_compile_nothing(installation):
    assert compiled_by("from esvbench.cli.main import main; main(['compile'])", installation)
    script = f"""
import pathlib, sys, warnings, numpy
sys.path.append({str(ROOT / "tests")!r})
warnings.simplefilter("ignore")
from random_models.cases import draw_case
from random_models.checks import check_case
for seed in range(150):
    check_case(draw_case(seed), numpy.random.default_rng(seed), pathlib.Path())
"""
    assert compiled_by(script, installation) == []
