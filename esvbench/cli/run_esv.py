"""esvbench run-esv"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from esvbench.cli import options


@click.command("run-esv")
@click.option("--algorithms", metavar="LIST", help="Of sweep, zeta, naive-table and naive.  [default: all]")
@click.option("--n-min", type=int, help="Fewest players.  [default: 1]")
@options.n_max
@click.option("--timeout", type=float, help="Seconds after which a cell is stopped.  [default: 3600]")
@click.option("--threads", metavar="N|LIST", help="Threads for sweep.  [default: 1, and all cores]")
@click.option("--hidden", type=int, help="The network's hidden units.  [default: 100]")
@options.seed
@options.run
def command(out: Path, resume: bool, config: Path | None, **given: Any) -> None:
    """Time the algorithms for all groups' Shapley values.

    \b
    Examples:
      esvbench run-esv --n-max 23 --timeout 3600
      esvbench run-esv --algorithms sweep,zeta --n-max 20 --threads 1,2
      esvbench run-esv --resume
    """
    from esvbench.cli.running import choose_settings, follow
    from esvbench.experiments.records import start_run
    from esvbench.experiments.shapley.run import run_esv
    from esvbench.files.writing import holding

    settings = choose_settings("esv", out, resume, config, given)
    with holding(out):
        run = start_run(out, "esv", asdict(settings), resume)
        follow(run, run_esv(run, settings))
