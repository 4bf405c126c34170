"""A model file that cannot be read is called what it is, with the way to convert it."""

import gzip
from pathlib import Path

import pytest

# The start of a file that xgboost 2.1.4 saved as "model.deprecated".
PARAMETERS = bytes.fromhex("061e053f 03000000 00000000 01000000 00000000 02000000 01000000 01000000 01000000")
NAMES = b"\x0f\0\0\0\0\0\0\0binary:logistic\x06\0\0\0\0\0\0\0gbtree"
OLD_XGBOOST = PARAMETERS.ljust(136, b"\0") + NAMES
R_OBJECT = gzip.compress(b"X\n\0\0\0\x03")


@pytest.mark.parametrize("options", [[], ["--trust"]])
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("xgboost.model", b"binf" + OLD_XGBOOST, "old binary format"),
        ("without-mark.bin", OLD_XGBOOST, "old binary format"),
        ("misnamed.json", b"binf" + OLD_XGBOOST, "old binary format"),
        ("misnamed.rds", b"binf" + OLD_XGBOOST, "old binary format"),
        ("model.rds", R_OBJECT, "R objects"),
        ("model.RData", R_OBJECT, "R objects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_format_and_its_conversion_are_named(cli, name, content, cause, options):
    Path(name).write_bytes(content)
    Path("data.csv").write_text("a,b\n1,1\n0,0\n")
    outcome = cli("explain", name, "data.csv", *options)
    assert outcome.refused(cause, 'xgb.save(model, "model.json")') and "pickle" not in outcome.err
