"""esvbench run-groups"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from esvbench.cli import options


@click.command("run-groups")
@click.option("--most-features", type=int, help="The widest models.  [default: 1000]")
@options.seed
@options.run
def command(out: Path, resume: bool, config: Path | None, **given: Any) -> None:
    """Time all small groups of wide linear and tree models.

    \b
    Examples:
      esvbench run-groups
      esvbench run-groups --most-features 100
    """
    from esvbench.cli.running import choose_settings, follow
    from esvbench.experiments.groups.run import run_groups
    from esvbench.experiments.records import start_run
    from esvbench.files.writing import holding

    settings = choose_settings("groups", out, resume, config, given)
    with holding(out):
        run = start_run(out, "groups", asdict(settings), resume)
        follow(run, run_groups(run, settings))
