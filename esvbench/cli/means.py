"""esvbench explain-loss and esvbench explain-shift"""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esvbench.cli import options

if TYPE_CHECKING:
    from esvbench.cli.inputs import Inputs
    from esvbench.explaining.means.questions import MeanExplainer
    from esvbench.results.shapley import Explanation

_EXPLAINER_OPTIONS = ("target", "model_output", "budget", "precision", "max_group_size", "seed")
_shared = options.together(
    options.grouping,
    click.option("--budget", type=int, help="Most mixed rows in all.  [default: exact to 4,000,000, else an estimate]"),
    options.sampling,
    options.model_and_data,
    options.output_format,
    options.outputs,
)


@click.command("explain-loss")
@click.argument("model")
@click.argument("data", type=options.DATA_FILE)
@click.option("--label", metavar="COLUMN", required=True, help="The column of DATA with the true classes or numbers.")
@click.option("--background", type=options.DATA_FILE, help="Rows that stand in for absent features.  [default: DATA]")
@click.option(
    "--loss", help="log_loss, squared_error or module:function.  [default: the first for a classifier, else the second]"
)
@_shared
def loss_command(model: str, data: Path, label: str, background: Path | None, loss: str | None, **given: Any) -> None:
    """Explain how much each feature lowers or raises MODEL's mean loss on DATA.

    \b
    Example:
      esvbench explain-loss model.ubj last_month.csv --label defaulted --out report.html
    """
    from esvbench.files.models import import_named, is_import

    def ask(explainer: MeanExplainer, inputs: Inputs) -> Explanation:
        chosen = import_named(loss, given["trust"], "a loss") if loss and is_import(loss) else loss
        return explainer.loss(inputs.table, inputs.labels, chosen, inputs.background is inputs.table, inputs.names)

    _run(ask, model, data, background or data, label, given)


@click.command("explain-shift")
@click.argument("model")
@click.argument("before", type=options.DATA_FILE)
@click.argument("after", type=options.DATA_FILE)
@click.option("--target", help="Class to explain.  [default: the second of two]")
@options.model_output
@_shared
def shift_command(model: str, before: Path, after: Path, **given: Any) -> None:
    """Explain why MODEL's mean output changed from the rows of BEFORE to those of AFTER.

    \b
    Example:
      esvbench explain-shift model.ubj training.csv last_month.csv --out report.html
    """
    _run(lambda explainer, inputs: explainer.shift(inputs.table, inputs.names), model, after, before, None, given)


def _run(
    ask: Callable[[MeanExplainer, Inputs], Explanation],
    model: str,
    data: Path,
    background: Path,
    label: str | None,
    given: dict[str, Any],
) -> None:
    from esvbench.cli.inputs import grouping_options, read_inputs
    from esvbench.explaining.advice import on_command_line
    from esvbench.explaining.means.questions import MeanExplainer
    from esvbench.files.writing import json_text, prepare_output, write_text
    from esvbench.system.cluster import dask_client
    from esvbench.views import export, summaries

    for out in given["outs"]:
        prepare_output(out, export.SUFFIXES, [Path(model), data, background])
    # A model that prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), dask_client(given["scheduler"]) as client:
        inputs = read_inputs(model, data, background, given, label)
        settings = {name: given[name] for name in _EXPLAINER_OPTIONS if name in given} | grouping_options(given, inputs)
        explainer = MeanExplainer(inputs.model, inputs.background, workers=client or given["workers"], **settings)
        explainer.spell = on_command_line
        result = ask(explainer, inputs)
        for out in given["outs"]:
            if out.suffix.lower() == ".json":  # As `--format json` prints it, and as `esvbench explain` writes it.
                write_text(out, json_text([result.to_dict()]))
            else:
                result.save(out)
            options.tell(f"Wrote {out}")
    if given["output_format"] == "json":
        click.echo(json_text([result.to_dict()]), nl=False)
    else:
        options.show(summaries.sections_of(result))
