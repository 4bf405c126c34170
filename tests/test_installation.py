"""Installed copies, in clean environments outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.stress
ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_with_nowhere_to_cache(tmp_path, source):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(scripts / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run(scripts / "pip", "install", "--no-compile", requirement)

    # A file in the way of each cache folder makes it unwritable, even for root.
    (package,) = (tmp_path / "env").rglob("site-packages/esvbench")
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home")) if source == "git" else {}
    options = {"cwd": tmp_path, "env": os.environ | home}

    assert "Exact Shapley values" in run(scripts / "esvbench", "explain", "--demo", "--out", "a.html", **options)
    run(scripts / "esvbench", "reproduce", "--n-max", "6", "--instances", "2", "--workers", "2", **options)
    assert "Linear-LIME" in (tmp_path / "results/report.html").read_text("utf-8")
