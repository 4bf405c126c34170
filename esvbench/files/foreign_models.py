"""Model files that esvbench cannot read, and how to convert them. Otherwise they would be called pickles."""

import re
from pathlib import Path

from esvbench.errors import InputError

# 136 bytes of parameters, then the objective's name and the booster's, each after its length. Only later versions
# of XGBoost put "binf" first.
_OLD_XGBOOST = re.compile(rb"(binf)?.{136}.\0{7}[\w:-]+.\0{7}(gbtree|gblinear|dart)", re.DOTALL)
_TORCH_ARCHIVE = re.compile(rb"PK\x03\x04.{26}[^/]+/(data\.pkl|data/|code/)", re.DOTALL)
# R compresses these by default, so their first bytes do not tell them from a compressed joblib file.
_R_SUFFIXES = (".rds", ".rda", ".rdata")


def refuse_foreign_model(path: Path, head: bytes) -> None:
    """`head` is the start of the file."""
    if _OLD_XGBOOST.match(head):
        raise InputError(
            f"{path} is in XGBoost's old binary format, which XGBoost 3.1 and later cannot read. Save it as JSON: "
            'in R with xgb.save(model, "model.json"), or in Python with xgboost 3.0 or earlier, with '
            f'xgboost.Booster(model_file={str(path)!r}).save_model("model.json").'
        )
    if _TORCH_ARCHIVE.match(head):
        raise InputError(
            f"{path} was saved by PyTorch, and needs your own code to load it. Write a file network.py that sets "
            "`model` to the loaded module, and pass network.py:model with --trust."
        )
    if path.suffix.lower() in _R_SUFFIXES:
        raise InputError(
            f"{path} is a file of R objects, which esvbench cannot read. Open it in R, and save the model in its "
            'library\'s own format: xgb.save(model, "model.json"), lgb.save(model, "model.txt") or '
            'catboost.save_model(model, "model.cbm").'
        )
