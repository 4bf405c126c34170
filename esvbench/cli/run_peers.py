"""esvbench run-peers"""

from pathlib import Path

import click

from esvbench.cli import options


@click.command("run-peers")
@click.option("--quick", is_flag=True, help="Small inputs and no targets, to check the set-up.")
@click.option("--only", type=click.Choice(["speed", "accuracy"]), help="Run one of the two comparisons.")
@options.folder
@options.resume
def command(quick: bool, only: str | None, out: Path, resume: bool) -> None:
    """Compare with shap, shapiq, lime, shapley-numba and Woodelf.

    A library that is not installed gets a marked row; `pip install ".[peers,tree-peers]"` installs them all.

    \b
    Examples:
      esvbench run-peers
      esvbench run-peers --quick --only speed
    """
    from esvbench.cli.running import follow
    from esvbench.experiments.peers.accuracy import run_accuracy
    from esvbench.experiments.peers.speed import run_peers
    from esvbench.experiments.records import start_run
    from esvbench.files.writing import holding

    with holding(out):
        for part, name, steps in (("speed", "peers", run_peers), ("accuracy", "accuracy", run_accuracy)):
            if only in (None, part):
                run = start_run(out, name, {"quick": quick}, resume)
                follow(run, steps(run, quick))
