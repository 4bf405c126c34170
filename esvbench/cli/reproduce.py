"""esvbench reproduce"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from esvbench.cli import options, plot

# With these it takes under ten minutes on two cores, and every claim has the cells that it needs.
_TIMEOUT = 12.0
_LIME = {
    "data": ["adult", "digits"],
    "instances": 24,
    "perceptron_calls": 24_000,
    "forest_calls": 500,
    "all_cells": False,
}


@click.command("reproduce")
@options.n_max
@click.option("--timeout", type=float, help=f"Seconds after which a cell is stopped.  [default: {_TIMEOUT:g}]")
@options.lime_size
@click.option("--models", metavar="LIST", help="Of perceptron and the far slower forest.  [default: both]")
@click.option("--all-cells", is_flag=True, default=None, help="Also time the slow LIME cells that no claim needs.")
@options.seed
@options.run
@click.pass_context
def command(context: click.Context, out: Path, resume: bool, config: Path | None, **given: Any) -> None:
    """Reproduce both papers: run-esv, run-groups, run-lime, then plot.

    \b
    Examples:
      esvbench reproduce
      esvbench reproduce --n-max 14 --instances 5 --models perceptron --out first-look
    """
    from esvbench.cli.running import choose_settings, follow
    from esvbench.experiments.groups.run import run_groups
    from esvbench.experiments.lime.run import run_lime
    from esvbench.experiments.records import start_run
    from esvbench.experiments.settings import MODELS
    from esvbench.experiments.shapley.run import run_esv
    from esvbench.files.writing import holding

    esv = choose_settings("esv", out, resume, config, given, timeout=_TIMEOUT)
    groups = choose_settings("groups", out, resume, config, given)
    lime = choose_settings("lime", out, resume, config, given, models=MODELS, **_LIME)
    with holding(out):
        # All start now, so that a later --resume finds them, and a refusal comes before the long wait.
        esv_run = start_run(out, "esv", asdict(esv), resume)
        groups_run = start_run(out, "groups", asdict(groups), resume)
        lime_run = start_run(out, "lime", asdict(lime) | {"on_cluster": False}, resume)
        follow(esv_run, run_esv(esv_run, esv))
        follow(groups_run, run_groups(groups_run, groups))
        follow(lime_run, run_lime(lime_run, lime))
        context.invoke(plot.command, out=out)
