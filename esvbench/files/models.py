"""Loading a model, or a game that is a function. Whatever can run code needs the user's trust."""

import functools
import importlib
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

from esvbench.adapters import LIBRARIES
from esvbench.errors import InputError, import_extra, listing
from esvbench.files.documents import reading
from esvbench.files.foreign_models import refuse_foreign_model
from esvbench.files.sources import check_archive

_HEAD_BYTES = 4096
# How each library's own file starts. Their suffixes are whatever the user chose.
_SIGNATURES = {
    "xgboost": re.compile(rb'\s*\{(\s*"|[LliU].{1,8})learner', re.DOTALL),
    "lightgbm": re.compile(rb"tree\r?\nversion="),
    "catboost": re.compile(rb'CBM1|\s*\{\s*"(ctr_data|features_info|model_info|oblivious_trees|trees)"'),
}


def load_model(source: str, trust: bool) -> Any:
    """Load a library's own file, a .skops file, `module:name`, `file.py:name`, or a joblib or pickle file."""
    path = Path(source)
    if is_import(source):
        return import_named(source, trust, "a model")
    if not path.is_file():
        raise InputError(f"There is no model file {source}.")
    with reading(source, "a model"):
        if library := _library_of(path):
            import_extra(library, library)
            return importlib.import_module(LIBRARIES[library]).load(path)
        if path.suffix.lower() == ".skops":
            return _load_skops(path, trust)
        _require_trust(trust, f"Loading {source} as a pickle can run any code")
        import joblib

        sys.path.append(str(Path.cwd()))  # A pickle names the modules of its own classes.
        return joblib.load(path)


def is_import(source: str) -> bool:
    module, _, name = source.rpartition(":")
    return bool(module) and not Path(source).exists() and all(map(str.isidentifier, name.split(".")))


def import_named(source: str, trust: bool, what: str) -> Any:
    """Import `module:name` or `file.py:name`."""
    _require_trust(trust, f"Importing {source} runs its code")
    module, _, name = source.rpartition(":")
    with reading(source, what):
        return _import(module, name)


def _require_trust(trust: bool, danger: str) -> None:
    if not trust:
        raise InputError(f"{danger}, so it was not opened; pass --trust if you trust its source.")


def model_file(source: str) -> Path | None:
    """The file that a loaded model came from."""
    if Path(source).is_file():
        return Path(source)
    module = source.rpartition(":")[0]
    file = getattr(sys.modules.get(Path(module).stem if module.endswith(".py") else module), "__file__", None)
    return Path(file) if file else None


def _library_of(path: Path) -> str | None:
    if path.suffix.lower() == ".onnx":
        return "onnx"
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    library = next((name for name, signature in _SIGNATURES.items() if signature.match(head)), None)
    if library is None:
        refuse_foreign_model(path, head)
    if library is None and path.suffix.lower() in (".json", ".ubj", ".txt", ".cbm"):
        raise InputError(f"{path} is not a model that XGBoost, LightGBM or CatBoost saved with `save_model`.")
    return library


def _load_skops(path: Path, trust: bool) -> Any:
    skops = import_extra("skops.io", "skops")
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, path, 3)
    untrusted = skops.get_untrusted_types(file=path)
    if untrusted and not trust:
        raise InputError(
            f"{path} holds types that skops does not vouch for ({listing(untrusted)}) and that could run code, "
            "so it was not loaded; pass --trust if you trust its source."
        )
    return skops.load(path, trusted=untrusted)


def _import(module_name: str, name: str) -> Any:
    folder = Path.cwd()
    if module_name.endswith(".py"):
        folder, module_name = Path(module_name).resolve().parent, Path(module_name).stem
    sys.path.insert(0, str(folder))
    module = importlib.import_module(module_name)
    return functools.reduce(getattr, name.split("."), module)
