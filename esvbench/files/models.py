"""Loading a model. Whatever can run code needs the user's trust."""

import functools
import importlib
import sys
import zipfile
from pathlib import Path
from typing import Any

import cloudpickle

from esvbench.errors import InputError, import_extra, listing
from esvbench.files.documents import reading
from esvbench.files.sheets import check_archive


def load_model(source: str, trust: bool) -> Any:
    """From a .skops or .onnx file, `module:name`, `file.py:name`, or a joblib or pickle file."""
    path = Path(source)
    module, _, name = source.rpartition(":")
    is_import = bool(module) and not path.exists() and all(map(str.isidentifier, name.split(".")))
    if not is_import and not path.is_file():
        raise InputError(f"There is no model file {source}.")
    with reading(source, "a model"):
        if not is_import and path.suffix.lower() == ".onnx":
            return import_extra("onnx", "onnx").load_from_string(path.read_bytes())  # This opens no other file.
        if not is_import and path.suffix.lower() == ".skops":
            return _load_skops(path, trust)
        if not trust:
            act = f"Importing {source} runs its code" if is_import else f"Loading {source} as a pickle can run any code"
            raise InputError(f"{act}, so it was not opened; pass --trust if you trust its source.")
        if is_import:
            return _import(module, name)
        import joblib

        sys.path.append(str(Path.cwd()))  # A pickle names the modules of its own classes.
        return joblib.load(path)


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
    if Path(module.__file__ or "").parent == folder:  # Workers on other machines do not have the file.
        cloudpickle.register_pickle_by_value(module)
    return functools.reduce(getattr, name.split("."), module)
