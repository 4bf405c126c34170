"""esvbench run-lime"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from esvbench.cli import options


@click.command("run-lime")
@options.lime_size
@click.option("--models", metavar="LIST", help="Of perceptron and the far slower forest.  [default: perceptron]")
@click.option("--data", metavar="LIST", help="Of adult, cancer and digits: 12, 30 and 64 features.  [default: adult]")
@click.option(
    "--forest-calls",
    type=int,
    help="Calls in a paper-mode cell of the forest; it explains at least one row.  [default: 1000]",
)
@click.option("--perceptron-calls", type=int, help="The same limit for the perceptron.  [default: none]")
@click.option("--methods", metavar="LIST", help="Of linear and mp.  [default: both]")
@click.option("--modes", metavar="LIST", help="Of paper and fast.  [default: both]")
@click.option("--samples", type=int, help="Linear-LIME's N.  [default: 4000]")
@click.option("--limit", type=int, help="MP-LIME's L.  [default: 4]")
@options.seed
@options.scheduler
@options.run
def command(out: Path, resume: bool, config: Path | None, scheduler: str | None, **given: Any) -> None:
    """Time Linear-LIME and MP-LIME on workers.

    \b
    Examples:
      esvbench run-lime --workers 8
      esvbench run-lime --workers 1,2 --modes fast --instances 2000
      esvbench run-lime --data adult,cancer,digits --models forest --methods mp
    """
    from esvbench.cli.running import choose_settings, follow
    from esvbench.experiments.lime.run import run_lime
    from esvbench.experiments.records import start_run
    from esvbench.files.writing import holding
    from esvbench.system.cluster import dask_client

    settings = choose_settings("lime", out, resume, config, given)
    with holding(out), dask_client(scheduler) as client:
        run = start_run(out, "lime", asdict(settings) | {"on_cluster": client is not None}, resume)
        follow(run, run_lime(run, settings, client))
