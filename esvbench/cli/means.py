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

type Prepare = Callable[[Inputs], MeanExplainer]

_EXPLAINER_OPTIONS = ("target", "model_output", "budget", "precision", "max_group_size", "seed")
_shared = options.together(
    options.grouping,
    click.option("--budget", type=int, help="Most mixed rows in all.  [default: exact to 4,000,000, else an estimate]"),
    options.sampling,
    options.model_and_data,
    options.output_format,
    options.outputs,
    options.report,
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
    from esvbench.cli.inputs import read_labelled_inputs
    from esvbench.files.models import import_named, is_import

    def answer(prepare: Prepare) -> Explanation:
        inputs, labels = read_labelled_inputs(model, data, background or data, given, label)
        chosen = import_named(loss, given["trust"], "a loss") if loss and is_import(loss) else loss
        return prepare(inputs).loss(inputs.table.whole(), labels, chosen, background in (None, data), inputs.names)

    _run(answer, [Path(model), data, background or data], given)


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
    from esvbench.cli.inputs import read_inputs

    def answer(prepare: Prepare) -> Explanation:
        inputs = read_inputs(model, after, before, given)
        return prepare(inputs).shift(inputs.table.whole(), inputs.names)

    _run(answer, [Path(model), before, after], given)


def _run(answer: Callable[[Prepare], Explanation], sources: list[Path], given: dict[str, Any]) -> None:
    from esvbench.cli.inputs import grouping_options
    from esvbench.explaining.advice import on_command_line
    from esvbench.explaining.means.questions import MeanExplainer
    from esvbench.files.writing import json_text, prepare_output, write_text
    from esvbench.system.cluster import dask_client
    from esvbench.views import export, summaries
    from esvbench.views.layouts import Layout
    from esvbench.views.report_options import ReportOptions

    def prepare(inputs: Inputs) -> MeanExplainer:
        settings = {name: given[name] for name in _EXPLAINER_OPTIONS if name in given} | grouping_options(given, inputs)
        explainer = MeanExplainer(inputs.model, inputs.background, workers=client or given["workers"], **settings)
        explainer.spell = on_command_line
        return explainer

    for out in given["outs"]:
        prepare_output(out, export.SUFFIXES, sources)
    report = options.report_options(given)
    export.check_options([out.suffix.lower() for out in given["outs"]], Layout(), report)
    # A model that prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), dask_client(given["scheduler"]) as client:
        result = answer(prepare)
        for out in given["outs"]:
            if out.suffix.lower() == ".json":  # As `--format json` prints it, and as `esvbench explain` writes it.
                write_text(out, json_text([result.to_dict()]))
            else:
                export.save(result, out, Layout(), None, report if out.suffix.lower() == ".html" else ReportOptions())
            options.tell(f"Wrote {out}")
    if given["output_format"] == "json":
        click.echo(json_text([result.to_dict()]), nl=False)
    else:
        options.show(summaries.sections_of(result))
