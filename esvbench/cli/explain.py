"""esvbench explain"""

import re
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any, Literal

import click

from esvbench.cli import options
from esvbench.errors import InputError

_EXPLAINER_OPTIONS = ("model_output", "background_sample", "value_function", "budget", "precision", "seed")


def _background(context: click.Context, option: click.Parameter, text: str | None) -> Path | Literal["none"] | None:
    """A file that is called none can be given as ./none."""
    if text is None:
        return None
    return "none" if text.lower() == "none" else Path(options.DATA_FILE.convert(text, option, context))


@click.command("explain")
@click.argument("model", required=False)
@click.argument("data", type=options.DATA_FILE, required=False)
@click.option("--row", "--rows", "rows", help="From 0: 3, 0-9, 1,4-6 or all.  [default: 0]")
@click.option(
    "--background",
    metavar="FILE|none",
    callback=_background,
    help="Rows that stand in for absent features. Trees need none, for their raw score.  [default: DATA]",
)
@click.option("--background-sample", type=int, help="Use only this many random background rows.")
@options.methods
@click.option(
    "--target",
    "targets",
    multiple=True,
    help="Class to explain, or all; repeatable.  [default: the second of two, or else the predicted one]",
)
@options.model_output
@options.grouping
@click.option("--budget", type=int, help="Most model rows per row.  [default: exact to 4,000,000, else an estimate]")
@click.option("--value-function", default="auto", help="interventional or path-dependent.  [default: by --background]")
@options.solving
@options.model_and_data
@options.output_format
@options.outputs
@options.layout
@options.report
@click.option("--resume", is_flag=True, help="Complete a job that was stopped; give the same options.")
@click.option("--demo", is_flag=True, help="Explain a model of the Adult census data; needs no files.")
def command(
    model: str | None,
    data: Path | None,
    rows: str | None,
    background: Path | Literal["none"] | None,
    output_format: str,
    outs: tuple[Path, ...],
    resume: bool,
    demo: bool,
    **given: Any,
) -> None:
    """Explain MODEL's predictions for rows of DATA.

    MODEL is XGBoost's, LightGBM's or CatBoost's own file, a .skops or .onnx file, module:name, or a joblib
    or pickle file. DATA is CSV or TSV, perhaps compressed, Parquet or xlsx; - is standard input.

    \b
    Examples:
      esvbench explain --demo
      esvbench explain model.skops people.csv --row 3
      esvbench explain model.joblib people.xlsx --trust --row 0-99 --out report.html
      esvbench explain model.ubj people.csv.gz --row all --out values.parquet
      esvbench explain model.ubj people.csv --row all --keep id --reasons 4 --out reasons.csv
      esvbench explain model.ubj people.csv --background none
    """
    if (demo and (model or isinstance(background, Path))) or (not demo and data is None):
        raise click.UsageError("Give MODEL and DATA, or --demo alone.")
    if resume and not outs:
        raise click.UsageError("--resume needs the --out of the job that was stopped.")
    from esvbench.cli.inputs import demo_inputs, grouping_options, read_inputs
    from esvbench.cli.parts import explain_in_parts
    from esvbench.cli.work import Work
    from esvbench.files.unfinished import keeping_parts
    from esvbench.files.writing import prepare_output
    from esvbench.system.cluster import dask_client
    from esvbench.views import export, lines, summaries
    from esvbench.views.layouts import Layout

    methods = options.chosen_methods(given)
    background_file = None if background == "none" else background or data
    for out in outs:
        prepare_output(out, export.SUFFIXES, [Path(source) for source in (model, data, background_file) if source])
    suffixes = {out.suffix.lower() for out in outs} | ({".json"} if output_format == "json" else set())
    layout, report = Layout(given["layout"], given["reasons"], given["direction"]), options.report_options(given)
    export.check_options(suffixes, layout, report)
    if given["keep"] and suffixes <= set(export.PICTURE_SUFFIXES):
        raise InputError("--keep is for a .csv, .parquet or .json file; name one with --out.")

    with ExitStack() as stack:
        # A model that prints must not spoil the JSON.
        with redirect_stdout(sys.stderr), dask_client(given["scheduler"]) as client:
            if model and data:
                inputs = read_inputs(model, data, background_file, given)
            else:
                inputs = demo_inputs(background is None, given["keep"])
            settings = {name: given[name] for name in _EXPLAINER_OPTIONS}
            settings["target"] = "all" if given["targets"] == ("all",) else list(given["targets"]) or None
            settings |= grouping_options(given, inputs)
            runs = _parse_rows("0" if rows is None else rows, len(inputs.table))
            work = Work(inputs, runs, methods, settings, sorted(suffixes), layout, workers=client or given["workers"])
            parts = stack.enter_context(
                keeping_parts(outs[0] if outs else None, work.fingerprint, resume, options.tell)
            )
            explain_in_parts(work, parts, report)
        for out in outs:
            export.write(out, parts.overviews, parts.lines, report)
        parts.is_delivered = True
        for out in outs:
            options.tell(f"Wrote {out}")
        if outs and rows is None and len(inputs.table) > 1:
            options.tell(f"That is only the first of the {len(inputs.table):,} rows; --row all explains them all.")
        if output_format == "json":
            lines.join(sys.stdout.buffer, ".json", parts.lines(".json"))
            sys.stdout.flush()
        else:
            options.show(summaries.terminal_sections(parts.overviews, wrote_files=bool(outs)))


def _parse_rows(text: str, count: int) -> list[range]:
    if text.lower() == "all":
        return [range(count)]
    runs = []
    for piece in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,18})(?:-(\d{1,18}))?\s*", piece)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise InputError(f"--row takes numbers from 0, rising ranges such as 0-9, or all; got {piece!r}.")
        first, last = int(match[1]), int(match[2] or match[1])
        if last >= count:
            raise InputError(f"There is no row {last}; the data has rows 0 to {count - 1}.")
        runs.append(range(first, last + 1))
    return runs
