"""The solvers against closed forms, at sizes where nothing else can check them."""

import subprocess
import sys
import zipfile

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from esvbench import group_values, shapley_values
from esvbench.system.memory import available_bytes


def unanimity_mix(n, offset, magnitudes):
    """offset + sum of c * [T is present], with c chosen so that the table holds it without rounding."""
    random = np.random.default_rng(n)
    table, terms = np.full((2,) * n, offset), []
    for _ in range(12):
        players = random.choice(n, random.integers(1, 7), replace=False)
        factor = random.integers(-99, 99) * 2.0 ** random.integers(*magnitudes)
        table[tuple(1 if n - 1 - axis in players else slice(None) for axis in range(n))] += factor
        terms.append((int((1 << players).sum()), factor))
    return table.ravel(), terms


def closed_form(groups, terms):
    """A group that meets T counts as one player among T's others."""
    return sum(factor * (groups & mask != 0) / (np.bitwise_count(~groups & mask) + 1) for mask, factor in terms)


@pytest.mark.parametrize(
    ("offset", "magnitudes"), [(0.0, (0, 1)), (2.0**50, (0, 1)), (2.0**20, (-20, 20))], ids=["plain", "offset", "mixed"]
)
@pytest.mark.parametrize("n", [20, *(pytest.param(n, marks=pytest.mark.stress) for n in (26, 28, 30))])
def test_errors_stay_at_rounding_level(n, offset, magnitudes):
    if available_bytes() < 9 << n:
        pytest.skip("not enough memory")
    table, terms = unanimity_mix(n, offset, magnitudes)
    singles = 1 << np.arange(n)
    groups = np.r_[singles, np.random.default_rng(0).integers(2**n, size=200_000)]
    scale = max(abs(factor) for _, factor in terms)
    single_error = np.abs(shapley_values(table) - closed_form(singles, terms)).max() / scale
    group_error = np.abs(group_values(table, overwrite=True)[groups] - closed_form(groups, terms)).max() / scale
    print(f"\nn = {n}: groups {group_error:.1e}, singles {single_error:.1e}")  # noqa: T201
    assert group_error < 5e-15 and single_error < 1e-13


@pytest.mark.stress
@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs an address-space limit")
@pytest.mark.parametrize("suffix", ["npz", "xlsx", "parquet"])
def test_a_compression_bomb_is_refused_under_a_memory_cap(tmp_path, suffix):
    path = tmp_path / f"bomb.{suffix}"
    if suffix == "parquet":
        zeros = pa.table({"value": np.zeros(2**24)})
        with pq.ParquetWriter(path, zeros.schema) as writer:
            for _ in range(20):
                writer.write_table(zeros)
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("values.npy", "w") as member:
            for _ in range(100):
                member.write(bytes(2**24))
    reader = "read_parquet" if suffix == "parquet" else "read_game"
    code = (
        "import sys, psutil, pathlib; from esvbench.files.games import read_game; "
        "from esvbench.files.tables.parquet import read_parquet; me = psutil.Process(); "
        "import pyarrow; pyarrow.allocate_buffer(1); "  # Its allocator first reserves a gigabyte of addresses.
        "me.rlimit(psutil.RLIMIT_AS, (me.memory_info().vms + 2**30,) * 2); "
        f"{reader}(pathlib.Path(sys.argv[1]), None)"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=False)
    assert "TooLargeError" in done.stderr.splitlines()[-1]
